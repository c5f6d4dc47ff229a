// One run of the program. Threads read and search ahead, and hits are printed in order.
#pragma once

#include <set>

#include <sys/stat.h>

#include "common/terminal.hpp"
#include "search/back_ends.hpp"
#include "search/disk.hpp"
#include "search/report.hpp"

namespace annex::samples {

class Session {
 public:
  explicit Session(const SearchOptions& options);

  // Returns grep's exit code.
  int run();

 private:
  // An excerpt's hits, unless there are too many to keep.
  struct Found {
    Excerpt excerpt;
    std::optional<std::vector<SignatureMatch>> hits;
  };
  struct Block;
  struct Batch;
  struct Reader;

  // session.cpp
  void searchPath(const std::string& path, bool isNamed);
  // Returns the disk that the file belongs to, or null if it is to be searched by itself.
  std::unique_ptr<Disk> imageOf(std::string& path, std::string_view start, bool& isDone);
  void warnIfPacked(const std::string& path, std::string_view start, bool isNamed);
  Found findIn(const Excerpt& excerpt, Stream& stream) const;
  void print(const std::string& path, const Found& found);
  void note(const std::string& message);
  void complain(const std::string& message);

  // folders.cpp
  void list(const std::string& folder, std::vector<std::string>& files);
  void searchFolder(const std::string& folder);
  Batch readBatch(const std::string* paths, size_t count, Reader& reader);
  void searchPack(Batch& batch, size_t first, size_t end, std::string_view pack, Reader& reader);

  // blocks.cpp
  void searchDisk(const std::string& path, Disk& disk);
  Block readBlock(Disk& disk, uint64_t from, uint64_t to, BackEnds::Streams& streams);
  void searchPipe(const std::string& path, int descriptor, bool isNamed);

  const SearchOptions& options_;
  Keywords keywords_;
  HitFinder finder_;
  Report report_;
  BackEnds backEnds_;
  BackEnds::Streams own_;
  std::set<std::string> searchedParts_;
  std::optional<Progress> progress_;
  bool failed_ = false;
};

// Whether the file is that of the standard output.
bool isTheOutput(const struct stat& facts);

}  // namespace annex::samples
