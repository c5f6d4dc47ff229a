// Separable Gaussian blur. The sums are formed in the order of OpenCV's vector code (rows from left
// to right, then columns from the centre outwards in pairs), so the planes equal OpenCV's bit for
// bit.
#include <annex/detail/cuda/launch.cuh>
#include <annex/detail/cuda/warp.cuh>

#include "sift/cuda/blur_sources.cuh"
#include "sift/cuda/stages.hpp"

namespace annex::sift::cuda {
namespace {

using detail::kWarpSize;
using detail::laneIndex;
using detail::threadIndex;
using detail::warpIndex;

// A warp filters eight rows at a time, with four lanes per row. Each lane computes Run consecutive
// pixels, called its run. One such pass of all the block's warps is a round.
constexpr int kRowsPerWarp = 8;
constexpr int kLanesPerRow = kWarpSize / kRowsPerWarp;

template <int R, int Run, int Warps, int Rounds>
struct Tile {
  static constexpr int kRadius = R;
  static constexpr int kRun = Run;
  static constexpr int kRounds = Rounds;
  static constexpr int kThreads = Warps * kWarpSize;
  static constexpr int kRowsPerRound = Warps * kRowsPerWarp;
  static constexpr int kWidth = kLanesPerRow * Run;
  static constexpr int kHalo = roundUp(R, 8);  // whole 32-byte sectors
  static constexpr int kStagedWidth = kWidth + 2 * kHalo;
  static constexpr int kStride = kStagedWidth + 4;  // puts eight rows in different banks
  static constexpr int kRowsPerThread = (Rounds * kRowsPerRound - 2 * R) / (kThreads / kWidth);
  static constexpr int kHeight = kRowsPerThread * (kThreads / kWidth);
  static constexpr size_t kBytes = sizeof(float) * kStride * Rounds * kRowsPerRound;
};

template <int R>
struct Weights {
  float at[R + 1];
};

template <typename T, typename Source>
__device__ __forceinline__ void stageRow(const Source& source, const Plane& size, int left, int y,
                                         float* line) {
  const auto row = source.row(reflected(y, size.height));
  const int lane = laneIndex() % kLanesPerRow;
  if (left >= Source::kMargin && left + T::kStagedWidth <= size.width - Source::kMargin) {
    row.template stageLine<T::kStagedWidth>(line, left, lane);
    return;
  }
#pragma unroll 1
  for (int i = 4 * lane; i < T::kStagedWidth; i += 4 * kLanesPerRow) {
    if (left + i >= 0 && left + i + 4 <= size.width) {
      row.stageFour(line + i, left + i);
    } else if (left + i < size.width + T::kRadius) {
#pragma unroll
      for (int k = i; k < i + 4; ++k) row.stageOne(line + k, reflected(left + k, size.width));
    }
  }
}

// The horizontal filter for one lane's run of a row in shared memory. The results overwrite the row
// in place, shifted left by the halo.
template <typename T>
__device__ __forceinline__ void filterRun(float* run, const Weights<T::kRadius>& weights) {
  constexpr int kSkipped = T::kHalo - T::kRadius;
  float sums[T::kRun];
#pragma unroll
  for (int i = kSkipped / 4 * 4; i < T::kHalo + T::kRun + T::kRadius; i += 4) {
    const float4 loaded = *reinterpret_cast<const float4*>(run + i);
    const float pixels[4] = {loaded.x, loaded.y, loaded.z, loaded.w};
#pragma unroll
    for (int k = 0; k < 4; ++k) {
#pragma unroll
      for (int out = 0; out < T::kRun; ++out) {
        const int offset = i + k - T::kHalo - out;
        const int tap = offset < 0 ? -offset : offset;
        if (offset == -T::kRadius) {
          sums[out] = __fmul_rn(pixels[k], weights.at[T::kRadius]);
        } else if (tap <= T::kRadius) {
          sums[out] = fmaf(pixels[k], weights.at[tap], sums[out]);
        }
      }
    }
  }
  __syncwarp();
#pragma unroll
  for (int i = 0; i < T::kRun; i += 4) {
    *reinterpret_cast<float4*>(run + i) =
        make_float4(sums[i], sums[i + 1], sums[i + 2], sums[i + 3]);
  }
}

__device__ __forceinline__ void storeHalved(const Plane& halved, int x, int y, float value) {
  if (((x | y) & 1) == 0 && x / 2 < halved.width && y / 2 < halved.height) {
    halved.row(y / 2)[x / 2] = value;
  }
}

// Stores to column[row * pitch] if row < rows. This is PTX because the same store written in C++
// compiles to a branch and ten instructions.
__device__ __forceinline__ void storeInColumn(float* column, int pitch, int row, int rows,
                                              float value) {
  asm volatile(
      "{ .reg .pred inside; .reg .u64 at; setp.lt.s32 inside, %2, %3;"
      "  mad.wide.s32 at, %1, %4, %0; @inside st.global.f32 [at], %5; }"
      :
      : "l"(__cvta_generic_to_global(column)), "r"(pitch), "r"(row), "r"(rows), "r"(4 * row),
        "f"(value));
}

// The vertical filter for one thread's part of a column, whose inputs it holds in registers.
template <typename T>
__device__ __forceinline__ void filterColumn(const float* column,
                                             const Weights<T::kRadius>& weights, const Blur& blur,
                                             int x, int top) {
  constexpr int kRadius = T::kRadius;
  constexpr int kRows = T::kRowsPerThread;
  float window[kRows + 2 * kRadius];
#pragma unroll
  for (int i = 0; i < kRows + 2 * kRadius; ++i) window[i] = column[i * T::kStride];

  const int rows = blur.result.height - top;
  float* out = blur.result.row(top) + x;
  float sums[kRows];
#pragma unroll
  for (int i = 0; i < kRows; ++i) {
    const float* centre = window + kRadius + i;
    sums[i] = __fmul_rn(*centre, weights.at[0]);
#pragma unroll
    for (int k = 1; k <= kRadius; ++k)
      sums[i] = fmaf(centre[k] + centre[-k], weights.at[k], sums[i]);
    storeInColumn(out, blur.result.pitch, i, rows, sums[i]);
  }

  if (x % 2 != 0 || x / 2 >= blur.halved.width) return;
  const int odd = top % 2;
  const int halfTop = (top + 1) / 2;
  const int halfRows = min(blur.halved.height - halfTop, (kRows + 1 - odd) / 2);
  float* half = blur.halved.row(halfTop) + x / 2;
#pragma unroll
  for (int i = 0; i < (kRows + 1) / 2; ++i) {
    storeInColumn(half, blur.halved.pitch, i, halfRows,
                  odd != 0 ? sums[min(2 * i + 1, kRows - 1)] : sums[2 * i]);
  }
}

// A grid of at most this many blocks leaves room for the next kernel's, and admits them at once.
constexpr unsigned kFewBlocks = 130;

// A block per tile. Each warp copies its own rows to shared memory and filters them horizontally in
// place, so the only block-wide barrier is the one before the vertical pass. In that pass each
// thread computes kRowsPerThread pixels of one column.
template <typename T, typename Source>
__global__ void __launch_bounds__(T::kThreads, 1024 / T::kThreads)
    blurKernel(Source source, Weights<T::kRadius> weights, Blur blur) {
  extern __shared__ __align__(16) float tile[];
  const int left = static_cast<int>(blockIdx.x) * T::kWidth;
  const int top =
      static_cast<int>(blur.backwards ? gridDim.y - 1 - blockIdx.y : blockIdx.y) * T::kHeight;
  const int rowsNeeded = min(T::kHeight, blur.result.height - top) + 2 * T::kRadius;
  if (gridDim.x * gridDim.y <= kFewBlocks) detail::admitNextKernel();
  detail::awaitPreviousKernel();

#pragma unroll
  for (int round = 0; round < T::kRounds; ++round) {
    const int row =
        round * T::kRowsPerRound + warpIndex() * kRowsPerWarp + laneIndex() / kLanesPerRow;
    if (row < rowsNeeded) {
      stageRow<T>(source, blur.result, left - T::kHalo, top - T::kRadius + row,
                  tile + row * T::kStride);
    }
    detail::commitCopies();
  }
#pragma unroll 1
  for (int round = 0; round < T::kRounds; ++round) {
    if (round + 1 < T::kRounds) {
      detail::awaitCopies<1>();
    } else {
      detail::awaitCopies<0>();
    }
    __syncwarp();
    const int first = round * T::kRowsPerRound + warpIndex() * kRowsPerWarp;
    if (first >= rowsNeeded) break;
    const int row = first + laneIndex() % kRowsPerWarp;
    filterRun<T>(tile + row * T::kStride + laneIndex() / kRowsPerWarp * T::kRun, weights);
  }
  __syncthreads();
  detail::admitNextKernel();

  const int col = threadIndex() % T::kWidth;
  const int row = threadIndex() / T::kWidth * T::kRowsPerThread;
  if (left + col < blur.result.pitch && top + row < blur.result.height) {
    filterColumn<T>(tile + row * T::kStride + col, weights, blur, left + col, top + row);
  }
}

constexpr int kWideTileRows = 64;
constexpr int kWideWarps = 8;

// The fallback for any radius: a block per 32 x 64 pixels and a warp per row, with the taps read in
// a loop.
template <typename Source>
__global__ void wideBlurKernel(Source source, const __grid_constant__ Taps taps, Blur blur) {
  __shared__ float tile[kWideTileRows + 2 * kMaxRadius][kWarpSize];
  detail::awaitPreviousKernel();
  const Plane& result = blur.result;
  const int x = static_cast<int>(blockIdx.x) * kWarpSize + laneIndex();
  const int top = static_cast<int>(blockIdx.y) * kWideTileRows;
  const int rows = min(kWideTileRows, result.height - top);
  for (int i = warpIndex(); i < rows + 2 * taps.radius; i += kWideWarps) {
    const auto row = source.row(reflected(top - taps.radius + i, result.height));
    float sum = 0;
    for (int k = -taps.radius; k <= taps.radius; ++k) {
      sum = fmaf(row.at(reflected(x + k, result.width)), taps.weights[abs(k)], sum);
    }
    tile[i][laneIndex()] = sum;
  }
  __syncthreads();
  for (int i = warpIndex(); i < rows; i += kWideWarps) {
    const auto at = [&](int k) { return tile[i + taps.radius + k][laneIndex()]; };
    float sum = __fmul_rn(at(0), taps.weights[0]);
    for (int k = 1; k <= taps.radius; ++k) sum = fmaf(at(k) + at(-k), taps.weights[k], sum);
    result.row(top + i)[x] = sum;
    storeHalved(blur.halved, x, top + i, sum);
  }
}

template <typename T, typename Source>
void launchTiles(const Source& source, const Taps& taps, const Blur& blur,
                 const LaunchQueue& queue) {
  Weights<T::kRadius> weights{};
  for (int i = 0; i <= T::kRadius; ++i) weights.at[i] = taps.weights[i];
  const dim3 blocks(divUp(blur.result.width, T::kWidth), divUp(blur.result.height, T::kHeight));
  detail::launch(blurKernel<T, Source>, {blocks, T::kThreads, T::kBytes}, queue, source, weights,
                 blur);
}

// Launches the kernel of the first compiled radius that is wide enough. The extra taps are zero,
// which leaves the result exactly the same.
template <int R, int... Wider, typename Source>
void launchBlur(const Source& source, const Taps& taps, const Blur& blur,
                const LaunchQueue& queue) {
  if (taps.radius <= R) {
    // Small tiles spread a small plane over the whole GPU. Wide tiles get the best memory
    // bandwidth. Tall tiles spend the least work on halo rows, which matters for wide filters.
    // Nothing runs beside the first octave to fill the GPU while its last blocks finish, so it uses
    // tiles of half the size unless it is very large.
    constexpr size_t kLargePlane = 1500000;
    if (blur.result.area() < kLargePlane) {
      launchTiles<Tile<R, 8, 8, 1>>(source, taps, blur, queue);
    } else if (blur.isInFirstOctave && blur.result.area() < 6 * kLargePlane) {
      launchTiles<Tile<R, 16, 8, 1>>(source, taps, blur, queue);
    } else if constexpr (R <= 6) {
      launchTiles<Tile<R, 32, 8, 1>>(source, taps, blur, queue);
    } else if (blur.result.area() < 4 * kLargePlane) {
      launchTiles<Tile<R, 32, 8, 1>>(source, taps, blur, queue);
    } else {
      launchTiles<Tile<R, 16, 8, 2>>(source, taps, blur, queue);
    }
  } else if constexpr (sizeof...(Wider) > 0) {
    launchBlur<Wider...>(source, taps, blur, queue);
  } else {
    const dim3 blocks(divUp(blur.result.width, kWarpSize),
                      divUp(blur.result.height, kWideTileRows));
    detail::launch(wideBlurKernel<Source>, {blocks, kWideWarps * kWarpSize}, queue, source, taps,
                   blur);
  }
}

}  // namespace

void blurDoubled(View<const uint8_t> grey, const Resampling& resampling, const Taps& taps,
                 const Blur& blur, const LaunchQueue& queue) {
  launchBlur<5, 8>(DoubledSource{grey, resampling}, taps, blur, queue);
}

void blurPlane(const Plane& source, const Taps& taps, const Blur& blur, const LaunchQueue& queue) {
  launchBlur<4, 5, 6, 7, 8, 10, 13, 16>(PlaneSource{source}, taps, blur, queue);
}

}  // namespace annex::sift::cuda
