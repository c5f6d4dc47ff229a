// Forward and backward for dense models, as scaled products of doubles on tensor cores. It takes
// what the scaled pass cannot: more states, segments, and transitions near or at 0.
//
// Each vector is scaled to a highest value of 1, so states of very low probability underflow. That
// is harmless if every transition is at least 2^-480, since no such state can then become important
// again. Smaller transitions are raised to that value, and the posteriors then bound the
// probability of having used one.
#include "cuda/chain/lockstep.cuh"
#include "cuda/chain/wide_product.cuh"

namespace annex::hmm::cuda {
namespace {

constexpr int kMostWarps = 16;
// The posterior of a raised transition is then 2^-70 at most.
constexpr double kLargestOnward = 0x1p410;

size_t sharedBytesFor(int pitch, int pieces) {
  return sizeof(int) * pieces * (2 * pitch + kInPadding + kOutPadding);
}

// Packs the matrix as A operands, indexed [direction][16 rows][16 columns][row g or g + 8][lane]. A
// lane has four neighbouring columns, one for each of four products.
__global__ void packKernel(Chain chain, Quad<int>* packed) {
  awaitPreviousKernel();
  const int across = chain.pitch / 16;
  const auto half = static_cast<int>(globalIndex() / kWarpSize);
  const int row = half / 2 / across * 16 + half % 2 * 8 + laneIndex() / 4;
  Quad<int> quad{};
  for (int i = 0; i < 4; ++i) {
    const int col = half / 2 % across * 16 + laneIndex() % 4 * 4 + i;
    if (row >= chain.states || col >= chain.states) continue;
    const int place = blockIdx.y == 1 ? row * chain.states + col : col * chain.states + row;
    quad[i] = toWide(greater(chain.transitions[place], kLeastWideTransition));
  }
  packed[offsetOf(static_cast<int>(blockIdx.y) * chain.pitch, chain.pitch / 4) + globalIndex()] =
      quad;
}

// One warp's piece.
struct Sweeper {
  const Trellis& trellis;
  Track track;
  int* in;
  const int* predicted;
  int onlyStart = -1;  // the state that a row of a transfer matrix starts in
  double score = 0;
  bool isSound = true;

  // The product of a start and a density can be out of range, so it is taken in logarithms.
  __device__ float open() const {
    const auto logOf = [&](int state) -> double {
      if (onlyStart >= 0) return state == onlyStart ? track.densities()[state] : kNever;
      return state < trellis.chain.states
                 ? log2(trellis.chain.start[state]) + track.densities()[state]
                 : kNever;
    };
    double peak = kNever;
    for (int state = laneIndex(); state < trellis.chain.states; state += kWarpSize)
      peak = fmax(peak, logOf(state));
    const float rounded = __double2float_ru(detail::warpMax(peak));
    for (int state = laneIndex(); state < trellis.chain.pitch; state += kWarpSize)
      in[state] = toWide(wideExp2(static_cast<float>(logOf(state) - rounded)));
    __syncwarp();
    return rounded;
  }

  // Fills `in` with the prediction times the densities, and returns the highest of this lane's.
  __device__ int emit(float peak, bool backward) const {
    const int pitch = trellis.chain.pitch;
    const bool keeps = backward && track.owns();
    int highest = 0;
#pragma unroll 4
    for (int i = laneIndex(); i < pitch / 4; i += kWarpSize) {
      const Quad<float> logs = quadsOf<float>(track.densities())[i];
      Quad<int> values = quadsOf<int>(track.opens() ? in : predicted)[i];
      if (keeps)
        quadsOf<int>(trellis.lattice.backward)[offsetOf(track.frame(), pitch / 4) + i] = values;
      for (int k = 0; k < 4; ++k) {
        if (!track.opens()) values[k] = toWide(fromWide(values[k]) * wideExp2(logs[k] - peak));
        highest = greater(highest, values[k]);
      }
      quadsOf<int>(in)[i] = values;
    }
    return highest;
  }

  __device__ void step(bool backward) {
    const Lattice& lattice = trellis.lattice;
    const int quads = trellis.chain.pitch / 4;
    const float peak = track.opens() ? open() : track.peak();
    const int highest = detail::warpMax(emit(peak, backward));
    isSound = isSound && highest >= toWide(kLeastWideTransition / 4);
    // The scale is a float times a power of two, so that a float can take its logarithm.
    const int exponent = isSound ? (highest >> kWideShift) - kWideBias : 0;
    const float inverse = detail::quickInverse(mantissaOf(highest));
    const double scale = inverse * fromWide((kWideBias - exponent) << kWideShift);
    const bool keeps = !backward && track.owns() && lattice.forward != nullptr;
    double sum = 0;
#pragma unroll 4
    for (int i = laneIndex(); i < quads; i += kWarpSize) {
      Quad<int> values = quadsOf<int>(in)[i];
      for (int k = 0; k < 4; ++k) values[k] = toWide(fromWide(values[k]) * scale);
      quadsOf<int>(in)[i] = values;
      if (keeps) quadsOf<int>(lattice.forward)[offsetOf(track.frame(), quads) + i] = values;
      for (int k = 0; k < 4 && track.isLast(); ++k) sum += fromWide(values[k]);
    }
    if (keeps && laneIndex() == 0) lattice.scales[track.frame()] = scale;
    if (track.owns()) score += (exponent + static_cast<double>(peak)) - quickLog2(inverse);
    if (track.isLast()) lastSum = detail::warpSum(sum);
  }

  double lastSum = 1;
};

// blockIdx.y is the direction. The forward one stores the scaled vectors after each frame's
// densities, and the backward one those before them.
template <int Octets, bool InFloat>
__global__ void __launch_bounds__(kMostWarps* kWarpSize, Octets == 1 ? 2 : 1)
    sweepKernel(const Trellis trellis, const uint4* packed) {
  awaitPreviousKernel();
  constexpr int kPieces = 8 * Octets;
  extern __shared__ uint4 memory[];
  const int pitch = trellis.chain.pitch;
  const bool backward = blockIdx.y == 1;
  int* in = reinterpret_cast<int*>(memory);
  int* out = in + kPieces * (pitch + kInPadding);
  const int own = warpIndex() % kPieces;
  const int index = warpIndex() < kPieces ? static_cast<int>(blockIdx.x) * kPieces + own : INT_MAX;
  Sweeper sweeper{trellis, Track(trellis, index, backward), in + own * (pitch + kInPadding),
                  out + own * (pitch + kOutPadding)};
  for (int state = laneIndex(); state < pitch && warpIndex() < kPieces; state += kWarpSize) {
    sweeper.in[state] = 0;
    out[own * (pitch + kOutPadding) + state] = state < trellis.chain.states ? toWide(1) : 0;
  }
  for (bool backwards = false;; backwards = !backwards) {
    __syncthreads();
    sweeper.track.advance();
    if (int* joint = sweeper.track.template joint<int>()) {
      for (int state = laneIndex(); state < pitch; state += kWarpSize)
        joint[state] = sweeper.predicted[state];
    }
    if (sweeper.track.isActive()) sweeper.step(backward);
    if (__syncthreads_or(sweeper.track.isActive() ? 1 : 0) == 0) break;
    multiply<Octets, InFloat>(trellis.chain, packed + (backward ? offsetOf(pitch, pitch / 4) : 0),
                              in, out, backwards);
  }
  if (backward || !sweeper.track.exists() || laneIndex() > 0) return;
  trellis.pieces.settled[index] = sweeper.isSound;
  const bool ends = trellis.pieces.list[index].after == 0;
  trellis.lattice.scores[index] =
      sweeper.isSound ? sweeper.score + (ends ? log2(sweeper.lastSum) : 0) : 0;
}

// A warp per segment and start state, which gives a row of that segment's transfer matrix.
template <bool InFloat>
__global__ void __launch_bounds__(kMostWarps* kWarpSize, 2)
    transfersKernel(const Trellis trellis, const uint4* packed) {
  awaitPreviousKernel();
  constexpr int kRows = 8;
  extern __shared__ uint4 memory[];
  const int pitch = trellis.chain.pitch;
  const int states = trellis.chain.states;
  int* in = reinterpret_cast<int*>(memory);
  int* out = in + kRows * (pitch + kInPadding);
  const int own = warpIndex() % kRows;
  const int row = static_cast<int>(blockIdx.x) * kRows + own;
  Sweeper sweeper{trellis, Track(trellis, warpIndex() < kRows ? row / states : INT_MAX),
                  in + own * (pitch + kInPadding), out + own * (pitch + kOutPadding), row % states};
  for (int state = laneIndex(); state < pitch && warpIndex() < kRows; state += kWarpSize)
    sweeper.in[state] = out[own * (pitch + kOutPadding) + state] = 0;
  for (bool backwards = false;; backwards = !backwards) {
    __syncthreads();
    sweeper.track.advance();
    if (sweeper.track.isActive()) sweeper.step(false);
    for (int to = laneIndex(); sweeper.track.hasJustEnded() && to < states; to += kWarpSize) {
      trellis.lattice.joints[offsetOf(row, states) + to] =
          sweeper.isSound ? sweeper.score + log2(fromWide(sweeper.predicted[to])) : kNever;
    }
    if (__syncthreads_or(sweeper.track.isActive() ? 1 : 0) == 0) break;
    multiply<1, InFloat>(trellis.chain, packed, in, out, backwards);
  }
}

// Computes the posteriors, with `lanes` lanes per frame. The backward vector is overwritten with
// the onward vector v, for which forward[frame - 1][i] * transition[i][j] * v[j] is the posterior
// of the transition from i to j.
__global__ void __launch_bounds__(kThreads)
    posteriorsKernel(const Trellis trellis, int lanes, bool raised) {
  awaitPreviousKernel();
  const Piece piece = trellis.pieces.list[blockIdx.x];
  const Lattice& lattice = trellis.lattice;
  const bool smooths = lattice.backward != nullptr;
  const int perBlock = kThreads / lanes;
  const int rank = threadIndex() % lanes;
  bool isProven = true;
  for (int base = static_cast<int>(blockIdx.y) * perBlock; base < piece.length;
       base += static_cast<int>(gridDim.y) * perBlock) {
    const int frame = piece.first + lesser(base + threadIndex() / lanes, piece.length - 1);
    const int quads = base + threadIndex() / lanes < piece.length ? trellis.chain.pitch / 4 : 0;
    const size_t row = offsetOf(frame, quads);
    const auto backwardOf = [&](int i) {
      const int one = toWide(1);
      return smooths ? quadsOf<int>(lattice.backward)[row + i] : Quad<int>{{one, one, one, one}};
    };
    double total = 0;
    for (int i = rank; i < quads; i += lanes) {
      const Quad<int> forward = quadsOf<int>(lattice.forward)[row + i];
      const Quad<int> backward = backwardOf(i);
      for (int k = 0; k < 4; ++k) total += fromWide(forward[k]) * fromWide(backward[k]);
    }
    for (int other = 1; other < lanes; other *= 2)
      total += __shfl_xor_sync(kAllLanes, total, other);
    const double share = total > 0 ? 1 / total : 0;
    const double onward =
        frame == piece.first && piece.before == 0 ? 0 : share * lattice.scales[frame];
    const float peak = trellis.densities.peaks[trellis.densities.rowOf(frame)];
    for (int i = rank; i < quads; i += lanes) {
      const Quad<int> forward = quadsOf<int>(lattice.forward)[row + i];
      const Quad<float> logs = quadsOf<float>(trellis.densities.at(frame))[i];
      Quad<int> backward = backwardOf(i);
      Quad<float> posteriors;
      for (int k = 0; k < 4; ++k) {
        posteriors[k] = static_cast<float>(fromWide(forward[k]) * fromWide(backward[k]) * share);
        const double value = wideExp2(logs[k] - peak) * onward * fromWide(backward[k]);
        isProven = isProven && value <= kLargestOnward;
        backward[k] = toWide(value);
      }
      quadsOf<float>(lattice.posteriors)[row + i] = posteriors;
      if (smooths) quadsOf<int>(lattice.backward)[row + i] = backward;
    }
  }
  if (raised && !isProven) trellis.pieces.settled[blockIdx.x] = 0;
}

// Within 6e-5, relatively.
struct Agree {
  __device__ bool operator()(int a, int b) const { return abs(a - b) <= 64; }
};

}  // namespace

int lockstepPitch(int states) {
  const int pitch = detail::roundUp(states, kWarpSize);
  return sharedBytesFor(pitch, 8) <= detail::sharedMemoryPerBlock() ? pitch : 0;
}

void packWide(const Chain& chain, uint4* packed, cudaStream_t stream) {
  detail::LaunchShape shape = threadsFor(offsetOf(chain.pitch, chain.pitch / 4));
  shape.blocks.y = 2;
  launch(packKernel, shape, stream, chain, reinterpret_cast<Quad<int>*>(packed));
}

void makeWideTransfers(const Trellis& trellis, const uint4* packed, cudaStream_t stream) {
  Trellis scoresOnly = trellis;
  scoresOnly.lattice.forward = nullptr;
  const int rows = (trellis.pieces.count - trellis.pieces.wholeCount) * trellis.chain.states;
  const int warps = detail::clamped(divUp(trellis.chain.states, 16), 8, kMostWarps);
  launch(detail::hasSlowDoubles() ? transfersKernel<true> : transfersKernel<false>,
         {dim3(divUp(rows, 8)), dim3(warps * kWarpSize), sharedBytesFor(trellis.chain.pitch, 8)},
         stream, scoresOnly, packed);
}

void runWide(const Trellis& trellis, const uint4* packed, bool raised, cudaStream_t stream) {
  constexpr int kEnoughBlocks = 4096;
  const int pitch = trellis.chain.pitch;
  const int count = trellis.pieces.quickCount();
  const int directions = trellis.lattice.backward != nullptr ? 2 : 1;
  // Sixteen pieces halve the reads of a matrix that does not fit the cache, if that still leaves a
  // block for most multiprocessors.
  const bool inFloat = detail::hasSlowDoubles();
  const bool takesMore = !inFloat && pitch >= 256 && count * directions > 8 * multiprocessors() &&
                         sharedBytesFor(pitch, 16) <= detail::sharedMemoryPerBlock();
  const int pieces = takesMore ? 16 : 8;
  const int warps = detail::clamped(divUp(trellis.chain.states, 16), pieces, kMostWarps);
  launch(inFloat     ? sweepKernel<1, true>
         : takesMore ? sweepKernel<2, false>
                     : sweepKernel<1, false>,
         {dim3(divUp(count, pieces), directions), dim3(warps * kWarpSize),
          sharedBytesFor(pitch, pieces)},
         stream, trellis, packed);
  checkJoints<int>(trellis, directions, Agree{}, stream);
  if (trellis.lattice.forward == nullptr) return;
  const int lanes = lanesFor(pitch / 4);
  const int slices =
      lesser(divUp(trellis.pieces.longest, kThreads / lanes), divUp(kEnoughBlocks, count));
  launch(posteriorsKernel, {dim3(count, slices), kThreads}, stream, trellis, lanes, raised);
}

}  // namespace annex::hmm::cuda
