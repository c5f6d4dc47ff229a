// Warp-wide building blocks. All 32 lanes must call them together.
#pragma once

#include <cuda_runtime.h>

#include <annex/team.hpp>

namespace annex::detail {

constexpr int kWarpSize = 32;
constexpr unsigned kAllLanes = 0xffffffffU;

// These three are for one-dimensional blocks.
__device__ __forceinline__ int threadIndex() { return static_cast<int>(threadIdx.x); }
__device__ __forceinline__ int laneIndex() { return threadIndex() % kWarpSize; }
__device__ __forceinline__ int warpIndex() { return threadIndex() / kWarpSize; }

template <int Width = kWarpSize, typename T>
__device__ __forceinline__ T warpSum(T value) {
  return warpReduce<Width>(value, [](T a, T b) { return a + b; });
}

template <int Width = kWarpSize, typename T>
__device__ __forceinline__ T warpMax(T value) {
  return warpReduce<Width>(value, [](T a, T b) { return a < b ? b : a; });
}

__device__ __forceinline__ int warpInclusiveSum(int value) {
#pragma unroll
  for (int offset = 1; offset < kWarpSize; offset *= 2) {
    const int below = __shfl_up_sync(kAllLanes, value, offset);
    if (laneIndex() >= offset) value += below;
  }
  return value;
}

// How many of the lanes in `votes` come before this one.
__device__ __forceinline__ int votesBefore(unsigned votes) {
  return __popc(votes & ((1U << laneIndex()) - 1));
}

}  // namespace annex::detail
