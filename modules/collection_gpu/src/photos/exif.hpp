#pragma once

#include <string>
#include <string_view>

#include "camera.hpp"

namespace annex::collection {

// Reads the EXIF tags of a JPEG, PNG, WebP or TIFF file whose stored pixels have the given size.
Shot readShot(std::string_view file, cv::Size size);

// A copy of a TIFF file in which the first page says that it is upright. Empty if the file says so
// already, or is no TIFF.
std::string uprightTiff(std::string_view file);

}  // namespace annex::collection
