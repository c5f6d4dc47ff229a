// The EXIF directories of a file, as libexif or libtiff reads them.
#pragma once

#include <string>
#include <vector>

namespace annex::imageio {

enum class Directory { Main, Exif, Gps };

// A tag that is absent gives an empty result.
class TagSource {
 public:
  TagSource() = default;
  TagSource(const TagSource&) = delete;
  TagSource& operator=(const TagSource&) = delete;
  virtual ~TagSource() = default;

  virtual std::string text(Directory directory, int tag) = 0;
  virtual std::vector<double> numbers(Directory directory, int tag) = 0;
};

}  // namespace annex::imageio
