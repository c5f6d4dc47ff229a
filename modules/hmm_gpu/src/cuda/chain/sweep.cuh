// What the passes in logarithms share.
#pragma once

#include "cuda/chain/kernels.hpp"
#include "cuda/common.cuh"

namespace annex::hmm::cuda {

// Combines term(0) to term(count - 1). If Best, as in Viterbi, the result is their maximum, and
// otherwise their log-sum-exp. `winner` gets the index of the greatest. Count equals `count` if
// that is known at compile time, and is otherwise 0.
template <bool Best, int Count = 0, int Unrolled = 4, typename Term>
__device__ __forceinline__ double combine(int count, Term term, int& winner) {
  constexpr int kUnrolled = Count > 0 ? Count : Unrolled;
  double peak = Best ? kNever : -DBL_MAX;
  winner = 0;
#pragma unroll kUnrolled
  for (int i = 0; i < (Count > 0 ? Count : count); ++i) {
    const double value = term(i);
    if (value > peak) {
      peak = value;
      winner = i;
    }
  }
  if constexpr (Best) return peak;
  float sum = 0;
#pragma unroll kUnrolled
  for (int i = 0; i < (Count > 0 ? Count : count); ++i)
    sum += quickExp2(static_cast<float>(term(i) - peak));
  return peak + quickLog2(sum);
}

// One step of the recurrence: combines the previous vector over a state's edges. If Width is above
// 0, each thread has one state and holds up to Width edges in registers.
template <int Width, bool Best>
class Stepper {
 public:
  __device__ Stepper(const Edges& edges, int states, int state) : edges_(edges), states_(states) {
#pragma unroll
    for (int slot = 0; slot < Width; ++slot) {
      const bool exists = slot < edges.width && state < states;
      others_[slot] = exists ? edges.other[slot * states + state] : 0;
      weights_[slot] = exists ? edges.weight[slot * states + state] : kNever;
    }
  }

  __device__ double operator()(const double* from, int state, int& predecessor) const {
    int slot = 0;
    double value = 0;
    if constexpr (Width > 0) {
      value =
          combine<Best, Width>(Width, [&](int i) { return from[others_[i]] + weights_[i]; }, slot);
    } else if (edges_.degree[state] == states_) {
      // The edges are then in the order of the states, which spares a dependent load.
      const double* weights = edges_.weight + state;
      value = combine<Best, 0, 16>(
          states_, [&](int i) { return from[i] + weights[i * states_]; }, slot);
    } else {
      const auto term = [&](int i) {
        return from[edges_.other[i * states_ + state]] + edges_.weight[i * states_ + state];
      };
      value = combine<Best>(edges_.degree[state], term, slot);
    }
    if constexpr (Best) predecessor = edges_.other[slot * states_ + state];
    return value;
  }

  __device__ double term(const double* from, int slot) const {
    return from[others_[slot]] + weights_[slot];
  }

 private:
  Edges edges_;
  int states_;
  int others_[greater(Width, 1)];
  double weights_[greater(Width, 1)];
};

struct SweepJob {
  Chain chain;
  Densities densities;
  Pieces pieces;
  Lattice lattice;
  uint16_t* predecessors;
  int* path;
  int teamSize;
  bool makesTransfers;
  // For each segment, the product of the transfer matrices up to and including its own, and the
  // product from its own to the end of the sequence.
  const double* prefixes;
  const double* suffixes;
  double leastScore;

  // The doubles in the transfer matrices of one member's segments.
  ANNEX_HD size_t transferCount() const {
    return offsetOf(pieces.count - pieces.wholeCount, chain.states * chain.states);
  }

  // The places in a row that follow the states of the member blockIdx.z and belong to no state.
  // Their posteriors are set to 0, because the moments load several states at once.
  __device__ int padding() const {
    const bool isLast = static_cast<int>(blockIdx.z) + 1 == chain.members;
    return isLast ? chain.pitch - chain.members * chain.states : 0;
  }

  // The job as if blockIdx.z were the only member. `chain.into` and the transition counts of a
  // narrow chain are not moved.
  __device__ SweepJob ofMember() const {
    const auto member = static_cast<int>(blockIdx.z);
    const int first = member * chain.states;
    SweepJob job = *this;
    job.chain.start += first;
    job.chain.outOf = chain.outOf.ofMember(member, chain.states);
    job.densities.values += first;
    job.lattice.scores += offsetOf(member, pieces.count);
    job.lattice.joints += member * transferCount();
    job.prefixes += member * transferCount();
    job.suffixes += member * transferCount();
    if (lattice.forward == nullptr) return job;
    job.lattice.forward += first;
    job.lattice.posteriors += first;
    if (lattice.backward != nullptr && !chain.isNarrow()) job.lattice.backward += first;
    return job;
  }
};

// One team's sweep. It covers a piece or, when transfer matrices are being made, one segment from
// one start state, which gives one row of that segment's matrix.
template <bool Best>
struct SweepRange {
  const SweepJob& job;
  Piece piece{};
  int index;
  int segment;

  __device__ SweepRange(const SweepJob& work, int run) : job(work), index(run) {
    const Pieces& pieces = job.pieces;
    const int place = job.makesTransfers ? pieces.wholeCount + run / job.chain.states : run;
    segment = place - pieces.wholeCount;
    if (place < pieces.count && pieces.settled[place] == 0) piece = pieces.list[place];
  }

  // The log-probability of `state` at the piece's first frame, before that frame's emission.
  __device__ double opening(int state) const {
    const int states = job.chain.states;
    if (job.makesTransfers) return state == index % states ? 0 : kNever;
    if (piece.before == 0) return log2(job.chain.start[state]);
    const double* matrix = job.prefixes + offsetOf(segment - 1, states * states);
    int winner = 0;
    return combine<Best>(
        states, [&](int i) { return log2(job.chain.start[i]) + matrix[i * states + state]; },
        winner);
  }

  // The log-likelihood of all frames after this piece, given `state` at the first of those frames.
  __device__ double closing(int state) const {
    if (piece.after == 0) return 0;
    const int states = job.chain.states;
    const double* row = job.suffixes + (offsetOf(segment + 1, states) + state) * states;
    int winner = 0;
    return combine<Best>(states, [&](int i) { return row[i]; }, winner);
  }

  template <typename Step>
  __device__ void finish(const Step& step, const double* last, int rank) const {
    const int states = job.chain.states;
    const int end = piece.first + piece.length;
    int winner = 0;
    if (job.makesTransfers) {
      for (int state = rank; state < states; state += job.teamSize)
        job.lattice.joints[offsetOf(index, states) + state] = step(last, state, winner);
    } else if (piece.after == 0 && rank == 0) {
      const double score = combine<Best>(states, [&](int i) { return last[i]; }, winner);
      job.lattice.scores[index] = score < job.leastScore && score > kNever ? NAN : score;
      if (Best) job.path[end - 1] = winner;
    } else if (Best && piece.after > 0) {
      for (int state = rank; state < states; state += job.teamSize) {
        step(last, state, winner);
        job.predecessors[offsetOf(end, job.chain.pitch) + state] = winner;
      }
    }
  }
};

// A block is one team, or a warp of several.
inline detail::LaunchShape sweepShape(const SweepJob& job, int runs) {
  const int teams = greater(1, kWarpSize / job.teamSize);
  return {dim3(divUp(runs, teams), 1, job.chain.members), dim3(teams * job.teamSize),
          2 * sizeof(double) * teams * job.chain.states};
}

// float_transfers.cu. `best` selects Viterbi.
constexpr int kMostForFloatTransfers = 8;
void makeFloatTransfers(const SweepJob& job, bool best, cudaStream_t stream);

// smoothing.cu. After the forward pass of a narrow chain.
void smooth(const SweepJob& job, cudaStream_t stream);

}  // namespace annex::hmm::cuda
