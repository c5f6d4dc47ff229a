// The moments as a product of the shares and the frames' monomials, in double.
#include <annex/detail/cuda/double_mma.cuh>

#include "cuda/common.cuh"
#include "cuda/emissions/kernels.hpp"

namespace annex::hmm::cuda {
namespace {

constexpr int kBlockThreads = 128;
constexpr int kWarpSlots = 32;
constexpr int kMostRows = 10;
constexpr int kTileFrames = 32;
// The frames whose shares a thread loads before it uses any.
constexpr int kBatch = 4;

struct Job {
  DoublePolynomials model;
  View<const float> frames;
  Shares shares;
  int parts;  // into which the rows of moments are divided
  int partsPerBlock;
  int runsPerBlock;  // of 32 slots
};

// The rows of moments that one warp sums. If the model is full they are of one group.
struct Part {
  int firstRow;
  int rows;
  int group;
};

// If there is no such part, `rows` is 0.
template <int Rows>
ANNEX_HD Part partOf(const DoublePolynomials& model, int index) {
  if (!model.isFull)
    return {index * Rows, detail::clamped(model.momentRows() - index * Rows, 0, Rows), 0};
  for (int group = 0; group < model.groups(); ++group) {
    const int rows = model.dims + 1 - 8 * group;
    const int parts = divUp(rows, Rows);
    const int first = rows * index / parts;
    if (index < parts)
      return {model.firstStepOf(group) + first, rows * (index + 1) / parts - first, group};
    index -= parts;
  }
  return {0, 0, 0};
}

// Where the values of a tile of frames are in shared memory, in doubles. The paddings spread
// neighbouring frames over the banks.
template <int Rows, bool Full>
struct Tile {
  // A part's columns come in eights. If Full, its group is first, and then one column for each row.
  static constexpr int kOctets = Full ? 1 + divUp(Rows, 8) : Rows / 2;
  static constexpr int kColumnPitch = 8 * kOctets + 4;

  ANNEX_HD static int sharePitch(const Job& job) { return kWarpSlots * job.runsPerBlock + 4; }
  ANNEX_HD static int columnsAt(const Job& job, int part) {
    return kTileFrames * (sharePitch(job) + part * kColumnPitch);
  }
};

__device__ float2 pairAt(const float* values, bool exists) {
  return exists ? *reinterpret_cast<const float2*>(values) : float2{};
}

// A thread takes four neighbouring slots. The first two of each four come first in their run, which
// is how the warp reads them.
__device__ void stageShares(const Job& job, int firstSlot, int first, int end, double* tile,
                            int tilePitch) {
  const int quads = 8 * job.runsPerBlock;
  const int quad = threadIndex() % quads;
  const int stride = 4 * job.partsPerBlock;
  const int slot = firstSlot + 4 * quad;
  const int state = slot / 8 / job.model.mixtures * 8 + slot % 8;
  const int pitch = job.shares.densities.pitch;
  const int termPitch = 8 * job.model.tiles();
  const int states = slot < termPitch ? pitch - state : 0;
  const float* posteriors = job.shares.posteriors + offsetOf(first, pitch) + state;
  const float* densities = job.shares.densities.values + offsetOf(first, pitch) + state;
  const float* terms = job.shares.terms + offsetOf(first, termPitch) + slot;
  const bool isMixed = job.shares.terms != nullptr;
  tile += quad / 8 * kWarpSlots + quad % 8 * 2;
  for (int batch = threadIndex() / quads; batch < kTileFrames; batch += kBatch * stride) {
    float2 values[kBatch][2][3];
#pragma unroll
    for (int i = 0; i < 2 * kBatch; ++i) {
      const int f = batch + i / 2 * stride;
      const bool exists = f < lesser(end - first, kTileFrames) && i % 2 * 2 < states;
      values[i / 2][i % 2][0] = pairAt(posteriors + f * pitch + i % 2 * 2, exists);
      values[i / 2][i % 2][1] = pairAt(densities + f * pitch + i % 2 * 2, exists && isMixed);
      values[i / 2][i % 2][2] =
          pairAt(terms + offsetOf(f, termPitch) + i % 2 * 2, exists && isMixed);
    }
#pragma unroll
    for (int i = 0; i < 2 * kBatch; ++i) {
      const int f = batch + i / 2 * stride;
      const auto& [posterior, density, term] = values[i / 2][i % 2];
      // The minimum turns the NaN of a state that does not exist into 0.
      const double2 pair{posterior.x * quickExp2(fminf(term.x - density.x, 0)),
                         posterior.y * quickExp2(fminf(term.y - density.y, 0))};
      if (f < kTileFrames) *reinterpret_cast<double2*>(tile + f * tilePitch + i % 2 * 16) = pair;
    }
  }
  // One request per frame and 32 slots, for the next tile.
  for (int f = kTileFrames + quad % 8 * stride + threadIndex() / quads;
       f < lesser(end - first, 2 * kTileFrames) && states > 0; f += 8 * stride) {
    prefetch(posteriors + f * pitch);
    if (isMixed) prefetch(densities + f * pitch);
    if (isMixed) prefetch(terms + offsetOf(f, termPitch));
  }
}

// The warps of one part stage its z together. `rank` is a thread's place among them.
template <int Rows, bool Full>
__device__ void stageColumns(const Job& job, const Part& part, int rank, int first, int end,
                             double* tile) {
  constexpr int kOctets = Tile<Rows, Full>::kOctets;
  const DoublePolynomials& model = job.model;
  const int firstColumn =
      rank % 8 + (Full ? 8 * part.group + part.firstRow - model.firstStepOf(part.group) - 8
                       : 4 * part.firstRow);
  int dims[kOctets];
  double centres[kOctets];
  bool isSpecial[kOctets];  // the column of ones, or a mask
#pragma unroll
  for (int i = 0; i < kOctets; ++i) {
    const int column = Full && i == 0 ? 8 * part.group + rank % 8 : firstColumn + 8 * i;
    isSpecial[i] = column >= (Full ? model.dims : model.paddedDims());
    dims[i] = lesser(column - (!Full && isSpecial[i] ? model.paddedDims() : 0), model.dims - 1);
    centres[i] = model.centres[dims[i]];
  }
  const int stride = 4 * job.runsPerBlock;
  constexpr int kFrames = kOctets > 3 ? 4 : 8;
  for (int batch = rank / 8; batch < kTileFrames; batch += kFrames * stride) {
    float x[kFrames][kOctets];
#pragma unroll
    for (int f = 0; f < kFrames; ++f) {
      const float* row = job.frames.row(lesser(first + batch + f * stride, end - 1));
#pragma unroll
      for (int i = 0; i < kOctets; ++i) x[f][i] = __ldg(row + dims[i]);
    }
#pragma unroll
    for (int i = 0; i < kFrames * kOctets; ++i) {
      const int f = batch + i / kOctets * stride;
      // With full covariances a frame with a gap has no share, so any finite value will do.
      const float value =
          Full ? fmaxf(x[i / kOctets][i % kOctets], -FLT_MAX) : x[i / kOctets][i % kOctets];
      const bool isGap = !Full && isMissing(value);
      const double z = isSpecial[i % kOctets] ? (Full || isGap ? 1 : 0)
                       : isGap                ? 0
                                              : value - centres[i % kOctets];
      if (f < kTileFrames)
        tile[f * Tile<Rows, Full>::kColumnPitch + 8 * (i % kOctets) + rank % 8] = z;
    }
  }
  if (rank >= kTileFrames || first + kTileFrames + rank >= end) return;
  prefetch(job.frames.row(first + kTileFrames + rank) + dims[0]);
  prefetch(job.frames.row(first + kTileFrames + rank) + dims[kOctets - 1]);
}

// A warp's sums. A lane's four slots are the rows g and g + 8 of two products.
template <int Rows, bool Full>
struct Sums {
  double moments[Rows][2][4] = {};
  double counts[4] = {};

  // Adds four frames. The pointers are to this lane's.
  __device__ void add(const double* shareRow, const double* columns, int rows) {
    const int g = laneIndex() / 4;
    const double2 shares[] = {reinterpret_cast<const double2*>(shareRow)[g],
                              reinterpret_cast<const double2*>(shareRow)[8 + g]};
    double monomials[Rows];
#pragma unroll
    for (int row = 0; row < Rows; ++row) {
      const double z = columns[Full ? 8 + row : row / 2 * 8 + g];
      monomials[row] = Full ? z * columns[g] : row % 2 == 0 ? z : z * z;
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) counts[i] += i % 2 == 0 ? shares[i / 2].x : shares[i / 2].y;
#pragma unroll
    for (int i = 0; i < 2 * Rows; ++i) {
      if (i / 4 * 2 >= rows) break;
      detail::multiplyAdd(moments[i / 2][i % 2], shares[i % 2].x, shares[i % 2].y,
                          monomials[i / 2]);
    }
  }

  __device__ void store(const DoublePolynomials& model, const Part& part, double* totals) const {
    const int q = laneIndex() % 4;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      auto* out = reinterpret_cast<double2*>(
          totals + offsetOf(laneIndex() / 4 * 4 + i, model.totalsPerSlot()));
#pragma unroll
      for (int row = 0; row < Rows; ++row) {
        const double (&sum)[4] = moments[row][i / 2];
        if (row < part.rows)
          out[4 * (part.firstRow + row) + q] = {sum[i % 2 * 2], sum[i % 2 * 2 + 1]};
      }
      const double count = detail::warpSum<4>(counts[i]);
      if (part.firstRow == 0 && q == 0) out[4 * model.momentRows()] = {count, 0};
    }
  }
};

// A warp per slab, run of 32 slots and part. blockIdx.y is the slab. While one block stages a tile,
// another on its multiprocessor multiplies.
template <int Rows, bool Full>
__global__ void __launch_bounds__(kBlockThreads, Rows > 2 ? 2 : 4)
    momentsKernel(const Job job, Slabs slabs, double* partials) {
  awaitPreviousKernel();
  using Places = Tile<Rows, Full>;
  extern __shared__ double2 memory[];
  auto* tile = reinterpret_cast<double*>(memory);
  const int across = divUp(job.parts, job.partsPerBlock);
  const int firstSlot = static_cast<int>(blockIdx.x) / across * job.runsPerBlock * kWarpSlots;
  const int run = warpIndex() % job.runsPerBlock;
  const int ownPart = warpIndex() / job.runsPerBlock;
  const Part part =
      partOf<Rows>(job.model, static_cast<int>(blockIdx.x) % across * job.partsPerBlock + ownPart);
  const int slot = firstSlot + run * kWarpSlots;
  const bool works = part.rows > 0 && slot < job.model.slots();
  double* columns = tile + Places::columnsAt(job, ownPart);
  const auto slab = static_cast<int>(blockIdx.y);
  const int end = slabs.endOf(slab);
  Sums<Rows, Full> sums;
  for (int first = slabs.beginOf(slab); first < end; first += kTileFrames) {
    stageShares(job, firstSlot, first, end, tile, Places::sharePitch(job));
    if (part.rows > 0)
      stageColumns<Rows, Full>(job, part, run * kWarpSize + laneIndex(), first, end, columns);
    __syncthreads();
#pragma unroll 2
    for (int f = laneIndex() % 4; works && f < kTileFrames; f += 4)
      sums.add(tile + f * Places::sharePitch(job) + run * kWarpSlots,
               columns + f * Places::kColumnPitch, part.rows);
    __syncthreads();
  }
  if (works)
    sums.store(job.model, part,
               partials + (offsetOf(slab, job.model.slots()) + slot) * job.model.totalsPerSlot());
}

template <int Rows, bool Full>
void addParts(Job job, Scratch scratch, double* totals, cudaStream_t stream) {
  constexpr int kWarps = kBlockThreads / kWarpSize;
  while (partOf<Rows>(job.model, job.parts).rows > 0) ++job.parts;
  const int runs = job.model.slots() / kWarpSlots;
  // A square of warps has the least to stage.
  job.runsPerBlock = lesser(runs, job.parts % 2 == 0 ? kWarps / 2 : kWarps);
  job.partsPerBlock = lesser(job.parts, kWarps / job.runsPerBlock);
  const int blocks = divUp(runs, job.runsPerBlock) * divUp(job.parts, job.partsPerBlock);
  const int warps = job.runsPerBlock * job.partsPerBlock;
  const size_t bytes = sizeof(double) * Tile<Rows, Full>::columnsAt(job, job.partsPerBlock);
  sumInSlabs<double>(job.frames.rows, greater(16 / warps * multiprocessors() / blocks, 1),
                     kAnyLength, offsetOf(job.model.slots(), job.model.totalsPerSlot()), scratch,
                     totals, stream, [&](const Slabs& slabs, double* partials) {
                       launch(momentsKernel<Rows, Full>,
                              {dim3(blocks, slabs.count), dim3(warps * kWarpSize), bytes}, stream,
                              job, slabs, partials);
                     });
}

}  // namespace

void addMoments(const DoublePolynomials& model, View<const float> frames, const Shares& shares,
                Scratch scratch, double* totals, cudaStream_t stream) {
  const auto add = model.isFull              ? addParts<kMostRows, true>
                   : model.momentRows() == 2 ? addParts<2, false>
                                             : addParts<kMostRows, false>;
  add({model, frames, shares, 1, 0, 0}, scratch, totals, stream);
}

}  // namespace annex::hmm::cuda
