// Transition counts after the scaled pass: the product of the forward and backward arrays over the
// frames, on tensor cores.
#include <annex/detail/cuda/mma.cuh>

#include "cuda/chain/kernels.hpp"
#include "cuda/common.cuh"

namespace annex::hmm::cuda {
namespace {

// A block per piece.
__global__ void clearUnsettledKernel(int quads, Pieces pieces, uint4* forward, uint4* backward) {
  awaitPreviousKernel();
  if (pieces.settled[blockIdx.x] != 0) return;
  const Piece piece = pieces.list[blockIdx.x];
  const size_t end = offsetOf(piece.first + piece.length, quads);
  for (size_t i = offsetOf(piece.first, quads) + threadIdx.x; i < end; i += kThreads)
    forward[i] = backward[i] = {0, 0, 0, 0};
}

// A lane's 4 x 4 block of frames and states. It is loaded as four states per frame, in high and low
// parts, and ofState() transposes it to four frames per state.
struct Square {
  uint4 frames[4];

  __device__ void load(const uint4* column, int quads, int first, int end) {
    for (int f = 0; f < 4; ++f)
      frames[f] = first + f < end ? __ldg(column + offsetOf(first + f, quads)) : uint4{0, 0, 0, 0};
  }

  __device__ uint4 ofState(int state) const {
    const unsigned pick = state % 2 == 0 ? 0x5410 : 0x7632;
    const auto high = [&](int f) { return state < 2 ? frames[f].x : frames[f].y; };
    const auto low = [&](int f) { return state < 2 ? frames[f].z : frames[f].w; };
    return {__byte_perm(high(0), high(1), pick), __byte_perm(high(2), high(3), pick),
            __byte_perm(low(0), low(1), pick), __byte_perm(low(2), low(3), pick)};
  }
};

// A warp per slab and square tile of the result, which is 32 * Side states on a side. The operands
// skip shared memory: the warps of a block share them through the cache.
template <int Side>
__global__ void __launch_bounds__(kThreads)
    pairsKernel(int pitch, const uint4* forward, const uint4* backward, Slabs slabs,
                float* partials) {
  awaitPreviousKernel();
  constexpr int kAhead = 32;
  const int quads = pitch / 4;
  const int across = pitch / (32 * Side);
  const auto warp = static_cast<int>(globalIndex() / kWarpSize);
  const int slab = warp / (across * across);
  if (slab >= slabs.count) return;
  const int from = warp / across % across * 8 * Side + laneIndex() / 4;
  const int to = warp % across * 8 * Side;
  const int q = laneIndex() % 4;
  const int end = slabs.endOf(slab);
  float sums[2 * Side][4 * Side][4] = {};
  for (int frame = slabs.beginOf(slab); frame < end; frame += 16) {
    Square left[Side];
    Square right[Side];
    for (int i = 0; i < Side; ++i) {
      left[i].load(forward + from + 8 * i, quads, frame + 4 * q, end);
      right[i].load(backward + to + laneIndex() / 4 + 8 * i, quads, frame + 4 * q, end);
    }
    const size_t ahead = offsetOf(lesser(frame + kAhead + laneIndex() % 16, end - 1), quads);
    for (int i = 0; i < Side; ++i)
      prefetch((laneIndex() < 16 ? forward + from / 8 * 8 : backward + to) + ahead + 8 * i);
#pragma unroll
    for (int m = 0; m < 2 * Side; ++m) {
      const uint4 even = left[m / 2].ofState(m % 2 * 2);
      const uint4 odd = left[m / 2].ofState(m % 2 * 2 + 1);
      const detail::SplitTile rows{{even.x, odd.x, even.y, odd.y}, {even.z, odd.z, even.w, odd.w}};
#pragma unroll
      for (int n = 0; n < 4 * Side; ++n)
        detail::multiplyAdd<detail::SplitType::BFloat16>(sums[m][n], rows,
                                                         right[n / 4].ofState(n % 4));
    }
  }
  auto* out = reinterpret_cast<float4*>(partials + offsetOf(slab, pitch * pitch));
#pragma unroll
  for (int m = 0; m < 2 * Side; ++m) {
#pragma unroll
    for (int i = 0; i < 4 * Side; ++i) {
      const int row = 4 * (from + m / 2 * 8) + m % 2 * 2 + i % 4 / 2;
      const int n = i / 4 * 4;
      out[row * quads + to + 2 * n + 2 * q + i % 2] = {
          sums[m][n][i % 4], sums[m][n + 1][i % 4], sums[m][n + 2][i % 4], sums[m][n + 3][i % 4]};
    }
  }
}

}  // namespace

void clearUnsettled(const Trellis& trellis, cudaStream_t stream) {
  launch(clearUnsettledKernel, {dim3(trellis.pieces.count), kThreads}, stream,
         trellis.chain.pitch / 4, trellis.pieces, reinterpret_cast<uint4*>(trellis.lattice.forward),
         reinterpret_cast<uint4*>(trellis.lattice.backward));
}

void addScaledPairs(const Trellis& trellis, Scratch scratch, double* totals, cudaStream_t stream) {
  // Tensor cores truncate when they add. With slabs of this length a count comes out at most 2e-5
  // too low, relatively, and by nearly the same factor for all counts.
  constexpr int kLongestSlab = 4096;
  const int pitch = trellis.chain.pitch;
  const auto* forward = reinterpret_cast<const uint4*>(trellis.lattice.forward);
  const auto* backward = reinterpret_cast<const uint4*>(trellis.lattice.backward);
  const int warps = pitch == 32 ? 1 : pitch * pitch / (64 * 64);
  sumInSlabs<float>(trellis.pieces.frames, divUp(16 * multiprocessors(), warps), kLongestSlab,
                    offsetOf(pitch, pitch), scratch, totals, stream,
                    [&](const Slabs& slabs, float* partials) {
                      launch(pitch == 32 ? pairsKernel<1> : pairsKernel<2>,
                             threadsFor(offsetOf(slabs.count, warps * kWarpSize)), stream, pitch,
                             forward, backward, slabs, partials);
                    });
}

}  // namespace annex::hmm::cuda
