// What the kernels of this module share.
#pragma once

#include <cfloat>
#include <cmath>

#include <annex/detail/cuda/launch.cuh>
#include <annex/detail/cuda/quick_math.cuh>
#include <annex/detail/cuda/warp.cuh>
#include <annex/detail/prefetch.hpp>

#include "cuda/kernels.hpp"

namespace annex::hmm::cuda {

using detail::awaitPreviousKernel;
using detail::divUp;
using detail::globalIndex;
using detail::greater;
using detail::kAllLanes;
using detail::kWarpSize;
using detail::laneIndex;
using detail::launch;
using detail::lesser;
using detail::multiprocessors;
using detail::offsetOf;
using detail::prefetch;
using detail::quickExp2;
using detail::quickLog2;
using detail::threadIndex;
using detail::threadsFor;
using detail::warpIndex;

constexpr int kThreads = detail::kFlatThreads;
constexpr double kLn2 = 0.693147180559945309;
constexpr double kNever = -HUGE_VAL;

// The least power of two that holds `count`, up to a warp.
inline int lanesFor(int count) {
  int lanes = 1;
  while (lanes < count && lanes < kWarpSize) lanes *= 2;
  return lanes;
}

// The logarithm of a sum of powers, a term at a time, with one exponential each.
struct RunningLogSum {
  float peak = -FLT_MAX;
  float sum = 0;

  __device__ void add(float term) {
    const float ratio = quickExp2(-fabsf(term - peak));
    const bool rises = term > peak;
    sum = fmaf(rises ? sum : 1, ratio, rises ? 1 : sum);
    peak = fmaxf(peak, term);
  }
  __device__ float value() const { return peak + quickLog2(sum); }
};

// A lane per total and a warp per share of the slabs.
template <typename T>
__global__ void addSlabsKernel(const T* partials, int slabs, size_t count, double* totals) {
  awaitPreviousKernel();
  __shared__ double ofWarps[kWarpSize][kWarpSize];
  const int warps = static_cast<int>(blockDim.x) / kWarpSize;
  const size_t i = static_cast<size_t>(blockIdx.x) * kWarpSize + laneIndex();
  double sum = 0;
  if (i < count) {
#pragma unroll 8
    for (int slab = warpIndex(); slab < slabs; slab += warps) sum += partials[slab * count + i];
  }
  ofWarps[warpIndex()][laneIndex()] = sum;
  __syncthreads();
  if (warpIndex() > 0 || i >= count) return;
  for (int warp = 1; warp < warps; ++warp) sum += ofWarps[warp][laneIndex()];
  totals[i] += sum;
}

template <typename T>
void addSlabs(const T* partials, int slabs, size_t count, double* totals, cudaStream_t stream) {
  const auto blocks = static_cast<unsigned>(divUp<size_t>(count, kWarpSize));
  launch(addSlabsKernel<T>, {blocks, dim3(kWarpSize * lanesFor(slabs / 16))}, stream, partials,
         slabs, count, totals);
}

// Frames first + slab * length onward, as far as `end`.
struct Slabs {
  int first;
  int end;
  int length;
  int count;

  __device__ int beginOf(int slab) const { return first + slab * length; }
  __device__ int endOf(int slab) const {
    return beginOf(slab) + lesser(length, end - beginOf(slab));
  }
};

// Calls fill(slabs, partials) until all frames are summed into `totals`. It aims at `wanted` slabs,
// each a multiple of 64 frames and at most `longest`, which bounds the rounding in T.
template <typename T, typename Fill>
void sumInSlabs(int frames, int wanted, int longest, size_t count, Scratch scratch, double* totals,
                cudaStream_t stream, Fill fill) {
  const auto room = static_cast<int>(lesser<size_t>(scratch.bytes / (count * sizeof(T)), 1 << 15));
  const int aim = greater(lesser(wanted, room), 1);
  const int length = lesser(detail::roundUp(divUp(frames, aim), 64), longest);
  for (int first = 0; first < frames;) {
    const int slabs = lesser(room, divUp(frames - first, length));
    const auto end = static_cast<int>(lesser<size_t>(frames, first + offsetOf(slabs, length)));
    fill(Slabs{first, end, length, slabs}, static_cast<T*>(scratch.data));
    addSlabs(static_cast<const T*>(scratch.data), slabs, count, totals, stream);
    first = end;
  }
}

}  // namespace annex::hmm::cuda
