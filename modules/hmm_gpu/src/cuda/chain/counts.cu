// The sums over pieces: scores, starts, and the transitions of the exact pass. Their order is
// fixed, so the result does not depend on timing.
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

struct StartTerm {
  const Piece* pieces;
  const float* posteriors;
  int pitch;

  __device__ double operator()(int place, int state) const {
    const Piece piece = pieces[place];
    return piece.before == 0 ? posteriors[offsetOf(piece.first, pitch) + state] : 0;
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
  sumOverPieces(trellis.pieces.count, chain.members * chain.states,
                StartTerm{trellis.pieces.list, trellis.lattice.posteriors, chain.pitch}, scratch,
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
