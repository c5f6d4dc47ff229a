// Decodes files on the host, with OpenCV. Errors say what is wrong, without the name.
#pragma once

#include <string>
#include <string_view>

#include <opencv2/core.hpp>

namespace annex::collection {

constexpr size_t kMostFileBytes = INT32_MAX;

struct Decoded {
  cv::Mat grey;     // 8-bit, in the stored frame
  cv::Mat visible;  // 0 where it is transparent; empty if no pixel is
};

Decoded decodeWithOpenCv(std::string_view file);

// 0 where the mask is black or transparent. Throws if it is not of the given size.
cv::Mat readMask(const std::string& path, cv::Size size);

}  // namespace annex::collection
