// PixelWork for either executor, with a task for each pixel that is written.
#pragma once

#include <annex/detail/executor.hpp>

#include "dataset/pixels.hpp"

namespace annex::sfm {

// Catmull and Rom's, of the four pixels around a place that is `t` past the second.
ANNEX_HD void cubicWeights(float t, float* weights) {
  weights[0] = t * (t * (1 - 0.5F * t) - 0.5F);
  weights[1] = t * t * (1.5F * t - 2.5F) + 1;
  weights[2] = t * (t * (2 - 1.5F * t) + 0.5F);
  weights[3] = t * t * (0.5F * t - 0.5F);
}

// The first pixel's centre is at (0.5, 0.5), and the border is repeated.
ANNEX_HD void interpolate(const Pixels& image, detail::Vec2<float> place, uint8_t* colour) {
  // The shift by one keeps the numbers positive, so that a cast rounds them down.
  const float x =
      detail::lesser(detail::greater(0.0F, place.x), static_cast<float>(image.cols)) + 0.5F;
  const float y =
      detail::lesser(detail::greater(0.0F, place.y), static_cast<float>(image.rows)) + 0.5F;
  const int col = static_cast<int>(x);
  const int row = static_cast<int>(y);
  float across[4];
  float down[4];
  cubicWeights(x - static_cast<float>(col), across);
  cubicWeights(y - static_cast<float>(row), down);
  int offsets[4];
  for (int i = 0; i < 4; ++i) offsets[i] = 3 * detail::clamped(col + i - 2, 0, image.cols - 1);
  float sums[3] = {0.5F, 0.5F, 0.5F};
  for (int k = 0; k < 4; ++k) {
    const uint8_t* line = image.row(detail::clamped(row + k - 2, 0, image.rows - 1));
    for (int c = 0; c < 3; ++c) {
      float sum = 0;
      for (int i = 0; i < 4; ++i) sum += across[i] * static_cast<float>(line[offsets[i] + c]);
      sums[c] += down[k] * sum;
    }
  }
  for (int c = 0; c < 3; ++c)
    colour[c] = static_cast<uint8_t>(detail::clamped(sums[c], 0.0F, 255.0F));
}

ANNEX_HD detail::Vec2<float> sourceOf(const Warp& warp, int x, int y) {
  return warp.lens.project(warp.toRay * detail::Vec3<float>{static_cast<float>(x) + 0.5F,
                                                            static_cast<float>(y) + 0.5F, 1});
}

// Scope(context) makes the context's device current.
template <typename Exec, typename Scope>
class PixelTasks : public PixelWork {
 public:
  explicit PixelTasks(detail::Context& context) : exec_{context} {}

  void undistort(Pixels from, const Warp& warp, Pixels to) const override {
    forPixels(
        to, ANNEX_TASK(int x, int y) { interpolate(from, sourceOf(warp, x, y), &to(y, 3 * x)); });
  }

  void undistortMask(Pixels from, const Warp& warp, Pixels to) const override {
    forPixels(
        to, ANNEX_TASK(int x, int y) {
          const detail::Vec2<float> place = sourceOf(warp, x, y);
          to(y, x) = from(detail::clamped(static_cast<int>(place.y), 0, from.rows - 1),
                          detail::clamped(static_cast<int>(place.x), 0, from.cols - 1));
        });
  }

  void halve(Pixels from, Pixels to) const override {
    forPixels(
        to, ANNEX_TASK(int x, int y) {
          const uint8_t* upper = &from(2 * y, 6 * x);
          const uint8_t* lower = &from(2 * y + 1, 6 * x);
          for (int c = 0; c < 3; ++c)
            to(y, 3 * x + c) =
                static_cast<uint8_t>((upper[c] + upper[c + 3] + lower[c] + lower[c + 3] + 2) / 4);
        });
  }

  // A pixel that has anything masked in it is masked.
  void halveMask(Pixels from, Pixels to) const override {
    forPixels(
        to, ANNEX_TASK(int x, int y) {
          to(y, x) = from(2 * y, 2 * x) & from(2 * y, 2 * x + 1) & from(2 * y + 1, 2 * x) &
                     from(2 * y + 1, 2 * x + 1);
        });
  }

  void sample(Pixels from, detail::View<detail::Vec2<float>> places,
              Pixels colours) const override {
    forPixels(
        colours,
        ANNEX_TASK(int i, int /*y*/) { interpolate(from, places(0, i), &colours(0, 3 * i)); });
  }

  template <typename Body>
  void forPixels(Pixels image, Body body) const {
    [[maybe_unused]] const Scope scope(exec_.context);
    exec_.forEach(
        image.rows * image.cols, ANNEX_TASK(int i) { body(i % image.cols, i / image.cols); });
  }

 private:
  Exec exec_;
};

}  // namespace annex::sfm
