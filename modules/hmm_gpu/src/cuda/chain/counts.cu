// The sums over pieces: scores, starts, and the transitions of the exact pass. Their order is
// fixed, so the result does not depend on timing.
#include <cfloat>

#include <annex/detail/thread_group.hpp>

#include "cuda/chain/kernels.hpp"
#include "cuda/common.cuh"

namespace annex::hmm::cuda {
namespace {

constexpr int kMostPieceSlabs = 1024;

// A thread per slab and item. Slab s sums over the pieces s, s + slabs and so on, and term(piece's
// index, item) is what one piece adds.
template <typename Term>
__global__ void piecesKernel(int pieces, int items, int slabs, Term term, double* partials) {
  awaitPreviousKernel();
  if (globalIndex() >= offsetOf(slabs, items)) return;
  const auto item = static_cast<int>(globalIndex() % items);
  double sum = 0;
  for (auto place = static_cast<int>(globalIndex() / items); place < pieces; place += slabs)
    sum += term(place, item);
  partials[globalIndex()] = sum;
}

template <typename Term>
void sumOverPieces(int pieces, int items, Term term, Scratch scratch, double* totals,
                   cudaStream_t stream) {
  const auto slabs =
      static_cast<int>(lesser<size_t>(lesser(lesser(pieces, kMostPieceSlabs), slabsFor(items)),
                                      scratch.bytes / (items * sizeof(double))));
  auto* partials = static_cast<double*>(scratch.data);
  launch(piecesKernel<Term>, threadsFor(offsetOf(slabs, items)), stream, pieces, items, slabs, term,
         partials);
  addSlabs(partials, slabs, items, totals, stream);
}

// A float posterior below this has lost digits, or has underflowed.
constexpr float kLeastResolved = 1e-30F;

// The posteriors of the first frames as doubles, because a start probability comes from few frames
// and is often far below the range of a float. Where one is, it is computed again from the second
// frame's: gamma0(i) = alpha0(i) sum_j a(i, j) gamma1(j) / predicted(j).
//
// A warp per piece, and blockIdx.y is the member.
__global__ void firstFramesKernel(Trellis trellis) {
  awaitPreviousKernel();
  const auto index = static_cast<int>(globalIndex() / kWarpSize);
  if (index >= trellis.pieces.count) return;
  const Chain& chain = trellis.chain;
  const int states = chain.states;
  const auto forStates = [&](auto body) {
    for (int i = laneIndex(); i < states; i += kWarpSize) body(i);
    __syncwarp();
  };
  const Piece piece = trellis.pieces.list[index];
  const int first = static_cast<int>(blockIdx.y) * states;
  const double* start = chain.start + first;
  const float* posteriors = trellis.lattice.posteriors + offsetOf(piece.first, chain.pitch) + first;
  double* result = trellis.lattice.starts + 2 * offsetOf(index, chain.members * states) + first;
  bool hasFaint = false;
  bool isPossible = false;
  forStates([&](int i) {
    result[i] = piece.before == 0 ? posteriors[i] : 0;
    hasFaint |= result[i] < kLeastResolved && start[i] > 0;
    isPossible |= result[i] > 0;
  });
  if (!__any_sync(kAllLanes, hasFaint) || !__any_sync(kAllLanes, isPossible)) return;

  double* forward = result;
  double* ratios = result + offsetOf(chain.members, states);
  const float* densities = trellis.densities.at(piece.first) + first;
  double peak = -DBL_MAX;
  forStates([&](int i) { peak = greater(peak, forward[i] = log2(start[i]) + densities[i]); });
  peak = detail::teamMax(Team(), peak);
  double total = 0;
  forStates([&](int i) { total += forward[i] = exp2(forward[i] - peak); });
  total = Team().sum(total);
  const bool goesOn = piece.length > 1 || piece.after > 0;
  const double* transitions = chain.transitions + offsetOf(first, states);
  forStates([&](int j) {
    const float next = goesOn ? posteriors[chain.pitch + j] : 0;
    double predicted = 0;
    for (int i = 0; i < states && next > 0; ++i)
      predicted += forward[i] * transitions[offsetOf(i, states) + j];
    ratios[j] = predicted > DBL_MIN ? next / predicted : 0;
  });
  forStates([&](int i) {
    const bool isFaint = posteriors[i] < kLeastResolved;
    double backward = goesOn ? 0 : 1 / total;
    for (int j = 0; j < states && isFaint && forward[i] > 0; ++j)
      backward += transitions[offsetOf(i, states) + j] * ratios[j];
    result[i] = isFaint
                    ? detail::clamped<double>(forward[i] * backward, posteriors[i], kLeastResolved)
                    : posteriors[i];
  });
}

struct StartTerm {
  const double* starts;
  int states;

  __device__ double operator()(int place, int state) const {
    return starts[2 * offsetOf(place, states) + state];
  }
};

struct PairTerm {
  Chain chain;
  Pieces pieces;
  Lattice lattice;

  __device__ double operator()(int place, int edge) const {
    if (pieces.settled[place] != 0 || chain.outOf.weight[edge] == kNever) return 0;
    const Piece piece = pieces.list[place];
    if (chain.isNarrow()) return piece.length > 1 ? countsOf(piece, chain, lattice)[edge] : 0;
    const double weight = chain.outOf.weight[edge];
    const int member = edge / (chain.outOf.width * chain.states);
    const size_t row = offsetOf(piece.first, chain.pitch) + offsetOf(member, chain.states);
    const double* from = lattice.forward + row + edge % chain.states;
    const double* to = lattice.backward + row + chain.pitch + chain.outOf.other[edge];
    const int count = piece.length - (piece.after == 0 ? 1 : 0);
    double sum = 0;
#pragma unroll 8
    for (int i = 0; i < count; ++i, from += chain.pitch, to += chain.pitch)
      sum += quickExp2(static_cast<float>(__ldg(from) + weight + __ldg(to)));
    return sum;
  }
};

// A thread per edge.
__global__ void gatherKernel(Chain chain, const double* quick, const double* exact,
                             double* counts) {
  awaitPreviousKernel();
  const int edges = chain.outOf.width * chain.states;
  if (globalIndex() >= offsetOf(chain.members, edges) ||
      chain.outOf.weight[globalIndex()] == kNever)
    return;
  const auto member = static_cast<int>(globalIndex() / edges);
  const auto from = static_cast<int>(globalIndex() % chain.states);
  const int to = chain.outOf.other[globalIndex()];
  const int place = (member * chain.states + from) * chain.states + to;
  counts[place] =
      exact[globalIndex()] +
      (quick != nullptr ? quick[from * chain.pitch + to] * chain.transitions[place] : 0);
}

// A warp per piece.
__global__ void offsetsKernel(Trellis trellis) {
  awaitPreviousKernel();
  const auto index = static_cast<int>(globalIndex() / kWarpSize);
  if (index >= trellis.pieces.count) return;
  const Piece piece = trellis.pieces.list[index];
  double sum = 0;
#pragma unroll 4
  for (int i = laneIndex(); i < piece.length; i += kWarpSize)
    sum += trellis.densities.offsets[piece.first + i];
  sum = detail::warpSum(sum);
  for (int member = laneIndex(); member < trellis.chain.members; member += kWarpSize)
    trellis.lattice.scores[offsetOf(member, trellis.pieces.count) + index] += sum;
}

// A block per piece, of which the first of each sequence adds up all. blockIdx.y is the member.
__global__ void scoresKernel(Trellis trellis, int sequences, double* scores) {
  awaitPreviousKernel();
  __shared__ double ofWarps[kThreads / kWarpSize];
  const Pieces& pieces = trellis.pieces;
  const auto threads = static_cast<int>(blockDim.x);
  if (pieces.settled[blockIdx.x] == 0 && threadIndex() == 0) refute(trellis.findings, kAllSettled);
  const Piece piece = pieces.list[blockIdx.x];
  if (piece.before > 0) return;
  const auto member = static_cast<int>(blockIdx.y);
  const double* parts = trellis.lattice.scores + offsetOf(member, pieces.count) + blockIdx.x;
  double sum = 0;
#pragma unroll 8
  for (int i = threadIndex(); i <= piece.after; i += threads) sum += parts[i];
  sum = detail::warpSum(sum);
  if (laneIndex() == 0) ofWarps[warpIndex()] = sum;
  __syncthreads();
  if (threadIndex() > 0) return;
  for (int warp = 1; warp < threads / kWarpSize; ++warp) sum += ofWarps[warp];
  const Piece last = pieces.list[blockIdx.x + piece.after];
  sum += trellis.densities.level * (last.first + last.length - piece.first);
  scores[offsetOf(member, sequences) + piece.sequence] = kLn2 * sum;
}

}  // namespace

void addUpScores(const Trellis& trellis, int sequences, double* scores, cudaStream_t stream) {
  const Pieces& pieces = trellis.pieces;
  if (trellis.densities.offsets != nullptr)
    launch(offsetsKernel, threadsFor(offsetOf(pieces.count, kWarpSize)), stream, trellis);
  const int threads = pieces.mostSegments > kThreads ? kThreads : kWarpSize;
  launch(scoresKernel, {dim3(pieces.count, trellis.chain.members), dim3(threads)}, stream, trellis,
         sequences, scores);
}

void addStarts(const Trellis& trellis, Scratch scratch, double* totals, cudaStream_t stream) {
  const Chain& chain = trellis.chain;
  detail::LaunchShape shape = threadsFor(offsetOf(trellis.pieces.count, kWarpSize));
  shape.blocks.y = chain.members;
  launch(firstFramesKernel, shape, stream, trellis);
  const int states = chain.members * chain.states;
  sumOverPieces(trellis.pieces.count, states, StartTerm{trellis.lattice.starts, states}, scratch,
                totals, stream);
}

void addExactPairs(const Trellis& trellis, Scratch scratch, double* totals, cudaStream_t stream) {
  const Chain& chain = trellis.chain;
  sumOverPieces(trellis.pieces.count, chain.members * chain.outOf.width * chain.states,
                PairTerm{chain, trellis.pieces, trellis.lattice}, scratch, totals, stream);
}

void gatherPairs(const Chain& chain, const double* quick, const double* exact, double* counts,
                 cudaStream_t stream) {
  launch(gatherKernel, threadsFor(offsetOf(chain.members * chain.outOf.width, chain.states)),
         stream, chain, quick, exact, counts);
}

}  // namespace annex::hmm::cuda
