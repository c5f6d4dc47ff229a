// goodFeaturesToTrack() on the GPU, for callers whose work stays there.
#pragma once

#include <annex/detail/context.hpp>
#include <annex/detail/image_plane.hpp>

namespace annex::detail {

struct Corner {
  float x;
  float y;
  float quality;
};

struct CornerSearch {
  static constexpr int kLargestBlock = 31;
  static constexpr int kMostTaps = 7;

  ImagePlane image;
  bool isFloat;
  View<const uint8_t> mask;
  double qualityLevel;
  double minDistance;
  int blockSize;
  bool usesHarris;
  float k;
  // The gradient's two filters, from -radius to radius.
  int radius;
  float derivative[kMostTaps];
  float smoothing[kMostTaps];

  // Sets the filters, once `isFloat` and `blockSize` are set. A size of -1 is Scharr's.
  ANNEX_API void setGradient(int size);
  // Enqueues the search for the best `capacity` corners.
  ANNEX_API void run(Context& context, Corner* corners, int capacity, int* count) const;
};

}  // namespace annex::detail
