// Transition counts after the wide pass: the product of each frame's forward vector and the next
// frame's onward vector, summed over the frames on tensor cores.
#include <annex/detail/cuda/double_mma.cuh>

#include "cuda/chain/kernels.hpp"
#include "cuda/chain/wide.cuh"

namespace annex::hmm::cuda {
namespace {

constexpr int kBlockThreads = 128;

// A warp per slab and tile of 32 by 32 * Across states. A lane reads four neighbouring states of
// one frame, which go to four different products. The warps of a block share reads through the
// cache.
template <int Across>
__global__ void __launch_bounds__(kBlockThreads, Across == 1 ? 4 : 2)
    pairsKernel(int pitch, const Quad<int>* forward, const Quad<int>* onward, Slabs slabs,
                double* partials) {
  awaitPreviousKernel();
  constexpr int kSteps = 2;
  constexpr int kAhead = 24;
  const int quads = pitch / 4;
  const int down = pitch / 32;
  const int across = divUp(down, Across);
  const auto warp = static_cast<int>(globalIndex() / kWarpSize);
  const int slab = warp / (down * across);
  if (slab >= slabs.count) return;
  const int g = laneIndex() / 4;
  const int q = laneIndex() % 4;
  const int from = warp % down * 8 + g;
  const int to = warp / down % across * 8 * Across;
  const int end = slabs.endOf(slab);
  Quad<int> left[kSteps];
  Quad<int> right[kSteps][Across];
  const auto read = [&](int step, int frame) {
    const size_t row = offsetOf(lesser(frame, end - 1), quads);
    const size_t ahead = offsetOf(lesser(frame + kAhead, end - 1), quads);
    left[step] = frame < end ? forward[row + from] : Quad<int>{};
    for (int n = 0; n < Across; ++n)
      right[step][n] = onward[row + lesser(to + 8 * n + g, quads - 1)];
    prefetch(g < 4 ? forward + ahead + from
                   : onward + ahead + lesser(to + g % 4 * 2 * Across, quads - 1));
  };
  double sums[2][4 * Across][4] = {};
  for (int step = 0; step < kSteps; ++step) read(step, slabs.beginOf(slab) + 4 * step + q);
  for (int frame = slabs.beginOf(slab); frame < end; frame += 4 * kSteps) {
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
#pragma unroll
      for (int i = 0; i < 8 * Across; ++i) {
        detail::multiplyAdd(sums[i % 2][i / 2], fromWide(left[step][i % 2 * 2]),
                            fromWide(left[step][i % 2 * 2 + 1]),
                            fromWide(right[step][i / 8][i / 2 % 4]));
      }
      read(step, frame + 4 * (kSteps + step) + q);
    }
  }
  double* out = partials + offsetOf(slab, pitch) * pitch;
#pragma unroll
  for (int i = 0; i < 32 * Across; ++i) {
    const int n = i / 8;
    const int col = 4 * (to + n / 4 * 8 + 2 * q + i % 2) + n % 4;
    if (col < pitch) out[offsetOf(4 * from + i % 8 / 2, pitch) + col] = sums[i % 8 / 4][n][i % 4];
  }
}

// The same in integers and floats, with a thread per slab and tile of 4 by 4 states. A product
// times its transition probability is a posterior, so that probability's exponent brings it into a
// float's range.
__global__ void __launch_bounds__(kThreads)
    floatPairsKernel(Chain chain, const Quad<int>* forward, const Quad<int>* onward, Slabs slabs,
                     double* partials) {
  awaitPreviousKernel();
  // Posteriors are scaled up by 2^100, so that they count down to 2^-226.
  constexpr int kHeadroom = 100;
  // Smaller factors give less than that, and are raised so that no sum of exponents overflows.
  constexpr int kLeastForward = (kWideBias - 760) * kWideUnit;
  constexpr int kLeastOnward = (kWideBias - 300) * kWideUnit;
  const int quads = chain.pitch / 4;
  const auto to = static_cast<int>(globalIndex() % quads);
  const auto from = static_cast<int>(globalIndex() / quads % quads);
  const auto slab = static_cast<int>(globalIndex() / quads / quads);
  if (slab >= slabs.count) return;
  int shifts[16];
#pragma unroll
  for (int i = 0; i < 16; ++i) {
    const int row = 4 * from + i / 4;
    const int col = 4 * to + i % 4;
    const int probability = row < chain.states && col < chain.states
                                ? __double2hiint(chain.transitions[row * chain.states + col])
                                : 0;
    const int exponent = greater(probability, toWide(kLeastWideTransition)) / kWideUnit - kWideBias;
    shifts[i] = (exponent + kHeadroom + kFloatBias - kWideBias) * kWideUnit;
  }
  float sums[16] = {};
#pragma unroll 2
  for (int frame = slabs.beginOf(slab); frame < slabs.endOf(slab); ++frame) {
    const Quad<int> left = forward[offsetOf(frame, quads) + from];
    const Quad<int> right = onward[offsetOf(frame, quads) + to];
#pragma unroll
    for (int i = 0; i < 16; ++i) {
      const int exponent =
          exponentBitsOf(greater(left[i / 4], kLeastForward)) - kWideBias * kWideUnit;
      sums[i] = fmaf(mantissaOf(left[i / 4]),
                     rebiasedAsFloat(greater(right[i % 4], kLeastOnward) + exponent + shifts[i]),
                     sums[i]);
    }
  }
#pragma unroll
  for (int i = 0; i < 16; ++i) {
    partials[(offsetOf(slab, chain.pitch) + 4 * from + i / 4) * chain.pitch + 4 * to + i % 4] =
        sums[i] * fromWide(kFloatBias * kWideUnit - shifts[i]);
  }
}

}  // namespace

void addWidePairs(const Trellis& trellis, Scratch scratch, double* totals, cudaStream_t stream) {
  const int pitch = trellis.chain.pitch;
  const int across = pitch == 32 || pitch == 96 ? 1 : 2;
  const int warps = pitch / 32 * divUp(pitch / 32, across);
  const auto* forward = reinterpret_cast<const Quad<int>*>(trellis.lattice.forward);
  const auto* onward = reinterpret_cast<const Quad<int>*>(trellis.lattice.backward) + pitch / 4;
  if (trellis.pieces.frames == 1) return;
  if (detail::hasSlowDoubles()) {
    constexpr int kLongestSlab = 1024;
    const size_t threads = offsetOf(pitch / 4, pitch / 4);
    return sumInSlabs<double>(trellis.pieces.frames - 1, slabsFor(threads), kLongestSlab,
                              offsetOf(pitch, pitch), scratch, totals, stream,
                              [&](const Slabs& slabs, double* partials) {
                                launch(floatPairsKernel, threadsFor(slabs.count * threads), stream,
                                       trellis.chain, forward, onward, slabs, partials);
                              });
  }
  sumInSlabs<double>(
      trellis.pieces.frames - 1, greater(16 * multiprocessors() / warps, 1), kAnyLength,
      offsetOf(pitch, pitch), scratch, totals, stream, [&](const Slabs& slabs, double* partials) {
        const int blocks = divUp(slabs.count * warps, kBlockThreads / kWarpSize);
        launch(across == 1 ? pairsKernel<1> : pairsKernel<2>, {dim3(blocks), kBlockThreads}, stream,
               pitch, forward, onward, slabs, partials);
      });
}

}  // namespace annex::hmm::cuda
