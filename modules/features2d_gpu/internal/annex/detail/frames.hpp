// What the drop-ins for video share: how they take an image, and when they leave it to OpenCV.
#pragma once

#include <annex/detail/arrays.hpp>
#include <annex/detail/corner_search.hpp>

namespace annex::detail {

// Whether the GPU should do the work. It does not for a small image in host memory, with which
// OpenCV is done before the GPU could answer.
inline bool goesToGpu(cv::InputArray image, size_t leastPixels, const Stream& stream) {
  return stream.backend() == Backend::CUDA &&
         (onDevice(image) || image.total() >= leastPixels || !mayStayOnHost(stream));
}

// Throws unless it has 8 bits and 1, 3 or 4 channels, or with `takesFloats` one channel of either
// depth; and at most 65,535 pixels a side and 2^28 in all.
ANNEX_API void requireFrame(cv::InputArray image, const char* name, bool takesFloats = false);

// An image in the memory of a stream's back end.
struct ANNEX_API Frame {
  // `margin` is how much of the larger image OpenCV would read around a cv::Mat that is a region of
  // one.
  Frame(cv::InputArray image, cv::Size margin, Stream& stream, const char* name);
  // One that is grey, on the GPU.
  static Frame grey(cv::InputArray image, cv::Size margin, Stream& stream, const char* name);

  GpuMat memory;
  ImagePlane plane{};
};

}  // namespace annex::detail
