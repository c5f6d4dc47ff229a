// Gaussian log-densities in float, for GPUs whose doubles are slow. They are computed from each
// frame's distance to each mean, so nothing cancels, however far apart the means are.
#include "cuda/common.cuh"
#include "cuda/emissions/kernels.hpp"

namespace annex::hmm::cuda {
namespace {

constexpr int kEight = FloatGaussians::kTile;
constexpr int kBlockFrames = 2 * kWarpSize;
constexpr int kMostWarps = 8;
// The pairs of frames in a row of shared memory. The odd one spreads a column over the banks.
constexpr int kRowPairs = kWarpSize + 1;

using Form = FloatGaussians::Form;

// Adds the squares of two frames' whitened distances to eight components from `first` on. `x` has
// their values, kRowPairs apart.
template <bool HasGaps>
__device__ __forceinline__ void addDiagonalSquares(const FloatGaussians& model, const float2* x,
                                                   int first, float (&squares)[2][kEight]) {
  const float4* axes = model.axes + offsetOf(first, model.dims);
  for (int d = 0; d < model.dims; ++d, axes += kEight) {
    const float2 values = x[d * kRowPairs];
#pragma unroll
    for (int i = 0; i < kEight; ++i) {
      const float4 axis = __ldg(axes + i);
      const auto add = [&](float value, float& sum) {
        const float y = fmaf(value - axis.x, axis.y, axis.z);
        sum = HasGaps && isMissing(value) ? sum + axis.w : fmaf(y, y, sum);
      };
      add(values.x, squares[0][i]);
      add(values.y, squares[1][i]);
    }
  }
}

// The same for one component with full covariance.
__device__ __noinline__ float2 fullSquares(const float2* means, const float4* whitening, int dims,
                                           const float2* x) {
  float2 squares{0, 0};
  for (int firstRow = 0; firstRow < dims; firstRow += kEight) {
    float2 y[kEight] = {};
#pragma unroll 4
    for (int d = 0; d < lesser(firstRow + kEight, dims); ++d, whitening += 2) {
      const float2 mean = __ldg(means + d);
      const float2 values = x[d * kRowPairs];
      const float2 distances{FloatGaussians::distanceOf(values.x, mean),
                             FloatGaussians::distanceOf(values.y, mean)};
      const float4 upper = __ldg(whitening);
      const float4 lower = __ldg(whitening + 1);
      const float column[kEight] = {upper.x, upper.y, upper.z, upper.w,
                                    lower.x, lower.y, lower.z, lower.w};
#pragma unroll
      for (int i = 0; i < kEight; ++i)
        y[i] = {fmaf(column[i], distances.x, y[i].x), fmaf(column[i], distances.y, y[i].y)};
    }
    for (const float2 row : y)
      squares = {fmaf(row.x, row.x, squares.x), fmaf(row.y, row.y, squares.y)};
  }
  return squares;
}

struct DensitiesJob {
  FloatGaussians model;
  View<const float> frames;
  Densities out;
  float* terms;
  uint8_t* left;
};

// Writes the first `count` of eight values to an array with rows of `pitch`.
__device__ __forceinline__ void storeEight(const float (&values)[kEight], int count, int pitch,
                                           float* place) {
  if (count >= kEight && pitch % 4 == 0) {
    reinterpret_cast<float4*>(place)[0] = {values[0], values[1], values[2], values[3]};
    reinterpret_cast<float4*>(place)[1] = {values[4], values[5], values[6], values[7]};
    return;
  }
#pragma unroll
  for (int i = 0; i < kEight; ++i) {
    if (i < count) place[i] = values[i];
  }
}

// Turns one frame's squares into terms and log-densities.
struct Collector {
  const DensitiesJob& job;
  int frame;
  float peak = -INFINITY;
  RunningLogSum sum{};

  __device__ float* row() const { return job.out.values + offsetOf(frame, job.out.pitch); }

  // For the components from `first` on. It overwrites the squares.
  __device__ __forceinline__ void add(int first, float (&squares)[kEight]) {
    if (frame >= job.frames.rows) return;
    const FloatGaussians& model = job.model;
    const int count = model.components() - first;
    float (&terms)[kEight] = squares;
#pragma unroll
    for (int i = 0; i < kEight; ++i) {
      const float constant = i < count ? model.constants[first + i] : -INFINITY;
      // A NaN, from a gap or an overflow, becomes the least too.
      terms[i] = constant == -INFINITY ? constant : fmaxf(constant - squares[i], kLeastLog);
      // A state's sum exceeds this by at most its mixtures.
      peak = fmaxf(peak, terms[i]);
    }
    if (model.mixtures == 1) return storeEight(terms, count, job.out.pitch, row() + first);
    if (job.terms != nullptr)
      storeEight(terms, count, model.components(),
                 job.terms + offsetOf(frame, model.components()) + first);
    int state = first / model.mixtures;
#pragma unroll
    for (int i = 0; i < kEight; ++i) {
      sum.add(terms[i]);
      if (i >= count || first + i + 1 < (state + 1) * model.mixtures) continue;
      row()[state++] = sum.value();
      sum = {};
    }
  }
};

// A block per 64 frames, which it keeps in shared memory. A lane has two of them, and a warp takes
// eight states at a time.
template <Form Kind>
__global__ void __launch_bounds__(kMostWarps* kWarpSize) densitiesKernel(const DensitiesJob job) {
  awaitPreviousKernel();
  extern __shared__ float2 columns[];
  __shared__ float peaks[kMostWarps][kBlockFrames];
  const FloatGaussians& model = job.model;
  const auto threads = static_cast<int>(blockDim.x);
  const int firstFrame = static_cast<int>(blockIdx.x) * kBlockFrames;
  for (int i = threadIndex(); i < kBlockFrames * model.dims; i += threads) {
    reinterpret_cast<float*>(columns + i % model.dims * kRowPairs)[i / model.dims] =
        job.frames(lesser(firstFrame + i / model.dims, job.frames.rows - 1), i % model.dims);
  }
  __syncthreads();

  const float2* x = columns + laneIndex();
  Collector even{job, firstFrame + 2 * laneIndex()};
  Collector odd{job, even.frame + 1};
  for (int state = kEight * warpIndex(); state < model.states;
       state += kEight * threads / kWarpSize) {
    const int end = lesser(state + kEight, model.states) * model.mixtures;
    for (int first = state * model.mixtures; first < end; first += kEight) {
      float squares[2][kEight] = {};
      if constexpr (Kind == Form::Full) {
#pragma unroll
        for (int i = 0; i < kEight; ++i) {
          if (first + i >= end) break;
          const float2 both = fullSquares(
              model.means + offsetOf(first + i, model.dims),
              model.axes + offsetOf(first + i, 2 * model.whiteningColumns()), model.dims, x);
          squares[0][i] = both.x;
          squares[1][i] = both.y;
        }
      } else {
        addDiagonalSquares<Kind == Form::DiagonalWithGaps>(model, x, first, squares);
      }
      even.add(first, squares[0]);
      odd.add(first, squares[1]);
    }
  }
  peaks[warpIndex()][2 * laneIndex()] = even.peak;
  peaks[warpIndex()][2 * laneIndex() + 1] = odd.peak;
  __syncthreads();

  for (int i = threadIndex(); i < lesser(kBlockFrames, job.frames.rows - firstFrame);
       i += threads) {
    float peak = -INFINITY;
    for (int warp = 0; warp < threads / kWarpSize; ++warp) peak = fmaxf(peak, peaks[warp][i]);
    for (int padding = model.states; padding < job.out.pitch; ++padding)
      job.out.values[offsetOf(firstFrame + i, job.out.pitch) + padding] = -INFINITY;
    job.out.peaks[firstFrame + i] = peak;
    job.left[firstFrame + i] = fabsf(peak) <= kFarthestPeak ? 0 : 1;
  }
}

}  // namespace

void evaluate(const FloatGaussians& model, View<const float> frames, const Densities& out,
              float* terms, uint8_t* left, cudaStream_t stream) {
  const int warps = lesser(divUp(model.states, kEight), kMostWarps);
  launch(model.form == Form::Full               ? densitiesKernel<Form::Full>
         : model.form == Form::DiagonalWithGaps ? densitiesKernel<Form::DiagonalWithGaps>
                                                : densitiesKernel<Form::Diagonal>,
         {dim3(divUp(frames.rows, kBlockFrames)), dim3(warps * kWarpSize),
          sizeof(float2) * kRowPairs * model.dims},
         stream, DensitiesJob{model, frames, out, terms, left});
}

}  // namespace annex::hmm::cuda
