#include "images/tiff.hpp"

#include <algorithm>
#include <cstdint>

namespace annex::images {
namespace {

using namespace std::string_view_literals;

constexpr size_t kSubfileType = 254;
constexpr size_t kOrientation = 274;

}  // namespace

Tiff::Tiff(std::string_view file) : file_(file), isBigEndian_(file.substr(0, 2) == "MM") {
  constexpr size_t kBigTiff = 43;
  if (number(2, 2) == kBigTiff) width_ = countBytes_ = 8;
}

size_t Tiff::number(size_t at, size_t bytes) const {
  size_t value = 0;
  for (size_t i = 0; i < bytes && at < file_.size() && bytes <= file_.size() - at; ++i)
    value = value << 8 | static_cast<uint8_t>(file_[at + (isBigEndian_ ? i : bytes - 1 - i)]);
  return value;
}

size_t Tiff::entryAt(size_t directory, size_t index) const {
  return directory + countBytes_ + index * (4 + 2 * width_);
}

size_t Tiff::entries(size_t directory) const {
  return std::min<size_t>(number(directory, countBytes_), UINT16_MAX);
}

size_t Tiff::find(size_t directory, size_t tag) const {
  for (size_t i = 0; i < entries(directory); ++i) {
    if (number(entryAt(directory, i), 2) == tag) return entryAt(directory, i) + 4 + width_;
  }
  return file_.size();
}

int Tiff::orientation() const {
  return static_cast<int>(number(find(firstDirectory(), kOrientation), 2));
}

std::string Tiff::upright() const {
  if (orientation() <= 1) return {};
  return std::string(file_).replace(find(firstDirectory(), kOrientation), 2,
                                    isBigEndian_ ? "\0\1"sv : "\1\0"sv);
}

bool Tiff::hasMorePages() const {
  // A damaged chain may be a loop, and a pyramid has no more levels than this.
  constexpr int kMostDirectories = 64;
  constexpr size_t kReducedOrMask = 5;
  size_t directory = firstDirectory();
  for (int i = 0; i < kMostDirectories; ++i) {
    directory = number(entryAt(directory, entries(directory)), width_);
    if (directory == 0) break;
    if ((number(find(directory, kSubfileType), 4) & kReducedOrMask) == 0) return true;
  }
  return false;
}

}  // namespace annex::images
