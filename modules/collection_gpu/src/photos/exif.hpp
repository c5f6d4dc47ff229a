#pragma once

#include <string_view>

#include "camera.hpp"

namespace annex::collection {

// Reads the EXIF tags of a JPEG, PNG, WebP or TIFF file whose stored pixels have the given size.
Shot readShot(std::string_view file, cv::Size size);

}  // namespace annex::collection
