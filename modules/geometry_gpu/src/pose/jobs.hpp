// The plain data of the batches of poses and of points, as the host hands it to either back end.
#pragma once

#include <annex/detail/math/rotation.hpp>

#include "job.hpp"

namespace annex::geometry {

// A list of vectors of floats or of doubles, which may be the rows or the columns of an array.
struct Numbers {
  ANNEX_HD double operator()(int item, int axis) const {
    const uint8_t* at = data + item * itemStep + axis * axisStep;
    return isDouble ? *reinterpret_cast<const double*>(at) : *reinterpret_cast<const float*>(at);
  }
  ANNEX_HD void set(int item, int axis, double value) const {
    uint8_t* at = data + item * itemStep + axis * axisStep;
    if (isDouble) *reinterpret_cast<double*>(at) = value;
    if (!isDouble) *reinterpret_cast<float*>(at) = static_cast<float>(value);
  }

  uint8_t* data;
  size_t itemStep;
  size_t axisStep;
  int count;
  bool isDouble;
};

// OpenCV's rvec and tvec.
struct PoseRow {
  Vec3<double> turn;
  Vec3<double> shift;
};

// A point X is at rotation X + shift in the camera's frame.
template <typename T>
struct Rigid {
  Mat3<T> rotation;
  Vec3<T> shift;

  ANNEX_HD Vec3<T> operator*(const Vec3<T>& point) const { return rotation * point + shift; }
  template <typename U>
  ANNEX_HD Rigid<U> as() const {
    return {rotation.template as<U>(), shift.template as<U>()};
  }
};

// What both batches have: items that each own a run of the pixels.
struct PixelRuns {
  // The number of rows of an item, which is 0 if its starts are bad.
  ANNEX_HD int lengthOf(int item) const {
    const int first = starts(item, 0);
    const int end = starts(item + 1, 0);
    return first >= 0 && first <= end && end <= pixels.count ? end - first : 0;
  }
  ANNEX_HD const Camera& cameraOf(int image) const {
    return cameras(cameras.rows == 1 ? 0 : image, 0);
  }

  View<const int> starts;
  Numbers pixels;
  View<const Camera> cameras;  // one for each image, or one for all
  View<uint8_t> mask;
  double threshold;
};

struct PoseJob : PixelRuns {
  Numbers points;
  View<PoseRow> poses;
  double confidence;
  int maxSamples;
  int minInliers;
  uint32_t seed;
  bool hasGuess;
  PoseRow guess;
};

// An image, as triangulation needs it.
struct Viewpoint {
  Mat3<double> rotation;
  Vec3<double> centre;
};

struct TrackJob : PixelRuns {
  View<const int> images;
  View<const PoseRow> poses;
  Viewpoint* viewpoints;  // room for one of each pose
  View<Vec3<double>> points;
  double largestCosine;  // of the angle between a point's rays
};

struct Projection {
  double at[12];
};

struct PointPairJob {
  Projection first;
  Projection second;
  Numbers firstPixels;
  Numbers secondPixels;
  Numbers points;
};

void runOnCpu(const PoseJob& job);
void runOnCpu(const TrackJob& job);
void runOnCpu(const PointPairJob& job);
void runOnGpu(detail::Context& context, const PoseJob& job);
void runOnGpu(detail::Context& context, const TrackJob& job);
void runOnGpu(detail::Context& context, const PointPairJob& job);

}  // namespace annex::geometry
