// The product of the packed transition matrix and a block's vectors, all in wide numbers.
#pragma once

#include <annex/detail/cuda/double_mma.cuh>

#include "cuda/chain/kernels.hpp"
#include "cuda/chain/wide.cuh"

namespace annex::hmm::cuda {

// Spreads the vectors of a block over the banks, for the product's reads and for its writes.
constexpr int kInPadding = 16;
constexpr int kOutPadding = 4;

// out = matrix * in for 8 * Octets vectors. Every other step goes through the matrix `backwards`,
// which finds the part that it read last still in the cache.
template <int Octets>
__device__ void multiplyDoubles(const Chain& chain, const uint4* packed, const int* in, int* out,
                                bool backwards) {
  const int tiles = divUp(chain.states, 16);
  const int g = laneIndex() / 4;
  const int q = laneIndex() % 4;
  for (int tile = warpIndex(); tile < tiles; tile += static_cast<int>(blockDim.x) / kWarpSize) {
    const int4* rows =
        reinterpret_cast<const int4*>(packed) + offsetOf(tile, chain.pitch * 4) + laneIndex();
    double sums[2][Octets][4] = {};
#pragma unroll 4
    for (int i = 0; i < tiles; ++i) {
      const int k = backwards ? tiles - 1 - i : i;
      const int4 upper = __ldg(rows + 2 * k * kWarpSize);
      const int4 lower = __ldg(rows + (2 * k + 1) * kWarpSize);
#pragma unroll
      for (int n = 0; n < Octets; ++n) {
        const Quad<int> x = quadsOf<int>(in + (8 * n + g) * (chain.pitch + kInPadding))[4 * k + q];
        detail::multiplyAdd(sums[0][n], fromWide(upper.x), fromWide(lower.x), fromWide(x[0]));
        detail::multiplyAdd(sums[1][n], fromWide(upper.y), fromWide(lower.y), fromWide(x[1]));
        detail::multiplyAdd(sums[0][n], fromWide(upper.z), fromWide(lower.z), fromWide(x[2]));
        detail::multiplyAdd(sums[1][n], fromWide(upper.w), fromWide(lower.w), fromWide(x[3]));
      }
    }
#pragma unroll
    for (int i = 0; i < 4 * Octets; ++i) {
      const int vector = i / 4 * 8 + 2 * q + i % 2;
      out[vector * (chain.pitch + kOutPadding) + 16 * tile + i % 4 / 2 * 8 + g] =
          toWide(sums[0][i / 4][i % 4] + sums[1][i / 4][i % 4]);
    }
  }
}

// The same in integers and floats, with the same range. A first loop over the columns finds the
// greatest product of each sum, and the second adds the products relative to that. A warp takes
// sixteen rows and four vectors at a time.
__device__ inline void multiplyFloats(const Chain& chain, const uint4* packed, const int* in,
                                      int* out, int vectors) {
  constexpr int kAtOnce = 4;
  const int tiles = divUp(chain.states, 16);
  const int parts = vectors / kAtOnce;
  const int q = laneIndex() % 4;
  for (int task = warpIndex(); task < tiles * parts;
       task += static_cast<int>(blockDim.x) / kWarpSize) {
    const int tile = task / parts;
    const int first = task % parts * kAtOnce;
    const Quad<int>* rows = quadsOf<int>(packed) + offsetOf(tile, chain.pitch * 4) + laneIndex();
    // Calls visit(half, vector, element of the matrix, element of the vector).
    const auto forProducts = [&](auto visit) {
      for (int k = 0; k < tiles; ++k) {
        const Quad<int> halves[] = {rows[2 * k * kWarpSize], rows[(2 * k + 1) * kWarpSize]};
#pragma unroll
        for (int v = 0; v < kAtOnce; ++v) {
          const Quad<int> x =
              quadsOf<int>(in + (first + v) * (chain.pitch + kInPadding))[4 * k + q];
#pragma unroll
          for (int i = 0; i < 8; ++i) visit(i / 4, v, halves[i / 4][i % 4], x[i % 4]);
        }
      }
    };
    // The sum of two wide numbers' bits is about the logarithm of their product.
    int shifts[2][kAtOnce] = {};
    forProducts(
        [&](int half, int v, int a, int x) { shifts[half][v] = greater(shifts[half][v], a + x); });
#pragma unroll
    for (int i = 0; i < 2 * kAtOnce; ++i) {
      int& shift = shifts[i % 2][i / 2];
      shift = exponentBitsOf(detail::warpMax<4>(shift)) - kFloatBias * kWideUnit;
    }
    float sums[2][kAtOnce] = {};
    forProducts([&](int half, int v, int a, int x) {
      sums[half][v] = fmaf(mantissaOf(a), rebiasedAsFloat(x + exponentBitsOf(a) - shifts[half][v]),
                           sums[half][v]);
    });
#pragma unroll
    for (int i = 0; i < 2 * kAtOnce; ++i) {
      const int rounded = (__float_as_int(detail::warpSum<4>(sums[i % 2][i / 2])) + 4) >> 3;
      const int wide = rounded + shifts[i % 2][i / 2] - kWideBias * kWideUnit;
      if (q == i / 2) {
        out[(first + q) * (chain.pitch + kOutPadding) + 16 * tile + i % 2 * 8 + laneIndex() / 4] =
            wide < kWideUnit ? 0 : wide;
      }
    }
  }
}

template <int Octets, bool InFloat>
__device__ void multiply(const Chain& chain, const uint4* packed, const int* in, int* out,
                         bool backwards) {
  if constexpr (InFloat) {
    multiplyFloats(chain, packed, in, out, 8 * Octets);
  } else {
    multiplyDoubles<Octets>(chain, packed, in, out, backwards);
  }
}

}  // namespace annex::hmm::cuda
