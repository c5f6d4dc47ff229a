// What the kernels of this module share.
#pragma once

#include <cfloat>
#include <climits>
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
constexpr double kNever = -HUGE_VAL;

// The number of threads that fills a large GPU, and a limit on the number of slabs, which bounds
// the work of adding up their partial sums.
constexpr size_t kEnoughThreads = 1 << 18;
constexpr size_t kMostSlabs = 4096;
constexpr int kAnyLength = 1 << 30;

inline int slabsFor(size_t threadsPerSlab) {
  return static_cast<int>(lesser(divUp(kEnoughThreads, threadsPerSlab), kMostSlabs));
}

__device__ __forceinline__ void refute(Findings* findings, Assumption assumption) {
  if ((findings->assumptions & assumption) != 0) atomicAnd(&findings->assumptions, ~assumption);
}

// Keeps a logarithm that is too low for a float apart from an impossible one.
__device__ __forceinline__ float narrowedLog(double value) {
  return fmaxf(static_cast<float>(value), kLeastLog);
}

// The least power of two that is at least `count`, but no more than the warp size.
inline int lanesFor(int count) {
  int lanes = 1;
  while (lanes < count && lanes < kWarpSize) lanes *= 2;
  return lanes;
}

// An online log-sum-exp to base 2, which takes one exponential per term.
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

// Adds the slabs' partial sums to the totals. Each lane has one total, and the block's warps divide
// the slabs among them.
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

// The frames from `first` to `end`, divided into `count` slabs of `length` frames. The last slab
// may be shorter.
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

// Calls fill(slabs, partials), which writes `count` partial sums per slab, until all frames are
// summed into `totals`. It aims at `wanted` slabs. A slab has a multiple of 64 frames, and at most
// `longest`, which bounds the rounding error of a sum in T.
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
