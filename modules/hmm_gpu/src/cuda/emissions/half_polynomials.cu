// Diagonal Gaussians on tensor cores. A log-density is a quadratic polynomial in the standardised
// feature z, so all log-densities are one matrix product of [z, z^2] with the coefficients, here
// called terms. The moments are a second product, of the responsibilities (here also called shares)
// with [z, z^2]. Each k-step of 16 columns holds z for eight dimensions, and then their z^2.
#include <annex/detail/cuda/mma.cuh>

#include "cuda/common.cuh"
#include "cuda/emissions/kernels.hpp"

namespace annex::hmm::cuda {
namespace {

using detail::SplitPair;
using detail::SplitTile;
constexpr auto kHalf = detail::SplitType::Half;

// z^2 must stay below the largest half-precision number.
constexpr float kLargestZ = 255;
// The terms and the responsibilities are scaled up by these gains, so that small ones do not become
// subnormal in half precision.
constexpr float kTermGain = 256;
constexpr int kShareGainBits = 14;

// The terms of two dimensions of a component: those of z in x and y, those of z^2 in z and w.
__device__ float4 termsOf(const HalfPolynomials& model, int component, int dim) {
  const auto at = [&](int d) {
    const bool exists = component < model.states * model.mixtures && d < model.dims;
    return exists ? model.terms[offsetOf(component, model.dims) + d] : float2{0, 0};
  };
  const float2 first = at(dim);
  const float2 second = at(dim + 1);
  return {kTermGain * first.x, kTermGain * second.x, kTermGain * first.y, kTermGain * second.y};
}

__device__ float constantOf(const HalfPolynomials& model, int component) {
  const bool exists = component < model.states * model.mixtures;
  return kTermGain * (exists ? fmaxf(model.constants[component], kLeastLog) : kLeastLog);
}

__device__ float2 axisOf(const HalfPolynomials& model, int dim) {
  return dim < model.dims ? model.axes[dim] : float2{0, 0};
}

// B operands in the order of their use: [eight states][mixture][step][lane].
__global__ void packKernel(HalfPolynomials model, size_t count) {
  awaitPreviousKernel();
  if (globalIndex() >= count) return;
  const auto tile = static_cast<int>(globalIndex() / kWarpSize);
  const int mixture = tile / model.steps() % model.mixtures;
  const int state = tile / model.steps() / model.mixtures * 8 + laneIndex() / 4;
  const float4 terms = termsOf(model, state * model.mixtures + mixture,
                               tile % model.steps() * 8 + laneIndex() % 4 * 2);
  model.packed[globalIndex()] = detail::splitFour<kHalf>(terms.x, terms.y, terms.z, terms.w);
}

constexpr int kWarpFrames = 32;
constexpr int kBlockThreads = 128;

// The A operands of a warp's frames. A lane's four frames are first, first + 8 and so on.
template <int Steps>
__device__ void loadFeatures(const HalfPolynomials& model, const Observed& observed, int first,
                             SplitTile (&features)[2][Steps]) {
  bool withinRange = true;
  bool hasGap = false;
#pragma unroll
  for (int step = 0; step < Steps; ++step) {
    const int dim = step * 8 + laneIndex() % 4 * 2;
    const float2 axes[] = {axisOf(model, dim), axisOf(model, dim + 1)};
    SplitPair linear[4];
    SplitPair squared[4];
#pragma unroll
    for (int f = 0; f < 4; ++f) {
      const float* row = observed.frames.row(lesser(first + 8 * f, observed.frames.rows - 1));
      float z[2];
      for (int i = 0; i < 2; ++i) {
        z[i] = (row[lesser(dim + i, model.dims - 1)] - axes[i].x) * axes[i].y;
        withinRange &= fabsf(z[i]) <= kLargestZ;
        hasGap |= isMissing(z[i]);
      }
      linear[f] = detail::splitPair<kHalf>(z[0], z[1]);
      squared[f] = detail::splitPair<kHalf>(z[0] * z[0], z[1] * z[1]);
    }
    features[0][step] = tileOf(linear[0], linear[1], squared[0], squared[1]);
    features[1][step] = tileOf(linear[2], linear[3], squared[2], squared[3]);
  }
  if (withinRange) return;
  refute(observed.findings, kFitsHalves);
  if (hasGap && observed.findings->notMissing == ~0U)
    atomicMin(&observed.findings->notMissing, ~1U);
}

// A warp keeps the features of 32 frames in registers and loops over all terms, which stay in the
// L1 cache. Each product covers the same mixture component of eight states, so the sum over a
// state's components needs no exchange between lanes.
template <int Steps>
__global__ void __launch_bounds__(kBlockThreads, 3)
    densitiesKernel(HalfPolynomials model, Observed observed, Densities out) {
  awaitPreviousKernel();
  const int frames = observed.frames.rows;
  const int first = static_cast<int>(globalIndex() / kWarpSize) * kWarpFrames + laneIndex() / 4;
  SplitTile features[2][Steps];
  loadFeatures(model, observed, first, features);
  const uint4* packed = model.packed + laneIndex();
  float peaks[4] = {-INFINITY, -INFINITY, -INFINITY, -INFINITY};
  for (int group = 0; group < out.pitch; group += 8) {
    const int state = group + laneIndex() % 4 * 2;
    // nvcc 13.0 would run the member initialisers of only the first row of a 2-D array.
    RunningLogSum sums[8];
#pragma unroll 2
    for (int mixture = 0; mixture < (group < model.states ? model.mixtures : 0); ++mixture) {
      const float even = constantOf(model, state * model.mixtures + mixture);
      const float odd = constantOf(model, (state + 1) * model.mixtures + mixture);
      float values[2][4] = {{even, odd, even, odd}, {even, odd, even, odd}};
#pragma unroll
      for (int step = 0; step < Steps; ++step, packed += kWarpSize) {
        const uint4 terms = __ldg(packed);
        for (int m = 0; m < 2; ++m) detail::multiplyAdd<kHalf>(values[m], features[m][step], terms);
      }
      for (int i = 0; i < 8; ++i) sums[i].add(values[i / 4][i % 4] / kTermGain);
    }
#pragma unroll
    for (int f = 0; f < 4; ++f) {
      const float2 pair{sums[2 * f].value(), sums[2 * f + 1].value()};
      peaks[f] = fmaxf(peaks[f], fmaxf(pair.x, pair.y));
      if (first + 8 * f < frames && state < out.pitch)
        *reinterpret_cast<float2*>(out.values + offsetOf(first + 8 * f, out.pitch) + state) = pair;
    }
  }
#pragma unroll
  for (int f = 0; f < 4; ++f) {
    const float peak = detail::warpMax<4>(peaks[f]);
    if (first + 8 * f < frames && laneIndex() % 4 == 0) out.peaks[first + 8 * f] = peak;
    if (!(fabsf(peak) <= kFarthestPeak)) refute(observed.findings, kFitsHalves);
  }
}

constexpr int kTileFrames = 64;
constexpr int kBlockComponents = kBlockThreads;

// A tile of frames in shared memory. The paddings spread rows over the banks.
template <int Steps>
struct Tile {
  unsigned features[2][kTileFrames][8 * Steps + 4];  // high and low parts, in pairs
  // log(posterior / density) for each of the block's states. The launch allocates only as many of
  // these rows as a block can need.
  float offsets[kBlockComponents][kTileFrames + 8];
};

struct MomentsJob {
  HalfPolynomials model;
  View<const float> frames;
  Densities densities;
  const float* posteriors;
};

// Four threads per frame, each with two dimensions of every step.
template <int Steps>
__device__ void fillTile(const MomentsJob& job, int first, int end, int firstState, int states,
                         Tile<Steps>& tile) {
  const int q = threadIndex() % 4;
#pragma unroll
  for (int f = threadIndex() / 4; f < kTileFrames; f += kBlockThreads / 4) {
    const int frame = lesser(first + f, end - 1);
    const int next = lesser(frame + kTileFrames, end - 1);
    const float* row = job.frames.row(frame);
#pragma unroll
    for (int step = 0; step < Steps; ++step) {
      float z[2];
      for (int i = 0; i < 2; ++i) {
        const int dim = step * 8 + 2 * q + i;
        const float2 axis = axisOf(job.model, dim);
        z[i] = (row[lesser(dim, job.model.dims - 1)] - axis.x) * axis.y;
      }
      const uint4 parts = detail::splitFour<kHalf>(z[0], z[1], z[0] * z[0], z[1] * z[1]);
      tile.features[0][f][8 * step + q] = parts.x;
      tile.features[0][f][8 * step + q + 4] = parts.y;
      tile.features[1][f][8 * step + q] = parts.z;
      tile.features[1][f][8 * step + q + 4] = parts.w;
      prefetch(job.frames.row(next) + lesser(step * 8 + 2 * q, job.model.dims - 1));
    }
    const size_t here = offsetOf(frame, job.densities.pitch) + firstState;
    const size_t ahead = offsetOf(next, job.densities.pitch) + firstState;
#pragma unroll 4
    for (int s = q; s < states; s += 4) {
      const float posterior = first + f < end ? job.posteriors[here + s] : 0;
      tile.offsets[s][f] = quickLog2(posterior) + kShareGainBits - job.densities.values[here + s];
      prefetch(job.posteriors + ahead + s);
      prefetch(job.densities.values + ahead + s);
    }
  }
}

// The terms and moment sums of a warp's 32 mixture components. A lane holds the rows of the four
// components from `first` on.
template <int Steps>
struct Components {
  SplitTile terms[2][Steps];
  float constants[4];
  int rows[4];                           // of Tile::offsets
  float sums[2][2 * Steps + 1][4] = {};  // the last are the sums of 1

  __device__ Components(const HalfPolynomials& model, int first, int firstState) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      constants[i] = constantOf(model, first + i);
      rows[i] = lesser((first + i) / model.mixtures, model.states - 1) - firstState;
    }
#pragma unroll
    for (int i = 0; i < 2 * Steps; ++i) {
      const int dim = i / 2 * 8 + laneIndex() % 4 * 2;
      const float4 a = termsOf(model, first + i % 2 * 2, dim);
      const float4 b = termsOf(model, first + i % 2 * 2 + 1, dim);
      terms[i % 2][i / 2] =
          tileOf(detail::splitPair<kHalf>(a.x, a.y), detail::splitPair<kHalf>(b.x, b.y),
                 detail::splitPair<kHalf>(a.z, a.w), detail::splitPair<kHalf>(b.z, b.w));
    }
  }

  // The responsibilities for 16 frames, as A operands.
  __device__ void respond(const Tile<Steps>& tile, int first, SplitTile (&shares)[2]) const {
    const int lane = laneIndex();
    SplitPair pairs[2][4];
#pragma unroll
    for (int n = 0; n < 2; ++n) {
      float values[2][4];
      for (int i = 0; i < 8; ++i) values[i / 4][i % 4] = constants[i / 2];
#pragma unroll
      for (int step = 0; step < Steps; ++step) {
        const uint4 features = detail::loadMatrices<false>(
            &tile.features[lane / 16][first + 8 * n + lane % 8][8 * step + lane / 8 % 2 * 4]);
        for (int m = 0; m < 2; ++m) detail::multiplyAdd<kHalf>(values[m], terms[m][step], features);
      }
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const float2 offset =
            *reinterpret_cast<const float2*>(&tile.offsets[rows[i]][first + 8 * n + lane % 4 * 2]);
        pairs[n][i] = detail::splitPair<kHalf>(
            quickExp2(fmaf(values[i / 2][i % 2 * 2], 1 / kTermGain, offset.x)),
            quickExp2(fmaf(values[i / 2][i % 2 * 2 + 1], 1 / kTermGain, offset.y)));
      }
    }
    shares[0] = tileOf(pairs[0][0], pairs[0][1], pairs[1][0], pairs[1][1]);
    shares[1] = tileOf(pairs[0][2], pairs[0][3], pairs[1][2], pairs[1][3]);
  }

  // Adds 32 frames.
  __device__ void add(const Tile<Steps>& tile, int first) {
    constexpr unsigned kOnes = 0x3c003c00;
    const int lane = laneIndex();
    SplitTile shares[2][2];
    respond(tile, first, shares[0]);
    respond(tile, first + 16, shares[1]);
#pragma unroll
    for (int n = 0; n <= 2 * Steps; ++n) {
      float part[2][4] = {};
#pragma unroll
      for (int k = 0; k < 2; ++k) {
        const uint4 features =
            n == 2 * Steps ? uint4{kOnes, kOnes, 0, 0}
                           : detail::loadMatrices<true>(
                                 &tile.features[lane / 16][first + 16 * k + lane % 16][4 * n]);
        for (int m = 0; m < 2; ++m) detail::multiplyAdd<kHalf>(part[m], shares[k][m], features);
      }
      for (int i = 0; i < 8; ++i) sums[i / 4][n][i % 4] += part[i / 4][i % 4];
    }
  }
};

// A block per slab of frames and 128 components. The responsibilities are recomputed, straight into
// the operands of the second product, because storing and loading them would take longer.
template <int Steps>
__global__ void __launch_bounds__(kBlockThreads, 2)
    momentsKernel(MomentsJob job, Slabs slabs, float* partials) {
  awaitPreviousKernel();
  extern __shared__ uint4 shared[];
  auto& tile = *reinterpret_cast<Tile<Steps>*>(shared);
  const HalfPolynomials& model = job.model;
  const int components = model.states * model.mixtures;
  const int blockFirst = static_cast<int>(blockIdx.x) * kBlockComponents;
  const int firstState = blockFirst / model.mixtures;
  const int lastState = (lesser(blockFirst + kBlockComponents, components) - 1) / model.mixtures;
  const int first = blockFirst + threadIndex() / 4 * 4;
  const auto slab = static_cast<int>(blockIdx.y);
  Components<Steps> mine(model, first, firstState);
  for (int frame = slabs.beginOf(slab); frame < slabs.endOf(slab); frame += kTileFrames) {
    fillTile(job, frame, slabs.endOf(slab), firstState, lastState - firstState + 1, tile);
    __syncthreads();
    if (blockFirst + warpIndex() * kWarpSize < components) {
#pragma unroll 1
      for (int part = 0; part < kTileFrames; part += 32) mine.add(tile, part);
    }
    __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    if (first + i / 2 >= components) continue;
    float* out = partials + (offsetOf(slab, components) + first + i / 2) * (1 + 2 * model.dims);
#pragma unroll
    for (int n = 0; n <= 2 * Steps; ++n) {
      const float sum = mine.sums[i / 4][n][i % 4] / (1 << kShareGainBits);
      const int dim = n / 2 * 8 + laneIndex() % 4 * 2 + i % 2;
      if (dim < model.dims) out[1 + n % 2 * model.dims + dim] = sum;
      if (n == 2 * Steps && dim == 8 * Steps) out[0] = sum;
    }
  }
}

template <typename Body>
void withSteps(const HalfPolynomials& model, Body body) {
  if (model.steps() == 2) return body(std::integral_constant<int, 2>{});
  if (model.steps() == 3) return body(std::integral_constant<int, 3>{});
  body(std::integral_constant<int, 5>{});
}

}  // namespace

bool hasHalfKernels() { return detail::hasSplitProducts(packKernel); }

void pack(const HalfPolynomials& model, cudaStream_t stream) {
  launch(packKernel, threadsFor(model.packedCount()), stream, model, model.packedCount());
}

void evaluate(const HalfPolynomials& model, const Observed& observed, const Densities& out,
              cudaStream_t stream) {
  const int blocks = divUp(observed.frames.rows, kBlockThreads / kWarpSize * kWarpFrames);
  withSteps(model, [&](auto steps) {
    launch(densitiesKernel<steps()>, {dim3(blocks), kBlockThreads}, stream, model, observed, out);
  });
}

void addMoments(const HalfPolynomials& model, View<const float> frames, const Shares& shares,
                Scratch scratch, double* totals, cudaStream_t stream) {
  constexpr int kLongestSlab = 1 << 14;
  const int components = model.states * model.mixtures;
  const int groups = divUp(components, kBlockComponents);
  const int unusedRows = greater(0, kBlockComponents - kBlockComponents / model.mixtures - 2);
  const MomentsJob job{model, frames, shares.densities, shares.posteriors};
  sumInSlabs<float>(frames.rows, greater(1, 2 * multiprocessors() / groups), kLongestSlab,
                    offsetOf(components, 1 + 2 * model.dims), scratch, totals, stream,
                    [&](const Slabs& slabs, float* partials) {
                      withSteps(model, [&](auto steps) {
                        using Shared = Tile<steps()>;
                        launch(momentsKernel<steps()>,
                               {dim3(groups, slabs.count), kBlockThreads,
                                sizeof(Shared) - unusedRows * sizeof(Shared::offsets[0])},
                               stream, job, slabs, partials);
                      });
                    });
}

}  // namespace annex::hmm::cuda
