// Recognises a 360-degree panorama, which none of the camera models describes.
#pragma once

#include <string_view>

#include <opencv2/core.hpp>

namespace annex::collection {

inline bool hasShapeOfPanorama(cv::Size size) {
  return size.height >= 16 && std::abs(size.width - 2 * size.height) <= 2;
}

// By its XMP tags or, if it has that shape, by its pixels. `grey` may be empty for any other shape.
bool isPanorama(std::string_view file, const cv::Mat& grey);

}  // namespace annex::collection
