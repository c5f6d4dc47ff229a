// The work on the pixels of a dataset's images, which have one or three channels of 8 bits.
#pragma once

#include <annex/detail/context.hpp>
#include <annex/detail/lens.hpp>
#include <annex/detail/view.hpp>

namespace annex::sfm {

using Pixels = detail::View<uint8_t>;

// From a pixel of an undistorted image to its place in the photograph.
struct Warp {
  detail::Mat3<float> toRay;
  detail::Lens<float> lens;
};

// Each back end runs pixel_tasks.hpp.
class PixelWork {
 public:
  virtual ~PixelWork() = default;

  virtual void undistort(Pixels from, const Warp& warp, Pixels to) const = 0;
  virtual void undistortMask(Pixels from, const Warp& warp, Pixels to) const = 0;
  // `to` has half the width and height.
  virtual void halve(Pixels from, Pixels to) const = 0;
  virtual void halveMask(Pixels from, Pixels to) const = 0;
  // `places` and `colours` have one row.
  virtual void sample(Pixels from, detail::View<detail::Vec2<float>> places,
                      Pixels colours) const = 0;
};

std::unique_ptr<PixelWork> pixelWorkOnCpu(detail::Context& context);
std::unique_ptr<PixelWork> pixelWorkOnGpu(detail::Context& context);

}  // namespace annex::sfm
