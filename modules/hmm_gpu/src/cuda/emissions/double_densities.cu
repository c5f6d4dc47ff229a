// Log-densities as a product of the frames' monomials and the components' factors, in double.
#include <annex/detail/cuda/double_mma.cuh>

#include "cuda/common.cuh"
#include "cuda/emissions/kernels.hpp"

namespace annex::hmm::cuda {
namespace {

constexpr int kWarpFrames = 32;
constexpr int kBlockThreads = 128;

struct Job {
  DoublePolynomials model;
  View<const float> frames;
  Densities out;
  float* terms;
};

// A value for each of a lane's frames, which are eight apart.
using Four = double[4];

enum class Form { Squares, SquaresAndMasks, Products };

// The terms of 32 frames in some tiles. A lane has two neighbouring slots of each. Every load is
// made half a step or more before its use.
template <int Tiles>
class Product {
 public:
  __device__ Product(const Job& job, int firstFrame, int firstTile)
      : model_(job.model),
        factors_(job.model.factors + offsetOf(firstTile, job.model.steps() * 2 * kWarpSize) +
                 laneIndex()) {
#pragma unroll
    for (int f = 0; f < 4; ++f)
      rows_[f] = job.frames.row(lesser(firstFrame + 8 * f, job.frames.rows - 1));
#pragma unroll
    for (int tile = 0; tile < Tiles; ++tile) {
      const double* constants = model_.constants + (firstTile + tile) * 8 + laneIndex() % 4 * 2;
#pragma unroll
      for (int i = 0; i < 8; ++i) sums_[tile][i / 4][i % 4] = constants[i % 2];
    }
    loadFactors(next_);
  }

  template <bool HasMasks>
  __device__ void addSquares() {
    const int firstMask = HasMasks ? model_.paddedDims() : INT_MAX;
    const int end = 4 * model_.steps();
    Column next = load(laneIndex() % 4);
#pragma unroll 1
    for (int column = laneIndex() % 4; column < end; column += 4) {
      Four z;
      Four squares;
#pragma unroll
      for (int f = 0; f < 4; ++f) {
        const bool isGap = HasMasks && isMissing(next.x[f]);
        z[f] = HasMasks && column >= firstMask ? (isGap ? 1 : 0) : isGap ? 0 : next.z(f);
        squares[f] = z[f] * z[f];
      }
      next = load(column + 4 - (HasMasks && column + 4 >= firstMask ? firstMask : 0));
      step(z, squares);
    }
  }

  __device__ void addProducts() {
    for (int group = 0; group < model_.groups(); ++group) {
      const Column halves[] = {load(8 * group + laneIndex() % 4),
                               load(8 * group + 4 + laneIndex() % 4)};
      Column next = load(8 * group);
      Four own[2];
#pragma unroll
      for (int i = 0; i < 8; ++i) own[i / 4][i % 4] = halves[i / 4].z(i % 4);
#pragma unroll 1
      for (int column = 8 * group; column < model_.dims; ++column) {
        Four products[2];
#pragma unroll
        for (int i = 0; i < 8; ++i) products[i / 4][i % 4] = next.z(i % 4) * own[i / 4][i % 4];
        next = load(column + 1);
        step(products[0], products[1]);
      }
      step(own[0], own[1]);
    }
  }

  __device__ double term(int tile, int frame, int slot) const {
    return sums_[tile][frame / 2][frame % 2 * 2 + slot];
  }

 private:
  struct Column {
    float x[4];
    double centre;

    __device__ double z(int frame) const { return x[frame] - centre; }
  };

  // A column of padding repeats the last dimension. Its factors are 0.
  __device__ Column load(int column) const {
    const int dim = lesser(column, model_.dims - 1);
    return {{__ldg(rows_[0] + dim), __ldg(rows_[1] + dim), __ldg(rows_[2] + dim),
             __ldg(rows_[3] + dim)},
            __ldg(model_.centres + dim)};
  }

  __device__ void loadFactors(double (&factors)[Tiles]) {
#pragma unroll
    for (int tile = 0; tile < Tiles; ++tile) factors[tile] = __ldg(factors_ + tile * kWarpSize);
    factors_ += Tiles * kWarpSize;
  }

  __device__ void multiply(const Four& monomials, const double (&factors)[Tiles]) {
#pragma unroll
    for (int i = 0; i < 2 * Tiles; ++i)
      detail::multiplyAdd(sums_[i / 2][i % 2], monomials[i % 2 * 2], monomials[i % 2 * 2 + 1],
                          factors[i / 2]);
  }

  __device__ void step(const Four& first, const Four& second) {
    constexpr int kStep = 2 * Tiles * kWarpSize;
    prefetch(factors_ + (DoublePolynomials::kSpareSteps - 2) * kStep +
             laneIndex() * (2 * Tiles - 1));
    double later[Tiles];
    loadFactors(later);
    multiply(first, next_);
    loadFactors(next_);
    multiply(second, later);
  }

  const DoublePolynomials& model_;
  const double* factors_;
  const float* rows_[4];
  double next_[Tiles];
  double sums_[Tiles][2][4];
};

// Turns the terms of a lane's four frames into log-densities, tile by tile.
struct Collector {
  Four shifts;
  Four highest;  // of the terms, without the shift
  RunningLogSum sums[8];
  int state;
  int mixture;

  __device__ void start() {
    for (double& value : highest) value = kNever;
    state = laneIndex() % 4 * 2;
    mixture = 0;
  }

  template <int Tiles>
  __device__ void add(const Job& job, int firstFrame, int firstTile,
                      const Product<Tiles>& product) {
    const int tiles = job.model.tiles();
    const int frames = job.frames.rows - firstFrame;
    const int kept = job.terms != nullptr ? frames : 0;
    float2* terms = reinterpret_cast<float2*>(job.terms) +
                    (offsetOf(firstFrame, tiles) + firstTile) * 4 + laneIndex() % 4;
#pragma unroll
    for (int tile = 0; tile < Tiles; ++tile) {
      if (firstTile + tile == tiles) break;
#pragma unroll
      for (int f = 0; f < 4; ++f) {
        const double first = product.term(tile, f, 0);
        const double second = product.term(tile, f, 1);
        highest[f] = greater(highest[f], greater(first, second));
        const float2 pair{narrowedLog(first + shifts[f]), narrowedLog(second + shifts[f])};
        sums[2 * f].add(pair.x);
        sums[2 * f + 1].add(pair.y);
        if (8 * f < kept) terms[offsetOf(32 * f, tiles) + 4 * tile] = pair;
      }
      if (++mixture == job.model.mixtures) finishStates(job.out, firstFrame, frames);
    }
  }

  __device__ void finishStates(const Densities& out, int firstFrame, int frames) {
#pragma unroll
    for (int f = 0; f < 4; ++f) {
      if (8 * f < frames && state < out.pitch) {
        *reinterpret_cast<float2*>(out.values + offsetOf(firstFrame + 8 * f, out.pitch) + state) = {
            sums[2 * f].value(), sums[2 * f + 1].value()};
      }
      sums[2 * f] = sums[2 * f + 1] = {};
    }
    state += 8;
    mixture = 0;
  }
};

// A warp takes 32 frames through all tiles, and once more if a frame needs an offset of its own.
// The peak that it writes is that of the terms, which a state's sum exceeds by at most its
// mixtures.
template <int Tiles, Form Kind>
__global__ void __launch_bounds__(kBlockThreads, Tiles == 8 ? 2 : 3)
    densitiesKernel(const Job job) {
  awaitPreviousKernel();
  const int first = static_cast<int>(globalIndex() / kWarpSize) * kWarpFrames + laneIndex() / 4;
  if (first / kWarpFrames * kWarpFrames >= job.frames.rows) return;
  const auto frameOf = [&](int f) { return lesser(first + 8 * f, job.frames.rows - 1); };
  Collector collector;
  for (int f = 0; f < 4; ++f) collector.shifts[f] = job.out.offsets[frameOf(f)];
#pragma unroll 1
  for (int attempt = 0; attempt < 2; ++attempt) {
    collector.start();
    for (int tile = 0; tile < job.model.tiles(); tile += Tiles) {
      Product<Tiles> product(job, first, tile);
      if constexpr (Kind == Form::Products) {
        product.addProducts();
      } else {
        product.template addSquares<Kind == Form::SquaresAndMasks>();
      }
      collector.add(job, first, tile, product);
    }
    bool isFar = false;
#pragma unroll
    for (int f = 0; f < 4; ++f) {
      const double highest = collector.highest[f] = detail::warpMax<4>(collector.highest[f]);
      if (!(fabs(highest + collector.shifts[f]) > kFarthestPeak)) continue;
      collector.shifts[f] = -highest;
      isFar = true;
    }
    if (!__any_sync(kAllLanes, isFar)) break;
  }
  __syncwarp();
#pragma unroll
  for (int f = 0; f < 4; ++f) {
    if (first + 8 * f >= job.frames.rows) continue;
    float* row = job.out.values + offsetOf(frameOf(f), job.out.pitch);
    for (int state = collector.state; state < job.out.pitch; state += 8)
      *reinterpret_cast<float2*>(row + state) = {-INFINITY, -INFINITY};
    if (laneIndex() % 4 > 0) continue;
    job.out.peaks[frameOf(f)] = static_cast<float>(collector.highest[f] + collector.shifts[f]);
    job.out.offsets[frameOf(f)] -= collector.shifts[f];
  }
}

template <Form Kind>
auto kernelFor(int tiles) {
  if constexpr (Kind != Form::Products) {
    if (tiles == 8) return densitiesKernel<8, Kind>;
  }
  return tiles == 4 ? densitiesKernel<4, Kind> : densitiesKernel<1, Kind>;
}

}  // namespace

void evaluate(const DoublePolynomials& model, View<const float> frames, const Densities& out,
              float* terms, cudaStream_t stream) {
  const int blocks = divUp(frames.rows, kBlockThreads / kWarpSize * kWarpFrames);
  const int tiles = model.tilesAtOnce();
  launch(model.isFull     ? kernelFor<Form::Products>(tiles)
         : model.hasMasks ? kernelFor<Form::SquaresAndMasks>(tiles)
                          : kernelFor<Form::Squares>(tiles),
         {dim3(blocks), kBlockThreads}, stream, Job{model, frames, out, terms});
}

}  // namespace annex::hmm::cuda
