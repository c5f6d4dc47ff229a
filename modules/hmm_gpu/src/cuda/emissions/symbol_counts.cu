// The expected counts of symbols. A thread owns its sums, so the result does not depend on timing.
#include "cuda/common.cuh"
#include "cuda/emissions/kernels.hpp"

namespace annex::hmm::cuda {
namespace {

struct SymbolsJob {
  int states;
  int pitch;
  const int* symbols;
  int symbolCount;
  const float* posteriors;
};

constexpr int kSymbolThreads = 128;
constexpr int kMostSharedSymbols = 96;
constexpr int kBatch = 16;

// Consecutive frames' symbols, and one state's share of each frame.
struct Batch {
  int symbols[kBatch];
  float shares[kBatch];
};

// A thread per slab and state, with a count per symbol in shared memory if they fit.
template <bool InShared>
__global__ void __launch_bounds__(kSymbolThreads)
    symbolsKernel(SymbolsJob job, Slabs slabs, float* partials) {
  awaitPreviousKernel();
  extern __shared__ float shared[];
  if (globalIndex() >= offsetOf(slabs.count, job.states)) return;
  const auto slab = static_cast<int>(globalIndex() / job.states);
  const auto state = static_cast<int>(globalIndex() % job.states);
  float* out = partials + offsetOf(slab, job.symbolCount) * job.states + state;
  const auto count = [&](int symbol) -> float& {
    return InShared ? shared[symbol * kSymbolThreads + threadIndex()]
                    : out[offsetOf(symbol, job.states)];
  };
  for (int symbol = 0; symbol < job.symbolCount; ++symbol) count(symbol) = 0;
  const int end = slabs.endOf(slab);
  const auto batchAt = [&](int first) {
    Batch batch;
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const int frame = lesser(first + i, end - 1);
      batch.symbols[i] = job.symbols[frame];
      batch.shares[i] = job.posteriors[offsetOf(frame, job.pitch) + state];
    }
    return batch;
  };
  // Each addition waits for the one before it, so the next batch is loaded meanwhile.
  Batch next = batchAt(slabs.beginOf(slab));
  for (int first = slabs.beginOf(slab); first < end; first += kBatch) {
    const Batch batch = next;
    next = batchAt(first + kBatch);
#pragma unroll
    for (int i = 0; i < kBatch; ++i)
      count(batch.symbols[i]) += first + i < end ? batch.shares[i] : 0;
  }
  for (int symbol = 0; InShared && symbol < job.symbolCount; ++symbol)
    out[offsetOf(symbol, job.states)] = count(symbol);
}

}  // namespace

void addSymbols(int states, int tableRows, int frames, const Shares& shares, Scratch scratch,
                double* totals, cudaStream_t stream) {
  const SymbolsJob job{states, shares.densities.pitch, shares.densities.symbols, tableRows,
                       shares.posteriors};
  const bool inShared = tableRows <= kMostSharedSymbols;
  // A slab must be long enough to be worth clearing its counts, and short enough that sums in float
  // stay accurate.
  const int wanted = lesser(slabsFor(states), divUp(frames, tableRows));
  sumInSlabs<float>(frames, wanted, greater(4096, tableRows), offsetOf(tableRows, states), scratch,
                    totals, stream, [&](const Slabs& slabs, float* partials) {
                      launch(inShared ? symbolsKernel<true> : symbolsKernel<false>,
                             {dim3(divUp(slabs.count * states, kSymbolThreads)), kSymbolThreads,
                              inShared ? sizeof(float) * kSymbolThreads * tableRows : 0},
                             stream, job, slabs, partials);
                    });
}

}  // namespace annex::hmm::cuda
