// The transfer matrices of a chain of up to eight states, in float. They are most of the exact
// pass's work on a long sequence. A thread computes one row in registers, which beats the sweep in
// double if there are many segments, or if doubles are slow.
//
// Each logarithm is the sum of two floats, which has 48 bits. The transitions' are single floats.
#include "cuda/chain/sweep.cuh"

namespace annex::hmm::cuda {
namespace {

constexpr int kBlockThreads = 64;

struct FloatPair {
  float high;
  float low;
};

// Knuth's sum without rounding error. -inf has the low part 0.
__device__ __forceinline__ FloatPair exactSum(float a, float b) {
  const float high = a + b;
  const float ofB = high - a;
  return {high, high > -INFINITY ? (a - (high - ofB)) + (b - ofB) : 0};
}

// As combine(), of from[i] + weights[i], plus `density`.
template <bool Best, int States>
__device__ __forceinline__ FloatPair advanced(const FloatPair (&from)[States], const float* weights,
                                              float density) {
  float rough = -FLT_MAX;
#pragma unroll
  for (int i = 0; i < States; ++i) rough = fmaxf(rough, from[i].high + weights[i]);
  float terms[States];
  float peak = -FLT_MAX;
#pragma unroll
  for (int i = 0; i < States; ++i)
    peak = fmaxf(peak, terms[i] = ((from[i].high - rough) + weights[i]) + from[i].low);
  if constexpr (!Best) {
    float sum = 0;
#pragma unroll
    for (int i = 0; i < States; ++i) sum += quickExp2(terms[i] - peak);
    peak += quickLog2(sum);
  }
  const FloatPair coarse = exactSum(rough, density);
  return exactSum(coarse.high, coarse.low + peak);
}

// A thread per segment and start state. blockIdx.z is the member.
template <bool Best, int States>
__global__ void __launch_bounds__(kBlockThreads) transfersKernel(const SweepJob all) {
  awaitPreviousKernel();
  constexpr int kAhead = 8;
  __shared__ alignas(16) float weights[States][States];  // [to][from]
  const SweepJob job = all.ofMember();
  const int states = job.chain.states;
  for (int i = threadIndex(); i < States * States; i += kBlockThreads) {
    const int from = i % States;
    const int to = i / States;
    const double* row =
        job.chain.transitions + offsetOf(static_cast<int>(blockIdx.z) * states + from, states);
    weights[to][from] =
        from < states && to < states ? static_cast<float>(log2(row[to])) : -INFINITY;
  }
  __syncthreads();
  const auto index = static_cast<int>(globalIndex());
  const Piece piece = SweepRange<Best>(job, index).piece;
  if (piece.length == 0) return;

  FloatPair vector[States];
#pragma unroll
  for (int i = 0; i < States; ++i)
    vector[i] = {i == index % states ? job.densities.at(piece.first)[i] : -INFINITY, 0};
  // The last step is the transition out of the segment, without a frame.
  for (int step = 1; step <= piece.length; ++step) {
    const bool emits = step < piece.length;
    const float* densities = job.densities.at(piece.first + (emits ? step : 0));
    if (job.densities.symbols == nullptr && step + kAhead < piece.length)
      prefetch(job.densities.at(piece.first + step + kAhead));
    FloatPair next[States];
#pragma unroll
    for (int to = 0; to < States; ++to)
      next[to] = advanced<Best>(vector, weights[to], emits && to < states ? densities[to] : 0);
#pragma unroll
    for (int i = 0; i < States; ++i) vector[i] = next[i];
  }
#pragma unroll
  for (int to = 0; to < States; ++to) {
    if (to < states)
      job.lattice.joints[offsetOf(index, states) + to] =
          static_cast<double>(vector[to].high) + vector[to].low;
  }
}

}  // namespace

void makeFloatTransfers(const SweepJob& job, bool best, cudaStream_t stream) {
  const int rows = (job.pieces.count - job.pieces.wholeCount) * job.chain.states;
  const bool isSmall = job.chain.states <= 4;
  launch(
      best ? (isSmall ? transfersKernel<true, 4> : transfersKernel<true, kMostForFloatTransfers>)
           : (isSmall ? transfersKernel<false, 4> : transfersKernel<false, kMostForFloatTransfers>),
      {dim3(divUp(rows, kBlockThreads), 1, job.chain.members), kBlockThreads}, stream, job);
}

}  // namespace annex::hmm::cuda
