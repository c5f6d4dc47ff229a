// The search of goodFeaturesToTrack(), also for callers whose work stays on the GPU.
#pragma once

#include <vector>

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
  // The same for an image and a mask in host memory.
  std::vector<Corner> runOnCpu(int capacity) const;
};

}  // namespace annex::detail
