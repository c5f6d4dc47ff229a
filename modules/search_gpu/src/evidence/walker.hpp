// One call of searchEvidence(). Threads read and search ahead, and matches are delivered in order.
#pragma once

#include <optional>

#include <sys/stat.h>

#include <annex/search_gpu.hpp>

#include "evidence/back_ends.hpp"
#include "evidence/images.hpp"

namespace annex::search {

// Some bytes of the evidence.
struct Excerpt {
  uint64_t end() const { return base + bytes.size(); }

  std::string_view bytes;
  uint64_t base;  // the offset of the first byte
  // Only matches that start in this range count. The bytes around it complete them and their
  // context.
  uint64_t from;
  uint64_t to;
};

class Walker {
 public:
  Walker(const SignatureSearcher& searcher, const EvidenceSink& sink,
         const EvidenceOptions& options);

  void run(const std::vector<std::string>& paths);

 private:
  // An excerpt's matches, unless there are too many to keep.
  struct Found {
    Excerpt excerpt;
    std::optional<std::vector<SignatureMatch>> matches;
  };
  struct Block;
  struct Batch;
  struct Reader;

  // walker.cpp
  void searchPath(const std::string& path, bool isNamed);
  bool isTheOutput(const struct stat& facts) const;
  void warnIfPacked(const std::string& path, std::string_view start, bool isNamed);
  void find(const Excerpt& excerpt, const SignatureSearcher::Sink& sink, Stream& stream) const;
  Found findIn(const Excerpt& excerpt, Stream& stream) const;
  void deliver(const std::string& path, const Found& found);
  // These two return whether the search goes on.
  bool deliver(const std::string& path, const Excerpt& excerpt,
               const std::vector<SignatureMatch>& matches);
  bool report(uint64_t done, uint64_t total);
  void finish(const std::string& path) const;
  void note(const std::string& message, bool isFailure = false) const;

  // folders.cpp
  void list(const std::string& folder, std::vector<std::string>& files);
  void searchFolder(const std::string& folder);
  std::optional<std::string_view> readIfPlain(const std::string& path, char* room) const;
  Batch readBatch(const std::string* paths, size_t count, Reader& reader);
  void searchPack(Batch& batch, size_t first, size_t end, std::string_view pack, Reader& reader);

  // blocks.cpp
  void searchDisk(const std::string& path, Disk& disk);
  Block readBlock(Disk& disk, uint64_t from, uint64_t to, BackEnds::Streams& streams);
  void searchPipe(const std::string& path, const Descriptor& file, bool isNamed);

  const SignatureSearcher& searcher_;
  const EvidenceSink& sink_;
  const EvidenceOptions& options_;
  // The bytes that an excerpt should have before and after its range.
  size_t before_;
  size_t after_;
  struct stat output_{};
  BackEnds backEnds_;
  BackEnds::Streams own_;
  Images images_;
  // Those of the present folder whose content is missed.
  size_t archives_ = 0;
  std::string firstArchive_;
  bool goesOn_ = true;
};

}  // namespace annex::search
