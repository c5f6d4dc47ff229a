// What ORB's kernels get. The frame is in a block's last index.
#pragma once

#include <annex/detail/cuda/block.cuh>
#include <annex/detail/cuda/launch.cuh>

#include "corners/types.hpp"

namespace annex::corners {

// A response above a place. Lower keys are the stronger corners, and among equals the earlier.
using CornerKey = uint64_t;

__device__ __forceinline__ CornerKey cornerKeyOf(float response, uint32_t place) {
  const uint32_t bits = __float_as_uint(response + 0.0F);
  return CornerKey{bits >> 31 == 0 ? bits ^ 0x7fffffffU : bits} << 32 | place;
}

__device__ __forceinline__ float responseOf(CornerKey key) {
  const auto bits = static_cast<uint32_t>(key >> 32);
  return __uint_as_float(bits >> 31 == 0 ? bits ^ 0x7fffffffU : bits);
}

struct LevelCounts {
  int byScore[256];
  int found;   // by FAST
  int scored;  // the best of those, which have their final response
  int chosen;
};

struct OrbJob {
  OrbPlan plan;
  OrbFrame frames[kFramesPerLaunch];
  OrbWork work;
  // Each frame has a part of these.
  uint8_t* pyramids;
  uint8_t* maskPyramids;
  LevelCounts* counts;
  CornerKey* firstLists;  // those that were found, and later those that are chosen
  CornerKey* scoredLists;

  __device__ ImagePlane planeOf(int frame, int level, bool isMask = false) const {
    const OrbLevel& own = plan.levels[level];
    const View<const uint8_t>& mask = frames[frame].mask;
    if (level == plan.firstLevel)
      return isMask ? ImagePlane{mask.data, static_cast<int64_t>(mask.step),
                                 mask.cols, mask.rows,
                                 0,         0,
                                 0,         0}
                    : frames[frame].image;
    return {(isMask ? maskPyramids : pyramids) + detail::offsetOf(frame, plan.pixels) + own.pixels,
            detail::roundUp(own.cols, 4),
            own.cols,
            own.rows,
            0,
            0,
            0,
            0};
  }
  __device__ LevelCounts& countsOf(int frame, int level) const {
    return counts[frame * plan.levelCount + level];
  }
  __device__ size_t listOf(int frame, int level) const {
    return detail::offsetOf(frame, plan.corners) + plan.levels[level].corners;
  }
};

// orb_describe.cu: writes the keypoints, unless they were given, and their descriptors.
void describeOrb(const OrbJob& job, int frames, cudaStream_t stream);

}  // namespace annex::corners
