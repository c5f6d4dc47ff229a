// The trailing update in single precision, on half-precision tensor cores.
//
// Each row is scaled by a power of two, and each value is split into a high and a low
// half-precision number, which together keep 23 bits. Tensor cores truncate when they accumulate,
// so they sum only 16 terms at a time, and those sums are added with ordinary rounding. After a few
// of them the sum is subtracted from the target, so that it does not grow until it absorbs small
// terms. Relative to the rows' norms, the error is that of a blocked product in float.
#include <annex/detail/cuda/mma.cuh>

#include "cuda/tile.cuh"

namespace annex::linalg::cuda {
namespace {

using detail::offsetOf;
constexpr auto kHalf = detail::SplitType::Half;

constexpr int kTile = 128;
constexpr int kThreads = 256;
constexpr int kStages = 3;
// Of 16 columns each. Half as many cost 3% more time for the same error.
constexpr int kStepsPerSum = 16;
// Blocks are ordered in strips of this many column tiles, so that the blocks which run together
// find those tiles' operands in the L2 cache.
constexpr int kStrip = 16;

// 16 rows by 16 columns of the panel, laid out as mma A operands. Each A operand also
// serves as two B operands of the transposed panel.
struct Fragments {
  uint4 high[kWarpSize];
  uint4 low[kWarpSize];
};

struct Split {
  Fragments* fragments;  // [16 rows][16 columns]
  float* scales;
  int steps;
};

// Scales and splits the panel, with a block per 16 rows. Lane 4 g + q has the rows g and g + 8, and
// in every 16 columns those from 4 q to 4 q + 3.
__global__ void __launch_bounds__(kThreads) splitKernel(View<const float> panel, Split out) {
  awaitPreviousKernel();
  constexpr int kWarps = kThreads / kWarpSize;
  __shared__ int exponents[16];
  const int top = static_cast<int>(blockIdx.x) * 16;
  const auto rowAt = [&](int y) { return panel.row(lesser(top + y, panel.rows - 1)); };
  for (int y = warpIndex(); y < 16; y += kWarps) {
    const float* row = rowAt(y);
    float peak = 0;
#pragma unroll 8
    for (int x = laneIndex(); x < panel.cols; x += kWarpSize) peak = fmaxf(peak, fabsf(row[x]));
    // Scale the row so that its largest magnitude lies between 2^14 and 2^15.
    const int exponent = static_cast<int>(__float_as_uint(detail::warpMax(peak)) >> 23) - 127 - 14;
    if (laneIndex() > 0) continue;
    exponents[y] = detail::clamped(exponent, -120, 120);
    out.scales[top + y] = ldexpf(1, exponents[y]);
  }
  __syncthreads();
  const int g = laneIndex() / 4;
  const float gains[] = {ldexpf(1, -exponents[g]), ldexpf(1, -exponents[g + 8])};
#pragma unroll 2
  for (int part = warpIndex(); part < out.steps; part += kWarps) {
    const auto pair = [&](int half, int x) {
      const float* values = rowAt(g + 8 * half) + 16 * part + laneIndex() % 4 * 4 + x;
      return detail::splitPair<kHalf>(values[0] * gains[half], values[1] * gains[half]);
    };
    const detail::SplitTile tile = tileOf(pair(0, 0), pair(1, 0), pair(0, 2), pair(1, 2));
    Fragments& fragments = out.fragments[static_cast<size_t>(blockIdx.x) * out.steps + part];
    fragments.high[laneIndex()] = tile.high;
    fragments.low[laneIndex()] = tile.low;
  }
}

struct Stage {
  Fragments sides[2][kTile / 16];
};

// A warp has 64 rows by 32 columns: 4 x 4 results of mma.
using Sums = float[4][4][4];

struct Shared {
  Stage stages[kStages];
  float4 target[4][4][kThreads];  // laid out like each thread's sums
};

__device__ __forceinline__ void multiply(const Fragments* left, const Fragments* right,
                                         Sums& sums) {
  uint4 columns[4];
#pragma unroll
  for (int n = 0; n < 4; n += 2) {
    const uint4 high = right[n / 2].high[laneIndex()];
    const uint4 low = right[n / 2].low[laneIndex()];
    columns[n] = {high.x, high.z, low.x, low.z};
    columns[n + 1] = {high.y, high.w, low.y, low.w};
  }
#pragma unroll
  for (int m = 0; m < 4; ++m) {
    const detail::SplitTile rows{left[m].high[laneIndex()], left[m].low[laneIndex()]};
#pragma unroll
    for (int n = 0; n < 4; ++n) {
      float terms[4] = {};
      detail::multiplyAdd<kHalf>(terms, rows, columns[n]);
      for (int i = 0; i < 4; ++i) sums[m][n][i] += terms[i];
    }
  }
}

// Calls body(value in shared memory, value in the matrix) for this thread's part of the target,
// which starts at row y and column x.
template <typename Body>
__device__ __forceinline__ void forTarget(Shared& shared, View<float> target, int y, int x,
                                          Body body) {
#pragma unroll
  for (int r = 0; r < 8; ++r) {
    if (y + 8 * r >= target.rows) continue;
    float* row = target.row(y + 8 * r) + x;
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const int col = i / 2 * 8 + i % 2;
      auto* four = reinterpret_cast<float*>(&shared.target[r / 2][i / 2][threadIndex()]);
      if (x + col < target.cols) body(four[r % 2 * 2 + i % 2], row[col]);
    }
  }
}

__device__ __forceinline__ void subtractSums(Shared& shared, const Sums& sums,
                                             const float* rowScales, const float* colScales) {
  float2 cols[4];
#pragma unroll
  for (int n = 0; n < 4; ++n) cols[n] = __ldg(reinterpret_cast<const float2*>(colScales + 8 * n));
#pragma unroll
  for (int m = 0; m < 4; ++m) {
    const float upper = __ldg(rowScales + 16 * m);
    const float lower = __ldg(rowScales + 16 * m + 8);
#pragma unroll
    for (int n = 0; n < 4; ++n) {
      float4& values = shared.target[m][n][threadIndex()];
      const float4 old = values;
      values = {
          old.x - sums[m][n][0] * upper * cols[n].x, old.y - sums[m][n][1] * upper * cols[n].y,
          old.z - sums[m][n][2] * lower * cols[n].x, old.w - sums[m][n][3] * lower * cols[n].y};
    }
  }
}

__global__ void __launch_bounds__(kThreads, 2) updateKernel(Split split, View<float> target) {
  awaitPreviousKernel();
  extern __shared__ uint4 memory[];
  auto& shared = *reinterpret_cast<Shared*>(memory);
  const int top = static_cast<int>(blockIdx.y) * kTile;
  const int left = static_cast<int>(blockIdx.z * kStrip + blockIdx.x) * kTile;
  if (left > top || left >= target.cols) return;
  // A warp copies 16 rows of each side.
  const Fragments* sources[] = {split.fragments + offsetOf(top / 16 + warpIndex(), split.steps),
                                split.fragments + offsetOf(left / 16 + warpIndex(), split.steps)};
  const auto request = [&](int step) {
    for (int side = 0; side < 2 && step < split.steps; ++side) {
      Fragments& to = shared.stages[step % kStages].sides[side][warpIndex()];
      detail::copy16Async(to.high + laneIndex(), sources[side][step].high + laneIndex());
      detail::copy16Async(to.low + laneIndex(), sources[side][step].low + laneIndex());
    }
    detail::commitCopies();
  };
  const int y = warpIndex() / 4 * 64;
  const int x = warpIndex() % 4 * 32;
  const int firstRow = top + y + laneIndex() / 4;
  const int firstCol = left + x + laneIndex() % 4 * 2;
  forTarget(shared, target, firstRow, firstCol,
            [](float& kept, const float& value) { detail::copy4Async(&kept, &value); });
  for (int step = 0; step < kStages - 1; ++step) request(step);
#pragma unroll 1
  for (int step = 0; step < split.steps;) {
    Sums sums = {};
#pragma unroll 1
    for (const int end = lesser(step + kStepsPerSum, split.steps); step < end; ++step) {
      detail::awaitCopies<kStages - 2>();
      __syncthreads();
      request(step + kStages - 1);
      const Stage& stage = shared.stages[step % kStages];
      multiply(stage.sides[0] + y / 16, stage.sides[1] + x / 16, sums);
    }
    subtractSums(shared, sums, split.scales + firstRow, split.scales + firstCol);
  }
  forTarget(shared, target, firstRow, firstCol,
            [](const float& kept, float& value) { value = kept; });
}

}  // namespace

// The GPUs with less shared memory are those whose tensor cores are only twice as fast as their
// float units, and three products would lose there.
bool hasSplitUpdate() {
  return detail::hasSplitProducts(splitKernel) && detail::sharedMemoryPerBlock() >= sizeof(Shared);
}

size_t splitUpdateBytes(int rows, int depth) {
  return sizeof(float) * offsetOf(detail::roundUp(rows, kTile), depth + 1);
}

void splitUpdate(View<const float> panel, View<float> target, void* work, cudaStream_t stream) {
  const int rows = detail::roundUp(panel.rows, kTile);
  const Split split{static_cast<Fragments*>(work),
                    static_cast<float*>(work) + offsetOf(rows, panel.cols), panel.cols / 16};
  launch(splitKernel, {dim3(rows / 16), kThreads}, stream, panel, split);
  const int across = divUp(target.cols, kTile);
  launch(
      updateKernel,
      {dim3(lesser(across, kStrip), rows / kTile, divUp(across, kStrip)), kThreads, sizeof(Shared)},
      stream, split, target);
}

}  // namespace annex::linalg::cuda
