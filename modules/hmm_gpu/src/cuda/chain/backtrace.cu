// Viterbi's backtrace, in parallel over the segments of a long sequence. For every state that a
// segment may end in, a first kernel finds the state that the previous segment then ends in; these
// are the `exits`. A second kernel follows them, which is the only serial part across segments and
// takes one step for each. A third then fills in the path within each piece.
#include "cuda/chain/kernels.hpp"
#include "cuda/common.cuh"

namespace annex::hmm::cuda {
namespace {

struct Job {
  int states;
  int pitch;
  Pieces pieces;
  const uint16_t* predecessors;
  int* exits;
  int* path;

  __device__ int before(int frame, int state) const {
    return predecessors[offsetOf(frame, pitch) + state];
  }
};

__device__ int lastFrameOf(const Piece& piece) { return piece.first + piece.length - 1; }

// A thread per segment and state.
__global__ void exitsKernel(Job job) {
  awaitPreviousKernel();
  const size_t place = job.pieces.wholeCount + globalIndex() / job.states;
  if (place >= static_cast<size_t>(job.pieces.count)) return;
  const Piece piece = job.pieces.list[place];
  if (piece.before == 0) return;
  auto state = static_cast<int>(globalIndex() % job.states);
  for (int frame = lastFrameOf(piece); frame >= piece.first; --frame)
    state = job.before(frame, state);
  job.exits[globalIndex()] = state;
}

// A thread per segment, but only the thread of a sequence's last segment works. It writes the final
// state of each earlier segment to the path.
__global__ void jointsKernel(Job job) {
  awaitPreviousKernel();
  const Piece* segments = job.pieces.list + job.pieces.wholeCount;
  auto segment = static_cast<int>(globalIndex());
  if (segment >= job.pieces.count - job.pieces.wholeCount || segments[segment].after > 0) return;
  int state = job.path[lastFrameOf(segments[segment])];
  for (int left = segments[segment].before; left > 0; --left, --segment) {
    state = job.exits[offsetOf(segment, job.states) + state];
    job.path[segments[segment].first - 1] = state;
  }
}

// A thread per piece.
__global__ void pathKernel(Job job) {
  awaitPreviousKernel();
  if (globalIndex() >= static_cast<size_t>(job.pieces.count) ||
      job.pieces.settled[globalIndex()] != 0)
    return;
  const Piece piece = job.pieces.list[globalIndex()];
  int state = job.path[lastFrameOf(piece)];
  for (int frame = lastFrameOf(piece); frame > piece.first; --frame) {
    state = job.before(frame, state);
    job.path[frame - 1] = state;
  }
}

}  // namespace

void traceBack(const Chain& chain, const Pieces& pieces, const uint16_t* predecessors, int* exits,
               int* path, cudaStream_t stream) {
  const Job job{chain.states, chain.pitch, pieces, predecessors, exits, path};
  if (const int segments = pieces.count - pieces.wholeCount; segments > 0) {
    launch(exitsKernel, threadsFor(offsetOf(segments, chain.states)), stream, job);
    launch(jointsKernel, threadsFor(segments), stream, job);
  }
  launch(pathKernel, {dim3(divUp(pieces.count, kWarpSize)), kWarpSize}, stream, job);
}

}  // namespace annex::hmm::cuda
