// Viterbi for dense models, in floats that are relative to each frame's best state. The sweep keeps
// only the maxima, at two instructions per transition, and stores its vectors. The backtrace then
// finds the one predecessor per frame that is needed.
#include "cuda/chain/lockstep.cuh"
#include "cuda/chain/wide.cuh"

namespace annex::hmm::cuda {
namespace {

constexpr int kPieces = 8;
constexpr int kBlockThreads = kPieces * kWarpSize;

// A thread takes four states of all pieces, over one share of their predecessors.
struct Shape {
  ANNEX_HD explicit Shape(const Chain& chain)
      : quads(divUp(chain.states, 4)),
        share(divUp(quads, greater(kBlockThreads / quads, 1))),
        shares(divUp(quads, share)) {}

  int quads;
  int share;  // in quads
  int shares;
};

struct Job {
  Trellis trellis;
  const float* logs;  // [from][to], and then [to][from]
  float* vectors;
  int* path;
};

__global__ void packKernel(Chain chain, float* logs) {
  awaitPreviousKernel();
  const auto from = static_cast<int>(globalIndex() / chain.pitch);
  const auto to = static_cast<int>(globalIndex() % chain.pitch);
  const bool exists = from < chain.states && to < chain.states;
  logs[globalIndex()] = logs[offsetOf(chain.pitch + to, chain.pitch) + from] =
      exists ? static_cast<float>(log2(chain.transitions[from * chain.states + to])) : -INFINITY;
}

// Fills best[share][piece][state]. For `backwards`, see the wide pass.
__device__ void multiply(const Job& job, const Shape& shape, const Quad<float>* in,
                         Quad<float>* best, bool backwards) {
  const int stride = job.trellis.chain.pitch / 4;
  for (int item = threadIndex(); item < shape.quads * shape.shares; item += kBlockThreads) {
    const int to = item % shape.quads;
    const int first = item / shape.quads * shape.share;
    const int count = lesser(shape.share, shape.quads - first);
    const auto fromOf = [&](int i) { return first + (backwards ? count - 1 - i : i); };
    Quad<float> next[4];
    const auto read = [&](int i) {
      for (int k = 0; k < 4; ++k)
        next[k] = quadsOf<float>(job.logs)[(4 * fromOf(i) + k) * stride + to];
    };
    Quad<float> sums[kPieces];
    for (Quad<float>& sum : sums) sum = {{-INFINITY, -INFINITY, -INFINITY, -INFINITY}};
    read(0);
#pragma unroll 2
    for (int i = 0; i < count; ++i) {
      const Quad<float> logs[] = {next[0], next[1], next[2], next[3]};
      read(lesser(i + 1, count - 1));
#pragma unroll
      for (int piece = 0; piece < kPieces; ++piece) {
        const Quad<float> from = in[piece * stride + fromOf(i)];
#pragma unroll
        for (int k = 0; k < 16; ++k)
          sums[piece][k % 4] = fmaxf(sums[piece][k % 4], from[k / 4] + logs[k / 4][k % 4]);
      }
    }
#pragma unroll
    for (int piece = 0; piece < kPieces; ++piece)
      best[(item / shape.quads * kPieces + piece) * shape.quads + to] = sums[piece];
  }
}

__device__ Quad<float> predictionOf(const Chain& chain, const Shape& shape, const Track& track,
                                    const Quad<float>* best, int quad) {
  Quad<float> values{{-INFINITY, -INFINITY, -INFINITY, -INFINITY}};
  for (int k = 0; track.isFirst() && k < 4; ++k) {
    if (4 * quad + k < chain.states)
      values[k] = track.opens() ? static_cast<float>(log2(chain.start[4 * quad + k])) : 0;
  }
  for (int share = 0; !track.isFirst() && share < shape.shares; ++share) {
    const Quad<float> part = best[(share * kPieces + warpIndex()) * shape.quads + quad];
    for (int k = 0; k < 4; ++k) values[k] = fmaxf(values[k], part[k]);
  }
  return values;
}

__global__ void __launch_bounds__(kBlockThreads, 2) sweepKernel(const Job job) {
  awaitPreviousKernel();
  extern __shared__ uint4 memory[];
  const Trellis& trellis = job.trellis;
  const Shape shape(trellis.chain);
  const int stride = trellis.chain.pitch / 4;
  Quad<float>* in = quadsOf<float>(memory);
  Quad<float>* best = in + kPieces * stride;
  Quad<float>* own = in + warpIndex() * stride;
  const int index = static_cast<int>(blockIdx.x) * kPieces + warpIndex();
  Track track(trellis, index, false);
  for (int i = laneIndex(); i < stride; i += kWarpSize) own[i] = {};
  double score = 0;
  for (bool backwards = false;; backwards = !backwards) {
    track.advance();
    Quad<float>* joint = quadsOf<float>(track.joint<float>());
    for (int i = laneIndex(); joint != nullptr && i < shape.quads; i += kWarpSize)
      joint[i] = predictionOf(trellis.chain, shape, track, best, i);
    if (track.isActive()) {
      const float peak = track.peak();
      float highest = -INFINITY;
      for (int i = laneIndex(); i < shape.quads; i += kWarpSize) {
        const Quad<float> logs = quadsOf<float>(track.densities())[i];
        Quad<float> values = predictionOf(trellis.chain, shape, track, best, i);
        for (int k = 0; k < 4; ++k) highest = fmaxf(highest, values[k] += logs[k] - peak);
        own[i] = values;
      }
      highest = detail::warpMax(highest);
      for (int i = laneIndex(); i < shape.quads; i += kWarpSize) {
        Quad<float> values = own[i];
        for (int k = 0; k < 4; ++k) values[k] -= highest;
        own[i] = values;
        if (track.owns()) quadsOf<float>(job.vectors)[offsetOf(track.frame(), stride) + i] = values;
      }
      if (track.owns())
        score += highest >= kFarthestLag ? highest + static_cast<double>(peak) : NAN;
    }
    if (__syncthreads_or(track.isActive() ? 1 : 0) == 0) break;
    multiply(job, shape, in, best, backwards);
    __syncthreads();
  }
  if (!track.exists() || laneIndex() > 0) return;
  trellis.pieces.settled[index] = !isnan(score);
  trellis.lattice.scores[index] = isnan(score) ? 0 : score;
}

// Where a segment keeps the state that its backtrace gave to the frame after its own.
__device__ int& entryOf(const Trellis& trellis, int segment) {
  return *Track::jointOf<int>(trellis, segment, true, false);
}

struct Source {
  int state;
  float value;
};

// The best state at `frame` to come from into the state `next` or, if that is -1, the best of all.
__device__ Source bestSource(const Job& job, int frame, int next) {
  const Chain& chain = job.trellis.chain;
  const Quad<float>* vector = quadsOf<float>(job.vectors + offsetOf(frame, chain.pitch));
  const Quad<float>* logs = quadsOf<float>(job.logs + offsetOf(chain.pitch + next, chain.pitch));
  float highest = -INFINITY;
  int winner = 0;
#pragma unroll 2
  for (int i = laneIndex(); i < divUp(chain.states, 4); i += kWarpSize) {
    const Quad<float> from = vector[i];
    const Quad<float> step = next < 0 ? Quad<float>{} : logs[i];
    for (int k = 0; k < 4; ++k) {
      winner = from[k] + step[k] > highest ? 4 * i + k : winner;
      highest = fmaxf(highest, from[k] + step[k]);
    }
  }
  const float best = detail::warpMax(highest);
  return {-detail::warpMax(highest == best ? -winner : -INT_MAX), best};
}

// A block per piece. A segment starts in the frames after its own, from the best state there. Each
// warp takes a frame and supposes that the path has stayed in its state until then, so a sticky
// chain goes back by as many frames at once.
template <int Warps>
__global__ void __launch_bounds__(Warps* kWarpSize) backtraceKernel(const Job job) {
  awaitPreviousKernel();
  constexpr int kAhead = greater(2 * Warps, 8);
  [[maybe_unused]] __shared__ int found[2][Warps];
  const Trellis& trellis = job.trellis;
  const auto index = static_cast<int>(blockIdx.x);
  const Piece piece = trellis.pieces.list[index];
  const int pitch = trellis.chain.pitch;
  const int end = piece.first + piece.length;
  int state = -1;
  float lag = 0;
  for (int latest = end - 1 + (piece.after > 0 ? trellis.pieces.lead : 0), turn = 0;
       latest >= piece.first; turn ^= 1) {
    const int frame = greater(latest - warpIndex(), piece.first);
    for (int i = kWarpSize * laneIndex(); i < pitch && frame - kAhead >= piece.first;
         i += kWarpSize * kWarpSize)
      prefetch(job.vectors + offsetOf(frame - kAhead, pitch) + i);
    const Source source = bestSource(job, frame, state);
    int taken = 1;
    if constexpr (Warps == 1) {
      state = source.state;
    } else {
      if (laneIndex() == 0) found[turn][warpIndex()] = source.state;
      __syncthreads();
      const int most = lesser(Warps, latest - piece.first + 1);
      const bool isLast = laneIndex() >= most - 1 || found[turn][laneIndex()] != state;
      taken = __ffs(static_cast<int>(__ballot_sync(kAllLanes, isLast)));
      state = found[turn][taken - 1];
    }
    latest -= taken;
    if (warpIndex() >= taken || laneIndex() > 0) continue;
    lag = fminf(lag, source.value);
    if (frame < end) job.path[frame] = source.state;
    if (frame == end) entryOf(trellis, index - trellis.pieces.wholeCount) = source.state;
  }
  if (lag < kFarthestLag) trellis.pieces.settled[index] = 0;
}

// A thread per segment.
__global__ void entriesKernel(const Job job) {
  awaitPreviousKernel();
  const Pieces& pieces = job.trellis.pieces;
  const auto segment = static_cast<int>(globalIndex());
  if (segment >= pieces.count - pieces.wholeCount) return;
  const Piece piece = pieces.list[pieces.wholeCount + segment];
  if (piece.after > 0 && job.path[piece.first + piece.length] != entryOf(job.trellis, segment))
    refute(job.trellis.findings, kSegmentsJoin);
}

struct Agree {
  __device__ bool operator()(float a, float b) const {
    return a == b || fabsf(a - b) <= 2e-5F + 1e-6F * fminf(fabsf(a), fabsf(b));
  }
};

}  // namespace

void packLogs(const Chain& chain, uint4* packed, cudaStream_t stream) {
  launch(packKernel, threadsFor(offsetOf(chain.pitch, chain.pitch)), stream, chain,
         reinterpret_cast<float*>(packed));
}

void runDenseViterbi(const Trellis& trellis, const uint4* packed, float* vectors, int* path,
                     cudaStream_t stream) {
  const Job job{trellis, reinterpret_cast<const float*>(packed), vectors, path};
  const Shape shape(trellis.chain);
  const int count = trellis.pieces.quickCount();
  const size_t bytes =
      sizeof(float) * kPieces * (trellis.chain.pitch + 4 * shape.quads * shape.shares);
  if (count <= 2 * multiprocessors() && trellis.chain.pitch <= kLargestPrunedPitch) {
    sweepPruned(trellis, job.logs, vectors, stream);
  } else {
    launch(sweepKernel, {dim3(divUp(count, kPieces)), kBlockThreads, bytes}, stream, job);
  }
  if (count <= multiprocessors()) {
    launch(backtraceKernel<16>, {dim3(count), 16 * kWarpSize}, stream, job);
  } else {
    launch(backtraceKernel<1>, {dim3(count), kWarpSize}, stream, job);
  }
  checkJoints<float>(trellis, 1, Agree{}, stream);
  if (count > trellis.pieces.wholeCount)
    launch(entriesKernel, threadsFor(count - trellis.pieces.wholeCount), stream, job);
}

}  // namespace annex::hmm::cuda
