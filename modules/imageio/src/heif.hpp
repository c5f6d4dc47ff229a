// HEIC files, as phones save them, through libheif. The library is loaded on first use.
#pragma once

#include <string>
#include <string_view>

#include <opencv2/core.hpp>

namespace annex::imageio {

bool isHeif(std::string_view file);

// The primary image as BGR or BGRA. It is upright, since in this format the turn is part of the
// image and EXIF only repeats it. Throws if the file is damaged or libheif is missing.
cv::Mat decodeHeif(std::string_view file);

// Its block of EXIF, or nothing.
std::string exifOfHeif(std::string_view file);

}  // namespace annex::imageio
