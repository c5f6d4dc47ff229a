// The launchers for the passes along the transitions.
//
// The exact pass works in logarithms and takes any model. The quick passes multiply dense matrices,
// and mark a piece as settled if they can prove its result accurate; the exact pass leaves those
// out. "Pairs" in a name means the expected counts of transitions.
#pragma once

#include "cuda/kernels.hpp"

namespace annex::hmm::cuda {

// A whole sequence, or a segment of a long one.
struct Piece {
  int first;
  int length;
  int sequence;
  int before;  // how many segments of the same sequence come before this one, and after it
  int after;
};

// The pieces of a chunk: first the whole sequences, longest first, then the segments in order.
//
// The exact pass joins segments by their transfer matrices. A quick pass instead starts each `lead`
// frames early from an even vector, which a chain soon forgets, and checks that it arrives at the
// vector with which its neighbour ends.
struct Pieces {
  const Piece* list;
  int wholeCount;
  int count;
  int longest;
  int mostSegments;  // of one sequence
  int frames;
  int lead;          // 0 if the segments are for the exact pass
  uint8_t* settled;  // per piece

  ANNEX_HD int quickCount() const { return lead > 0 ? count : wholeCount; }
};

// Each state's nonzero transitions, in ELLPACK format: `other` and `weight` are indexed
// [member][slot][state], with `width` slots. Unused slots have a log-weight of -inf.
struct Edges {
  int width;
  int* degree;
  int* other;
  double* weight;

  ANNEX_HD Edges ofMember(int member, int states) const {
    const int first = member * states;
    return {width, degree + first, other + first * width, weight + first * width};
  }
};

constexpr int kLargestTeam = 512;

// What a frame adds to the time of making transfer matrices, in serial steps. A matrix takes
// states^2 threads, and a GPU runs about 32,768 at once.
inline double transferSteps(int states) { return 1.0 * states * states / 32768; }

// The exact pass can take several models, called members, whose states stand side by side in each
// frame's row. The quick passes take one.
struct Chain {
  int states;  // of each member
  int members;
  int pitch;
  const double* start;        // [member][state]
  const double* transitions;  // [member][from][to]
  Edges into;
  Edges outOf;

  // A narrow chain has few transitions out of each state. Each thread then handles one state, and
  // counts that state's transitions during the backward pass.
  ANNEX_HD bool isNarrow() const { return states <= kLargestTeam && outOf.width <= 8; }
  // The doubles per frame and state in Lattice::backward. A narrow chain stores each piece's
  // transition counts there instead of backward vectors, and the counts can need more room.
  ANNEX_HD int backwardDoubles() const { return isNarrow() && outOf.width > 4 ? 2 : 1; }
};

// A quick pass uses only four bytes per frame and state of `forward` and `backward`.
struct Lattice {
  double* forward;   // null if only scores are wanted
  double* backward;  // null for filtering too
  float* posteriors;
  // Per segment: four transfer matrices of each member, or four vectors of a quick pass.
  double* joints;
  double* scales;  // per frame, in the wide pass
  double* scores;  // [member][piece], without the densities' offsets; zero at first
  // Only for counting: [piece][2][member][state], the first frame's posteriors and work space.
  double* starts;
};

// Where a narrow chain stores a piece's transition counts, as floats laid out like chain.outOf.
// They exist only for a piece of more than one frame.
ANNEX_HD float* countsOf(const Piece& piece, const Chain& chain, const Lattice& lattice) {
  return reinterpret_cast<float*>(lattice.backward + detail::offsetOf(piece.first, chain.pitch) *
                                                         chain.backwardDoubles());
}

// Below this score, in the exact pass, a path has had to take an outlier's logarithm, which leaves
// a double too few digits for the other frames. Such a sequence gets no posteriors and the score
// NaN.
constexpr double kLeastExactScore = -0x1p34;

// What each pass over a chunk takes.
struct Trellis {
  Chain chain;
  Densities densities;
  Pieces pieces;
  Lattice lattice;
  Findings* findings;
};

// forward_backward_scaled.cu, for whole sequences. No start or transition may be less than this.
constexpr double kLeastScaledTransition = 0x1p-48;
// The pitch that the scaled pass needs, or 0 if it cannot take so many states on this device.
int scaledPitch(int states);
// `packed` has 2 pitch^2 words.
void packScaled(const Chain& chain, uint4* packed, cudaStream_t stream);
void runScaled(const Trellis& trellis, const uint4* packed, cudaStream_t stream);

// transition_counts_scaled.cu
// Zeroes the vectors of the pieces that are not settled, so that they add no pairs.
void clearUnsettled(const Trellis& trellis, cudaStream_t stream);
// Adds to totals[from][to] the transition counts, each divided by its transition probability.
void addScaledPairs(const Trellis& trellis, Scratch scratch, double* totals, cudaStream_t stream);

// forward_backward_wide.cu. Smaller transitions are raised to this.
constexpr double kLeastWideTransition = 0x1p-480;
// The pitch that the wide pass and the dense Viterbi need, or 0 as above.
int lockstepPitch(int states);
// `packed` has 2 pitch^2 words.
void packWide(const Chain& chain, uint4* packed, cudaStream_t stream);
// If a transition was `raised`, the proof takes the backward pass, so the lattice must have its
// arrays.
void runWide(const Trellis& trellis, const uint4* packed, bool raised, cudaStream_t stream);
// Writes the segments' transfer matrices for the exact pass. No transition may have been raised.
void makeWideTransfers(const Trellis& trellis, const uint4* packed, cudaStream_t stream);

// transition_counts_wide.cu. As addScaledPairs().
void addWidePairs(const Trellis& trellis, Scratch scratch, double* totals, cudaStream_t stream);

// viterbi_dense.cu. `packed` has 2 pitch^2 words, and `vectors` a float per frame and state.
void packLogs(const Chain& chain, uint4* packed, cudaStream_t stream);
void runDenseViterbi(const Trellis& trellis, const uint4* packed, float* vectors, int* path,
                     cudaStream_t stream);

// viterbi_pruned.cu. The sweep of runDenseViterbi() for a few pieces, each of which gets a warp.
constexpr int kLargestPrunedPitch = 512;
void sweepPruned(const Trellis& trellis, const float* logs, float* vectors, cudaStream_t stream);

// forward_backward_log.cu
void listEdges(const Chain& chain, cudaStream_t stream);
// A score below `leastScore` becomes NaN.
void runExact(const Trellis& trellis, double leastScore, bool hasTransfers, cudaStream_t stream);
// Fills the scores, the best predecessors, and the last state of each sequence's path.
void runViterbi(const Trellis& trellis, uint16_t* predecessors, int* path, cudaStream_t stream);

// backtrace.cu. `exits` has room for a value per segment and state.
void traceBack(const Chain& chain, const Pieces& pieces, const uint16_t* predecessors, int* exits,
               int* path, cudaStream_t stream);

// counts.cu
// Writes scores[member][sequence] to base e, and reports pieces that are not settled.
void addUpScores(const Trellis& trellis, int sequences, double* scores, cudaStream_t stream);
void addStarts(const Trellis& trellis, Scratch scratch, double* totals, cudaStream_t stream);
// Adds the counts of the pieces that are not settled to totals laid out like chain.outOf.
void addExactPairs(const Trellis& trellis, Scratch scratch, double* totals, cudaStream_t stream);
// Combines the totals of a quick pass, which may be null, and of the exact pass into
// counts[member][from][to].
void gatherPairs(const Chain& chain, const double* quick, const double* exact, double* counts,
                 cudaStream_t stream);

}  // namespace annex::hmm::cuda
