// Operations of one warp on pieces. A piece is a 32 x 32 block of a matrix in shared memory.
//
// A piece is stored column-major with padding, so there are no bank conflicts when each lane reads
// its own row, or when all lanes read one column four values at a time. The part of a piece that
// lies outside the matrix is filled from the identity matrix.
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

// The shuffle tells the compiler that all lanes have the same value. Within a branch that it takes
// for divergent, each __syncwarp() is a real barrier, and factor() spills registers around those.
__device__ __forceinline__ int uniform(int value) { return __shfl_sync(kAllLanes, value, 0); }

// The values of one 16-byte load, the widest that a thread can make.
template <typename T>
struct alignas(16) Pack {
  static constexpr int kCount = 16 / sizeof(T);
  T values[kCount];
};

// If N is below 32, the piece holds 32 / N small matrices one below the other, and N lanes work on
// each.
template <typename T, int N = kWarpSize>
struct alignas(16) Piece {
  // A factored piece has the reciprocal of each pivot below its column.
  T columns[N][kWarpSize + Pack<T>::kCount];

  __device__ Pack<T>& packAt(int row, int col) {
    return *reinterpret_cast<Pack<T>*>(&columns[col][row]);
  }
};

// The position of a piece in global memory. `rows` and `cols` count to the end of the matrix, so
// they may exceed the piece's size.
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

// Brings a piece into the L2 cache, with a lane per row.
template <typename T>
__device__ __forceinline__ void prefetch(const Place<const T>& from) {
  constexpr int kPerRequest = 64 / sizeof(T);
  const int cols = from.onDiagonal ? laneIndex() + 1 : kWarpSize;
#pragma unroll
  for (int x = 0; x < kWarpSize; x += kPerRequest) {
    if (laneIndex() < from.rows && x < cols)
      asm volatile("prefetch.global.L2 [%0];" ::"l"(from.corner + laneIndex() * from.stride + x));
  }
}

// A lane per column. The loads bypass the L1 cache, since another block may just have written the
// data.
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
#pragma unroll
    for (int i = 0; i < N; ++i, source += from.stride) {
      packs[i / kPack].values[i % kPack] =
          static_cast<unsigned>(i - first) < count ? __ldcg(source) : T{0};
    }
  }
#pragma unroll
  for (int p = 0; p < N / kPack; ++p) piece.packAt(laneIndex() - col + p * kPack, col) = packs[p];
  if (from.onDiagonal && col >= from.rows) piece.columns[col][laneIndex()] = 1;
}

template <typename T, int N>
__device__ __forceinline__ void store(Piece<T, N>& piece, const Place<T>& to) {
  constexpr int kPack = Pack<T>::kCount;
  const int col = laneIndex() % N;
  const int rows = col < to.cols ? to.rows : 0;
  T* target = to.corner + col;
  if (N == kWarpSize && to.rows >= N && to.cols >= N) {
#pragma unroll
    for (int p = 0; p < N / kPack; ++p) {
      const Pack<T> pack = piece.packAt(p * kPack, col);
#pragma unroll
      for (int i = 0; i < kPack; ++i, target += to.stride) *target = pack.values[i];
    }
    return;
  }
#pragma unroll
  for (int p = 0; p < N / kPack; ++p) {
    const Pack<T> pack = piece.packAt(laneIndex() - col + p * kPack, col);
#pragma unroll
    for (int i = 0; i < kPack; ++i, target += to.stride) {
      if (p * kPack + i < rows) *target = pack.values[i];
    }
  }
}

// Zeroes a piece above the diagonal. Such a piece always has all 32 rows inside the matrix.
template <typename T>
__device__ __forceinline__ void storeZeros(const Place<T>& to) {
  constexpr int kPack = Pack<T>::kCount;
  constexpr int kPerRow = kWarpSize / kPack;
  if (to.cols >= kWarpSize &&
      (reinterpret_cast<size_t>(to.corner) | to.stride * sizeof(T)) % 16 == 0) {
    T* target = to.corner + laneIndex() / kPerRow * to.stride + laneIndex() % kPerRow * kPack;
#pragma unroll 8
    for (int i = 0; i < kPerRow; ++i, target += kPack * to.stride)
      *reinterpret_cast<uint4*>(target) = {};
    return;
  }
  if (laneIndex() >= to.cols) return;
#pragma unroll 8
  for (int i = 0; i < kWarpSize; ++i) to.corner[i * to.stride + laneIndex()] = 0;
}

// 1 / sqrt(x). Unless x is positive and finite, x times the result is NaN, which marks a bad pivot.
__device__ __forceinline__ float inverseRoot(float x) {
  const float estimate = rsqrtf(x);
  return fmaf(0.5F * estimate, fmaf(-x * estimate, estimate, 1), estimate);
}
// Unlike rsqrt() it has no branch, so other work can be scheduled within it. A subnormal x is bad
// too.
__device__ __forceinline__ double inverseRoot(double x) {
  double estimate = 0;
  asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(estimate) : "d"(x));
  const double error = fma(-x * estimate, estimate, 1.0);
  return fma(estimate * error, fma(error, 0.375, 0.5), estimate);
}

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

// Factors a piece in place, with each lane holding one row in registers. Each column is written to
// shared memory before it is scaled by its pivot, so that a step needs one exchange between lanes
// instead of two. A bad pivot becomes NaN, and so do all pivots after it.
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

// Among this lane's group of N, the first for which `holds` is true, counted from 1; or 0.
template <int N>
__device__ __forceinline__ int firstOf(bool holds) {
  const unsigned all = __ballot_sync(kAllLanes, holds);
  return __ffs(static_cast<int>(all >> (laneIndex() / N * N) & kAllLanes >> (kWarpSize - N)));
}

// The status of this lane's matrix in a factored piece: 0, or the first bad pivot counted from 1.
template <typename T, int N>
__device__ __forceinline__ int badPivotOf(const Piece<T, N>& piece) {
  return firstOf<N>(isnan(piece.columns[laneIndex() % N][laneIndex()]));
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

// Each lane computes four rows by Cols columns, so the warp covers 4 * Cols columns from `first`.
// The 32 products are summed before they are subtracted, so the target is rounded once instead of
// 32 times.
template <int Cols, typename T>
__device__ __forceinline__ void subtract(const Product<T>& product, int first) {
  constexpr int kPack = Pack<T>::kCount;
  // A wide load takes half the time if neighbouring lanes, or those two apart, read the same
  // address.
  const int y = laneIndex() / 2 % 8 * kPack;
  const int x = first + (laneIndex() / 16 * 2 + laneIndex() % 2) * Cols;
  T sums[Cols][4] = {};
#pragma unroll 8
  for (int k = 0; k < kWarpSize; ++k) {
    Pack<T> left[4 / kPack];
    // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): it takes a warp's index for negative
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
