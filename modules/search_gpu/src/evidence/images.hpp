// Opens the disk that a file is part of, once for all its files.
#pragma once

#include <functional>
#include <set>

#include "evidence/disk.hpp"

namespace annex::search {

class Images {
 public:
  using Note = std::function<void(const std::string& message, bool isFailure)>;

  struct Image {
    std::unique_ptr<Disk> disk;  // null if the file is to be searched by itself, or `isDone`
    std::string firstFile;
    bool isDone = false;  // the disk was opened for an earlier file
  };

  explicit Images(Note note) : note_(std::move(note)) {}

  // `start` is the file's first bytes.
  Image open(const std::string& path, std::string_view start);

 private:
  Image openSplit(const std::string& path);

  Note note_;
  std::set<std::string> opened_;
};

// Whether the file can be the first of an E01 or a split image.
bool mayStartImage(const std::string& path, std::string_view start);

}  // namespace annex::search
