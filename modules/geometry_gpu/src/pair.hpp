// One pair of a batch: its matches in pixels, and the coordinates in which models are fitted.
#pragma once

#include "job.hpp"

namespace annex::geometry {

// A point of the first image and its partner in the second.
template <typename T>
struct alignas(16) Match {
  T x1, y1, x2, y2;

  ANNEX_HD Vec3<T> first() const { return {x1, y1, 1}; }
  ANNEX_HD Vec3<T> second() const { return {x2, y2, 1}; }
};

// Whether two matches of a sample have a point in common, or one is NaN.
template <int Count>
ANNEX_HD bool hasRepeats(const Match<float> (&s)[Count]) {
  bool distinct = true;
  ANNEX_UNROLL
  for (int i = 1; i < Count; ++i) {
    ANNEX_UNROLL
    for (int j = 0; j < Count; ++j) {
      if (j < i)
        distinct &= lesser(fabsf(s[i].x1 - s[j].x1) + fabsf(s[i].y1 - s[j].y1),
                           fabsf(s[i].x2 - s[j].x2) + fabsf(s[i].y2 - s[j].y2)) > 0;
    }
  }
  return !distinct;
}

// Maps an image's pixels to the coordinates in which models are fitted.
struct Frame {
  double centreX, centreY, scaleX, scaleY;

  ANNEX_HD static Frame of(const Camera& camera) {
    return {camera.at[2], camera.at[5], 1 / camera.at[0], 1 / camera.at[4]};
  }
  ANNEX_HD Mat3<double> matrix() const {
    return {{scaleX, 0, -scaleX * centreX, 0, scaleY, -scaleY * centreY, 0, 0, 1}};
  }
  // The length of a pixel. For a camera it is one over the mean focal length, as in OpenCV.
  ANNEX_HD double pixel() const { return 2 / (1 / scaleX + 1 / scaleY); }
};

// The squared threshold in the coordinates of each image. Errors are divided by it, so an inlier's
// squared error is at most 1.
template <typename T>
struct Metric {
  T first, second;
  bool lineDistance;
};

struct Frames {
  Frame first, second;

  template <typename T>
  ANNEX_HD Match<T> map(const Match<float>& m) const {
    const auto along = [](float value, double centre, double scale) {
      return (value - static_cast<T>(centre)) * static_cast<T>(scale);
    };
    return {along(m.x1, first.centreX, first.scaleX), along(m.y1, first.centreY, first.scaleY),
            along(m.x2, second.centreX, second.scaleX), along(m.y2, second.centreY, second.scaleY)};
  }

  template <typename T>
  ANNEX_HD Metric<T> metric(double threshold, bool lineDistance = false) const {
    const double a = threshold * first.pixel();
    const double b = threshold * second.pixel();
    return {static_cast<T>(a * a), static_cast<T>(b * b), lineDistance};
  }
};

// Arrays on the device cannot be checked by the host, so every index is checked here. A pair with a
// bad one has no matches, and a match with a bad one is NaN, which is never an inlier.
class Pair {
 public:
  ANNEX_HD Pair(const Batch& batch, int index) : batch_(batch), row_(batch.pairs(index, 0)) {
    const int images = batch.imageCount;
    const bool valid = isBelow(row_.imageA, images) && isBelow(row_.imageB, images) &&
                       isBelow(row_.firstMatch, batch.matches.rows) && row_.count > 0 &&
                       row_.count <= batch.matches.rows - row_.firstMatch;
    if (!valid) {
      row_.count = 0;
      return;
    }
    first_ = batch.images[row_.imageA];
    second_ = batch.images[row_.imageB];
  }

  ANNEX_HD int count() const { return row_.count; }
  ANNEX_HD uint8_t& mask(int i) const { return batch_.masks(row_.firstMatch + i, 0); }

  ANNEX_HD Match<float> pixels(int i) const {
    constexpr float kLargest = 1e15F;  // its square is still a float
    const MatchRow match =
        batch_.matches.data == nullptr ? MatchRow{i, i} : batch_.matches(row_.firstMatch + i, 0);
    const Match<float> invalid{NAN, NAN, NAN, NAN};
    if (!isBelow(match.pointA, first_.rows) || !isBelow(match.pointB, second_.rows)) return invalid;
    const float* p = first_.row(match.pointA);
    const float* q = second_.row(match.pointB);
    const Match<float> found{p[0], p[1], q[0], q[1]};
    return fabsf(p[0]) + fabsf(p[1]) + fabsf(q[0]) + fabsf(q[1]) < kLargest ? found : invalid;
  }

  ANNEX_HD bool isCalibrated() const {
    return batch_.cameras.data != nullptr && count() > 0 &&
           batch_.cameras(row_.imageA, 0).isKnown() && batch_.cameras(row_.imageB, 0).isKnown();
  }
  ANNEX_HD Frames cameraFrames() const {
    return {Frame::of(batch_.cameras(row_.imageA, 0)), Frame::of(batch_.cameras(row_.imageB, 0))};
  }

 private:
  ANNEX_HD static bool isBelow(int index, int count) { return index >= 0 && index < count; }

  const Batch& batch_;
  PairRow row_;
  ImagePoints first_;
  ImagePoints second_;
};

}  // namespace annex::geometry
