// The moments as a product of the shares and the frames' monomials, in double.
#include <annex/detail/cuda/double_mma.cuh>

#include "cuda/common.cuh"
#include "cuda/emissions/kernels.hpp"

namespace annex::hmm::cuda {
namespace {

constexpr int kBlockThreads = 128;
constexpr int kWarpSlots = 32;
constexpr int kMostRows = 10;

struct Job {
  DoublePolynomials model;
  View<const float> frames;
  Shares shares;
  int parts;  // into which the rows of moments are divided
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

// What a lane reads of one frame: the shares of four neighbouring slots, and the values for its
// column of each row. They are read a step ahead of their use.
template <int Rows, bool Full>
struct Reader {
  static constexpr int kValues = Full ? Rows + 1 : Rows / 2;

  const Job& job;
  int slot;
  int state;
  int firstColumn;
  int ownDim;
  float2 posteriors[2];
  float2 densities[2];
  float4 terms;
  float x[kValues];

  __device__ Reader(const Job& work, const Part& part, int firstSlot)
      : job(work),
        slot(firstSlot + laneIndex() / 4 * 4),
        state(slot / 8 / job.model.mixtures * 8 + slot % 8),
        firstColumn(Full ? 8 * part.group + part.firstRow - job.model.firstStepOf(part.group)
                         : 4 * part.firstRow + laneIndex() / 4),
        ownDim(lesser(8 * part.group + laneIndex() / 4, job.model.dims - 1)) {}

  __device__ int columnOf(int i) const { return firstColumn + (Full ? i : 8 * i); }
  __device__ bool isMask(int i) const { return !Full && columnOf(i) >= job.model.paddedDims(); }
  __device__ int dimOf(int i) const {
    if (Full && i == Rows) return ownDim;
    return lesser(columnOf(i) - (isMask(i) ? job.model.paddedDims() : 0), job.model.dims - 1);
  }

  // A frame from `end` on has no shares.
  __device__ void read(int wanted, int end) {
    constexpr int kAhead = 16;
    const Shares& shares = job.shares;
    const int frame = lesser(wanted, end - 1);
    const int ahead = lesser(wanted + kAhead, end - 1);
    const int pitch = shares.densities.pitch;
    const bool isMixed = shares.terms != nullptr;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const bool exists = wanted < end && state + 2 * half < pitch && slot < 8 * job.model.tiles();
      const size_t place = offsetOf(frame, pitch) + state + 2 * half;
      posteriors[half] = exists ? *reinterpret_cast<const float2*>(shares.posteriors + place) : float2{};
      densities[half] = exists && isMixed ? *reinterpret_cast<const float2*>(shares.densities.values + place) : float2{};
    }
    terms = isMixed && slot < 8 * job.model.tiles()
                ? *reinterpret_cast<const float4*>(shares.terms + offsetOf(frame, 8 * job.model.tiles()) + slot)
                : float4{};
#pragma unroll
    for (int i = 0; i < kValues; ++i) x[i] = __ldg(job.frames.row(frame) + dimOf(i));
    const size_t place = offsetOf(ahead, pitch) + lesser(state, pitch - 1);
    prefetch(shares.posteriors + place);
    prefetch(job.frames.row(ahead) + lesser(dimOf(0) + (Full ? laneIndex() / 4 * 2 : laneIndex() / 4 * 5), job.model.dims - 1));
    if (!isMixed) return;
    prefetch(shares.densities.values + place);
    prefetch(shares.terms + offsetOf(ahead, 8 * job.model.tiles()) + slot);
  }

  __device__ double share(int i) const {
    const float posterior = i % 2 == 0 ? posteriors[i / 2].x : posteriors[i / 2].y;
    if (job.shares.terms == nullptr) return posterior;
    const float density = i % 2 == 0 ? densities[i / 2].x : densities[i / 2].y;
    const float term = i == 0 ? terms.x : i == 1 ? terms.y : i == 2 ? terms.z : terms.w;
    return posterior > 0 ? posterior * quickExp2(term - density) : 0;
  }

  __device__ double z(int i) const {
    if (Full) return i < Rows && columnOf(i) >= job.model.dims ? 1 : x[i] - job.model.centres[dimOf(i)];
    if (isMask(i) || isMissing(x[i])) return isMask(i) && isMissing(x[i]) ? 1 : 0;
    return x[i] - job.model.centres[dimOf(i)];
  }
};

// A warp per slab, 32 slots and part. A lane's slots are the rows g and g + 8 of two products.
template <int Rows, bool Full>
__global__ void __launch_bounds__(kBlockThreads, 2)
    momentsKernel(const Job job, Slabs slabs, double* partials) {
  awaitPreviousKernel();
  const auto warp = static_cast<int>(globalIndex() / kWarpSize);
  const int slotRuns = job.model.slots() / kWarpSlots;
  const int slab = warp / job.parts / slotRuns;
  if (slab >= slabs.count) return;
  const Part part = partOf<Rows>(job.model, warp % job.parts);
  Reader<Rows, Full> reader(job, part, warp / job.parts % slotRuns * kWarpSlots);
  const int q = laneIndex() % 4;
  const int end = slabs.endOf(slab);
  double sums[Rows][2][4] = {};
  double counts[4] = {};
  reader.read(slabs.beginOf(slab) + q, end);
  for (int frame = slabs.beginOf(slab); frame < end; frame += 4) {
    double shares[4];
    double monomials[Rows];
#pragma unroll
    for (int i = 0; i < 4; ++i) counts[i] += shares[i] = reader.share(i);
#pragma unroll
    for (int row = 0; row < Rows; ++row) {
      if constexpr (Full) {
        monomials[row] = reader.z(row) * reader.z(Rows);
      } else {
        monomials[row] = row % 2 == 0 ? reader.z(row / 2) : reader.z(row / 2) * reader.z(row / 2);
      }
    }
    reader.read(frame + 4 + q, end);
#pragma unroll
    for (int i = 0; i < 2 * Rows; ++i) {
      if (i / 2 < part.rows)
        detail::multiplyAdd(sums[i / 2][i % 2], shares[i % 2 * 2], shares[i % 2 * 2 + 1], monomials[i / 2]);
    }
  }
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    auto* out = reinterpret_cast<double2*>(
        partials + (offsetOf(slab, job.model.slots()) + reader.slot + i) * job.model.totalsPerSlot());
#pragma unroll
    for (int row = 0; row < Rows; ++row) {
      const double(&sum)[4] = sums[row][i / 2];
      if (row < part.rows) out[4 * (part.firstRow + row) + q] = {sum[i % 2 * 2], sum[i % 2 * 2 + 1]};
    }
    const double count = detail::warpSum<4>(counts[i]);
    if (part.firstRow == 0 && q == 0) out[4 * job.model.momentRows()] = {count, 0};
  }
}

template <int Rows, bool Full>
void addParts(Job job, Scratch scratch, double* totals, cudaStream_t stream) {
  while (partOf<Rows>(job.model, job.parts).rows > 0) ++job.parts;
  const int warps = job.parts * (job.model.slots() / kWarpSlots);
  sumInSlabs<double>(job.frames.rows, greater(16 * multiprocessors() / warps, 1), kAnyLength,
                     offsetOf(job.model.slots(), job.model.totalsPerSlot()), scratch, totals, stream,
                     [&](const Slabs& slabs, double* partials) {
                       const int blocks = divUp(slabs.count * warps, kBlockThreads / kWarpSize);
                       launch(momentsKernel<Rows, Full>, {dim3(blocks), kBlockThreads}, stream, job,
                              slabs, partials);
                     });
}

}  // namespace

void addMoments(const DoublePolynomials& model, View<const float> frames, const Shares& shares,
                Scratch scratch, double* totals, cudaStream_t stream) {
  const auto add = model.isFull               ? addParts<kMostRows, true>
                   : model.momentRows() == 2 ? addParts<2, false>
                                             : addParts<kMostRows, false>;
  add({model, frames, shares, 0}, scratch, totals, stream);
}

}  // namespace annex::hmm::cuda
