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

// The terms of 32 frames in some tiles. A lane has two neighbouring slots of each.
template <int Tiles>
class Product {
 public:
  __device__ Product(const Job& job, int firstFrame, int firstTile)
      : model_(job.model),
        tileStride_(job.model.steps() * kWarpSize),
        factors_(job.model.factors + offsetOf(firstTile, tileStride_) + laneIndex()) {
#pragma unroll
    for (int f = 0; f < 4; ++f) rows_[f] = job.frames.row(lesser(firstFrame + 8 * f, job.frames.rows - 1));
#pragma unroll
    for (int tile = 0; tile < Tiles; ++tile) {
      const double* constants = model_.constants + (firstTile + tile) * 8 + laneIndex() % 4 * 2;
#pragma unroll
      for (int i = 0; i < 8; ++i) sums_[tile][i / 4][i % 4] = constants[i % 2];
    }
  }

  __device__ void addSquares() {
    float next[4];
    load(laneIndex() % 4, next);
    for (int column = laneIndex() % 4; column < tileStride_ / 8; column += 4) {
      const bool isMask = column >= model_.paddedDims();
      const double centre = model_.centres[dimOf(column)];
      Four z;
      Four squares;
#pragma unroll
      for (int f = 0; f < 4; ++f) {
        z[f] = isMask || isMissing(next[f]) ? (isMask && isMissing(next[f]) ? 1 : 0) : next[f] - centre;
        squares[f] = z[f] * z[f];
      }
      load(column + 4, next);
      step(z, squares);
    }
  }

  __device__ void addProducts() {
    for (int group = 0; group < model_.groups(); ++group) {
      Four own[2];
      float next[4];
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const int column = 8 * group + 4 * half + laneIndex() % 4;
        load(column, next);
        for (int f = 0; f < 4; ++f) own[half][f] = next[f] - model_.centres[dimOf(column)];
      }
      load(8 * group, next);
      for (int column = 8 * group; column < model_.dims; ++column) {
        Four products[2];
#pragma unroll
        for (int f = 0; f < 4; ++f) {
          const double z = next[f] - model_.centres[column];
          products[0][f] = z * own[0][f];
          products[1][f] = z * own[1][f];
        }
        load(column + 1, next);
        step(products[0], products[1]);
      }
      step(own[0], own[1]);
    }
  }

  __device__ double term(int tile, int frame, int slot) const {
    return sums_[tile][frame / 2][frame % 2 * 2 + slot];
  }

 private:
  // A column of padding repeats the last dimension. Its factors are 0.
  __device__ int dimOf(int column) const {
    return lesser(column - (column >= model_.paddedDims() ? model_.paddedDims() : 0), model_.dims - 1);
  }

  __device__ void load(int column, float (&x)[4]) const {
#pragma unroll
    for (int f = 0; f < 4; ++f) x[f] = __ldg(rows_[f] + dimOf(column));
  }

  __device__ void step(const Four& first, const Four& second) {
    double2 factors[Tiles];
#pragma unroll
    for (int tile = 0; tile < Tiles; ++tile) factors[tile] = __ldg(factors_ + tile * tileStride_);
    factors_ += kWarpSize;
#pragma unroll
    for (int i = 0; i < 2 * Tiles; ++i)
      detail::multiplyAdd(sums_[i / 2][i % 2], first[i % 2 * 2], first[i % 2 * 2 + 1], factors[i / 2].x);
#pragma unroll
    for (int i = 0; i < 2 * Tiles; ++i)
      detail::multiplyAdd(sums_[i / 2][i % 2], second[i % 2 * 2], second[i % 2 * 2 + 1], factors[i / 2].y);
  }

  const DoublePolynomials& model_;
  int tileStride_;
  const double2* factors_;
  const float* rows_[4];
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

  template <typename Term>
  __device__ void add(const Job& job, int firstFrame, int tile, Term term) {
    const bool ends = ++mixture == job.model.mixtures;
#pragma unroll
    for (int f = 0; f < 4; ++f) {
      const int frame = firstFrame + 8 * f;
      highest[f] = greater(highest[f], greater(term(f, 0), term(f, 1)));
      float2 pair{narrowedLog(term(f, 0) + shifts[f]), narrowedLog(term(f, 1) + shifts[f])};
      if (job.terms != nullptr && frame < job.frames.rows) {
        __stcs(reinterpret_cast<float2*>(job.terms + offsetOf(frame, 8 * job.model.tiles()) + 8 * tile + state % 8), pair);
      }
      if (job.model.mixtures > 1) {
        sums[2 * f].add(pair.x);
        sums[2 * f + 1].add(pair.y);
        if (!ends) continue;
        pair = {sums[2 * f].value(), sums[2 * f + 1].value()};
        sums[2 * f] = sums[2 * f + 1] = {};
      }
      if (frame < job.frames.rows && state < job.out.pitch)
        *reinterpret_cast<float2*>(job.out.values + offsetOf(frame, job.out.pitch) + state) = pair;
    }
    state += ends ? 8 : 0;
    mixture = ends ? 0 : mixture;
  }
};

// A warp takes 32 frames through all tiles, and once more if a frame needs an offset of its own.
// The peak that it writes is that of the terms, which a state's sum exceeds by at most its mixtures.
template <int Tiles, bool Full>
__global__ void __launch_bounds__(kBlockThreads, Tiles == 8 ? 2 : 3) densitiesKernel(const Job job) {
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
      if constexpr (Full) product.addProducts();
      if constexpr (!Full) product.addSquares();
#pragma unroll
      for (int i = 0; i < Tiles; ++i) {
        if (tile + i < job.model.tiles())
          collector.add(job, first, tile + i, [&](int f, int slot) { return product.term(i, f, slot); });
      }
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

template <bool Full>
auto kernelFor(int tiles) {
  return tiles == 8 ? densitiesKernel<8, Full> : tiles == 4 ? densitiesKernel<4, Full> : densitiesKernel<1, Full>;
}

}  // namespace

void evaluate(const DoublePolynomials& model, View<const float> frames, const Densities& out,
              float* terms, cudaStream_t stream) {
  const int blocks = divUp(frames.rows, kBlockThreads / kWarpSize * kWarpFrames);
  launch(model.isFull ? kernelFor<true>(model.tilesAtOnce()) : kernelFor<false>(model.tilesAtOnce()),
         {dim3(blocks), kBlockThreads}, stream, Job{model, frames, out, terms});
}

}  // namespace annex::hmm::cuda
