// Turns each extremum into one keypoint per dominant angle.
#include <annex/detail/cuda/async_copy.cuh>
#include <annex/detail/cuda/launch.cuh>
#include <annex/detail/cuda/warp.cuh>

#include "sift/cuda/gradient.cuh"
#include "sift/cuda/stages.hpp"
#include "sift/keypoint_math.hpp"

namespace annex::sift::cuda {
namespace {

using detail::kAllLanes;
using detail::kWarpSize;
using detail::laneIndex;
using detail::warpIndex;

constexpr int kWarps = 4;
constexpr int kBlocksPerMultiprocessor = 8;

// Gradient::angle() starts this many bins before 0 degrees.
constexpr int kBinsBeforeZero = 4;

struct Histogram {
  Bin fixed[kAngleBins + 1];  // the last takes the pixels outside the window
  float votes[kAngleBins];
  float smoothed[kAngleBins];
};

__device__ __forceinline__ void vote(const Plane& plane, const Extremum& extremum,
                                     Histogram& histogram) {
  for (int bin = laneIndex(); bin < kAngleBins; bin += kWarpSize) histogram.fixed[bin] = {};
  __syncwarp();

  const AngleWindow window(extremum, plane);
  const float variance = window.sigma * window.sigma;
  const float decay = -0.5F * kLog2E * quickInverse(variance);
  const FixedPoint fixed(6.3F * variance + 6 * window.sigma + 1);
  const int firstCol = (extremum.col + window.left) & -kRun;
  const float* corner = plane.row(extremum.row + window.top) + firstCol;
  const int runsPerRow = (extremum.col + window.left + window.width - firstCol + kRun - 1) / kRun;
  const auto width = static_cast<float>(runsPerRow * kRun);
  const float perWidth = quickInverse(width);
  const auto left = static_cast<float>(firstCol - extremum.col);
  const auto top = static_cast<float>(window.top);
  const auto leastDx = static_cast<float>(window.left);
  const auto mostDx = static_cast<float>(window.left + window.width - 1);
  const int gap = plane.pitch - runsPerRow * kRun;
  const unsigned copy = keepInRegister(detail::sharedAddress(histogram.fixed) +
                                       laneIndex() % Bin::kCopies * 4 - kRounderBits * Bin::kBytes);

  // The pixel index is also kept as a float, which avoids slow integer-to-float conversions and an
  // integer division by the width.
  auto position = static_cast<float>(laneIndex() * kRun);
  const float rowBias = 0.5F * perWidth - 0.5F;
  const int pixels = runsPerRow * kRun * window.height;
#pragma unroll 1
  for (int first = laneIndex() * kRun; first < pixels;
       first += kWarpSize * kRun, position += kWarpSize * kRun) {
    const float rounded = fmaf(position, perWidth, rowBias) + kRounder;
    const auto rowIndex = static_cast<int>(__float_as_uint(rounded) - kRounderBits);
    Gradient gradients[kRun];
    loadGradients(corner, first + rowIndex * gap, plane.pitch, gradients);
    const float row = rounded - kRounder;
    const float firstDx = fmaf(-row, width, position) + left;
    const float dy = row + top;
    const float rowExponent = fmaf(dy * dy, decay, fixed.exponent());
#pragma unroll
    for (int i = 0; i < kRun; ++i) {
      const float dx = i == 0 ? firstDx : firstDx + static_cast<float>(i);
      const float weight = quickExp2(fmaf(dx * dx, decay, rowExponent));
      const float amount = FixedPoint::shrunk(gradients[i].magnitude() * weight);
      const float angle = gradients[i].angle<kAngleBins>(kBinsBeforeZero);
      // A run may reach into the plane's padding, which may hold NaN.
      const float bin = dx >= leastDx && dx <= mostDx ? angle : kAngleBins;
      addToShared(copy + __float_as_uint(bin + kRounder) * Bin::kBytes, FixedPoint::units(amount));
    }
  }
  __syncwarp();

  for (int bin = laneIndex(); bin < kAngleBins; bin += kWarpSize) {
    histogram.votes[wrappedBin(bin - kBinsBeforeZero)] =
        fixed.valueOf(histogram.fixed[bin].total());
  }
  __syncwarp();
}

// Each lane checks two adjacent bins, and returns the angle of the peak in them, or -1. Peaks are
// never adjacent, so it finds one at most.
__device__ __forceinline__ float angleOfLane(Histogram& histogram) {
  const int bin = 2 * laneIndex();
  float highest = 0;
  if (bin < kAngleBins) {
    histogram.smoothed[bin] = smoothedVotes(histogram.votes, bin);
    histogram.smoothed[bin + 1] = smoothedVotes(histogram.votes, bin + 1);
    highest = fmaxf(histogram.smoothed[bin], histogram.smoothed[bin + 1]);
  }
  highest = detail::warpMax(highest);
  __syncwarp();
  if (bin >= kAngleBins) return -1;
  const int higher = histogram.smoothed[bin + 1] > histogram.smoothed[bin] ? bin + 1 : bin;
  return peakAngle(histogram.smoothed, higher, highest);
}

// A warp per extremum.
__global__ void __launch_bounds__(kWarps* kWarpSize, kBlocksPerMultiprocessor)
    orientKernel(const __grid_constant__ ScaleSpace space, int list, bool upright,
                 float bucketsPerPixel, Lists lists) {
  __shared__ Histogram histograms[kWarps];
  detail::awaitPreviousKernel();
  const int count = min(lists.counters->extrema[list], lists.size);
  const int warps = static_cast<int>(gridDim.x) * kWarps;
  for (int i = static_cast<int>(blockIdx.x) * kWarps + warpIndex(); i < count; i += warps) {
    // The last extrema found are the most likely to be in the cache still.
    const Extremum extremum = lists.extremaOf(list)[count - 1 - i];
    float angle = laneIndex() == 0 ? 0 : -1;
    if (!upright) {
      vote(space.planeOf(extremum.octave), extremum, histograms[warpIndex()]);
      angle = angleOfLane(histograms[warpIndex()]);
    }

    const unsigned peaks = __ballot_sync(kAllLanes, angle >= 0);
    const int layer = extremum.octave >> 8 & 255;
    const int group = (space.layers - layer) * kCostGroups / space.layers;
    int* counter = laneIndex() == 0 ? &lists.counters->points : &lists.counters->inGroup[group];
    const int first = laneIndex() < 2 ? atomicAdd(counter, __popc(peaks)) : 0;
    const int slot = __shfl_sync(kAllLanes, first, 0) + detail::votesBefore(peaks);
    const int slotInGroup = __shfl_sync(kAllLanes, first, 1) + detail::votesBefore(peaks);
    if (angle >= 0 && slot < lists.size) {
      if (slotInGroup < lists.size) lists.pointsOf(group)[slotInGroup] = slot;
      lists.points[slot] = keypointOf(extremum, angle);
      lists.weaknesses[slot] = weaknessOf(extremum.response);
      lists.buckets[slot] = min(static_cast<int>(extremum.x * bucketsPerPixel), kBuckets - 1);
    }
  }
}

}  // namespace

void assignAngles(const ScaleSpace& space, int list, bool upright, const Lists& lists,
                  const LaunchQueue& queue) {
  const float width =
      static_cast<float>(greater(space.octaves[0].width, 1)) * space.resampling.step;
  const int blocks =
      detail::deviceAttribute(cudaDevAttrMultiProcessorCount) * kBlocksPerMultiprocessor;
  detail::launch(orientKernel, {dim3(blocks), kWarps * kWarpSize}, queue, space, list, upright,
                 kBuckets / width, lists);
}

}  // namespace annex::sift::cuda
