// The directories of a TIFF file, which libexif reads only within the first 64 KB.
#pragma once

#include <string>
#include <string_view>

namespace annex::images {

// Any bytes may be given. What lies past their end counts as 0.
class Tiff {
 public:
  static bool isOne(std::string_view file) {
    return file.substr(0, 2) == "MM" || file.substr(0, 2) == "II";
  }

  explicit Tiff(std::string_view file);

  // Of the first page; 0 if it has none.
  int orientation() const;
  // A copy in which that is upright, since OpenCV applies it whatever the flags. Empty if it is.
  std::string upright() const;
  // Thumbnails and masks are not pages.
  bool hasMorePages() const;

 private:
  size_t number(size_t at, size_t bytes) const;
  size_t firstDirectory() const { return number(width_, width_); }
  size_t entryAt(size_t directory, size_t index) const;
  size_t entries(size_t directory) const;
  // The place of a tag's value, or the end of the file.
  size_t find(size_t directory, size_t tag) const;

  std::string_view file_;
  bool isBigEndian_;
  size_t width_ = 4;  // of offsets
  size_t countBytes_ = 2;
};

}  // namespace annex::images
