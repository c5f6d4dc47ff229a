// Decodes image files on the host. Errors say what is wrong, without the name.
#pragma once

#include <string>
#include <string_view>

#include <opencv2/core.hpp>

namespace annex::imageio {

constexpr size_t kMostFileBytes = INT32_MAX;

enum class Colours { Grey, Bgr };
// As the file's EXIF orientation shows it, or as its pixels are stored.
enum class Frame { Shown, Stored };

struct Decoded {
  cv::Mat pixels;   // 8-bit
  cv::Mat visible;  // 0 where it is transparent; empty if no pixel is
  // How deeper pixels were scaled; empty if they had 8 bits.
  std::string conversion;
  bool hasMorePictures = false;  // than this first one
};

// Throws if the file is damaged or cut short.
Decoded decode(std::string_view file, Colours colours, Frame frame);

// In the stored frame: 0 where the file is black or transparent.
cv::Mat decodeMask(std::string_view file);

// The library that is loaded for the first HEIC file.
std::string& heifLibraryName();

}  // namespace annex::imageio
