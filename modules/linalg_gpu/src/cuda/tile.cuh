// Pieces of 32 x 32 in shared memory, and what one warp does with them.
//
// A piece is kept by columns. So a lane can fetch its row, or all lanes one column four values at a
// time, without bank conflicts. Beyond the matrix a piece is filled up with the identity.
#pragma once

#include <annex/detail/cuda/launch.cuh>
#include <annex/detail/cuda/warp.cuh>

#include "cuda/kernels.hpp"

namespace annex::linalg::cuda {

using detail::awaitPreviousKernel;
using detail::divUp;
using detail::kAllLanes;
using detail::kWarpSize;
using detail::laneIndex;
using detail::launch;
using detail::lesser;
using detail::threadIndex;
using detail::warpIndex;

// The widest load.
template <typename T>
struct alignas(16) Pack {
  static constexpr int kCount = 16 / sizeof(T);
  T values[kCount];
};

// With N below 32, that many lanes share a matrix, and several stand one below the other.
template <typename T, int N = kWarpSize>
struct alignas(16) Piece {
  // A factored piece has the reciprocal of each pivot below its column.
  T columns[N][kWarpSize + Pack<T>::kCount];

  __device__ Pack<T>& packAt(int row, int col) {
    return *reinterpret_cast<Pack<T>*>(&columns[col][row]);
  }
};

// Where a piece is in global memory. The sizes may exceed the piece's.
template <typename T>
struct Place {
  T* corner;
  size_t stride;
  int rows;
  int cols;
  bool onDiagonal;
};

template <typename T>
__device__ __forceinline__ Place<T> placeIn(View<T> matrix, int y, int x) {
  return {matrix.row(y) + x, matrix.step / sizeof(T), matrix.rows - y, matrix.cols - x, y == x};
}

// A lane per column. The loads pass the L1 cache by, since other blocks may just have written.
template <typename T, int N>
__device__ __forceinline__ void load(Piece<T, N>& piece, const Place<const T>& from) {
  constexpr int kPack = Pack<T>::kCount;
  const int col = laneIndex() % N;
  const T* source = from.corner + col;
  Pack<T> packs[N / kPack];
  if (N == kWarpSize && !from.onDiagonal && from.rows >= N) {
#pragma unroll
    for (int i = 0; i < N; ++i, source += from.stride)
      packs[i / kPack].values[i % kPack] = __ldcg(source);
  } else {
    const int first = from.onDiagonal ? col : 0;
    const unsigned count = detail::greater(from.rows - first, 0);
    const int unit = from.onDiagonal ? col : -1;
#pragma unroll
    for (int i = 0; i < N; ++i, source += from.stride) {
      packs[i / kPack].values[i % kPack] =
          static_cast<unsigned>(i - first) < count ? __ldcg(source) : T(i == unit ? 1 : 0);
    }
  }
#pragma unroll
  for (int p = 0; p < N / kPack; ++p) piece.packAt(laneIndex() - col + p * kPack, col) = packs[p];
}

template <typename T, int N>
__device__ __forceinline__ void store(Piece<T, N>& piece, const Place<T>& to) {
  constexpr int kPack = Pack<T>::kCount;
  const int col = laneIndex() % N;
  const int rows = col < to.cols ? to.rows : 0;
  T* target = to.corner + col;
#pragma unroll
  for (int p = 0; p < N / kPack; ++p) {
    const Pack<T> pack = piece.packAt(laneIndex() - col + p * kPack, col);
#pragma unroll
    for (int i = 0; i < kPack; ++i, target += to.stride) {
      if (p * kPack + i < rows) *target = pack.values[i];
    }
  }
}

// For a piece above the diagonal, which has all its rows.
template <typename T>
__device__ __forceinline__ void storeZeros(const Place<T>& to) {
  if (laneIndex() >= to.cols) return;
#pragma unroll 8
  for (int i = 0; i < kWarpSize; ++i) to.corner[i * to.stride + laneIndex()] = 0;
}

// Unless x is positive and finite, x times the result is NaN.
__device__ __forceinline__ float inverseRoot(float x) {
  const float estimate = rsqrtf(x);
  return fmaf(0.5F * estimate, fmaf(-x * estimate, estimate, 1), estimate);
}
__device__ __forceinline__ double inverseRoot(double x) { return rsqrt(x); }

// row[j] -= factor * column[j] for all j after k.
template <typename T, int N>
__device__ __forceinline__ void eliminate(T (&row)[N], int k, T factor, const T* column) {
  constexpr int kPack = Pack<T>::kCount;
#pragma unroll
  for (int p = 0; p < N / kPack; ++p) {
    if ((p + 1) * kPack <= k + 1) continue;
    const Pack<T> pack = reinterpret_cast<const Pack<T>*>(column)[p];
#pragma unroll
    for (int i = 0; i < kPack; ++i) {
      if (p * kPack + i > k) row[p * kPack + i] -= factor * pack.values[i];
    }
  }
}

// A lane holds a row in registers. Each column is shared before it is scaled, so that a step has
// one exchange between lanes, not two. A bad pivot becomes NaN, and so do all after it.
template <typename T, int N>
__device__ __forceinline__ void factor(Piece<T, N>& piece) {
  const int lane = laneIndex();
  const int y = lane % N;
  T row[N];
#pragma unroll
  for (int k = 0; k < N; ++k) row[k] = piece.columns[k][lane];
#pragma unroll
  for (int k = 0; k < N; ++k) {
    if (k > 0) piece.columns[k][lane] = row[k];
    __syncwarp();
    const T* column = &piece.columns[k][lane - y];
    const T scale = inverseRoot(column[k]);
    row[k] *= scale;
    eliminate(row, k, row[k] * scale, column);
  }
  const T square = piece.columns[y][lane];
  const T scale = inverseRoot(square);
  const T root = square * scale;
  __syncwarp();
#pragma unroll
  for (int k = 0; k < N; ++k) piece.columns[k][lane] = k < y ? row[k] : 0;
  piece.columns[y][lane] = fma(scale / 2, fma(-root, root, square), root);
  if (N == kWarpSize) piece.columns[y][kWarpSize] = scale;
  __syncwarp();
}

// Of the lane's matrix in a factored piece: 0, or the first bad pivot from 1.
template <typename T, int N>
__device__ __forceinline__ int badPivotOf(const Piece<T, N>& piece) {
  const int y = laneIndex() % N;
  const unsigned bad = __ballot_sync(kAllLanes, isnan(piece.columns[y][laneIndex()]));
  return __ffs(static_cast<int>(bad >> (laneIndex() - y) & kAllLanes >> (kWarpSize - N)));
}

template <typename T>
__device__ __forceinline__ void addReciprocals(Piece<T>& factored) {
  T* column = factored.columns[laneIndex()];
  column[kWarpSize] = 1 / column[laneIndex()];
}

// piece = piece * factored^-T, a lane per row.
template <typename T>
__device__ __forceinline__ void divide(Piece<T>& piece, const Piece<T>& factored) {
  T row[kWarpSize];
#pragma unroll
  for (int k = 0; k < kWarpSize; ++k) row[k] = piece.columns[k][laneIndex()];
#pragma unroll
  for (int k = 0; k < kWarpSize; ++k) {
    row[k] *= factored.columns[k][kWarpSize];
    eliminate(row, k, row[k], factored.columns[k]);
  }
#pragma unroll
  for (int k = 0; k < kWarpSize; ++k) piece.columns[k][laneIndex()] = row[k];
}

// target -= left * right^T
template <typename T>
struct Product {
  Piece<T>* target;
  Piece<T>* left;
  Piece<T>* right;
};

// A lane takes four rows of Cols columns, so the warp 4 Cols columns from `first`. The sum is
// formed apart from the target, whose rounding then comes once in 32 terms.
template <int Cols, typename T>
__device__ __forceinline__ void subtract(const Product<T>& product, int first) {
  constexpr int kPack = Pack<T>::kCount;
  const int y = laneIndex() % 8 * kPack;
  const int x = first + laneIndex() / 8 * Cols;
  T sums[Cols][4] = {};
#pragma unroll 8
  for (int k = 0; k < kWarpSize; ++k) {
    Pack<T> left[4 / kPack];
    for (int p = 0; p < 4 / kPack; ++p) left[p] = product.left->packAt(y + 8 * kPack * p, k);
    const auto* right = static_cast<const T*>(
        __builtin_assume_aligned(&product.right->columns[k][x], lesser<int>(16, Cols * sizeof(T))));
#pragma unroll
    for (int j = 0; j < Cols; ++j) {
      for (int i = 0; i < 4; ++i) sums[j][i] += left[i / kPack].values[i % kPack] * right[j];
    }
  }
#pragma unroll
  for (int j = 0; j < Cols; ++j) {
    for (int p = 0; p < 4 / kPack; ++p) {
      Pack<T> pack = product.target->packAt(y + 8 * kPack * p, x + j);
      for (int i = 0; i < kPack; ++i) pack.values[i] -= sums[j][p * kPack + i];
      product.target->packAt(y + 8 * kPack * p, x + j) = pack;
    }
  }
}

}  // namespace annex::linalg::cuda
