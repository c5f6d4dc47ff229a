// What a whole block does with a lower triangle of pieces, which are stored row after row.
#pragma once

#include "cuda/tile.cuh"

namespace annex::linalg::cuda {

ANNEX_HD constexpr int triangleSize(int side) { return side * (side + 1) / 2; }

// The row and column of a piece.
struct Cell {
  int y;
  int x;
};

__device__ __forceinline__ Cell cellInTriangle(int index) {
  int y = 0;
  while (index > y) index -= ++y;
  return {y, index};
}

// Calls body(item) with a warp per item. Which warp gets item 0 rotates with the block and with
// `turn`. A warp's index also selects its warp scheduler, so this spreads the serial steps over the
// schedulers.
template <typename Body>
__device__ __forceinline__ void forItems(int count, int turn, Body body) {
  const int warps = static_cast<int>(blockDim.x) / kWarpSize;
  const int first = static_cast<int>((uniform(warpIndex()) + turn + blockIdx.x) % warps);
#pragma unroll 1
  for (int item = first; item < count; item += warps) body(item);
}

// Subtracts `count` products, and ends with a barrier. If there are only one or two, each is cut
// into four parts so that more warps share the work.
template <typename ProductOf>
__device__ __forceinline__ void subtractAll(int count, ProductOf productOf) {
  if (count <= 2 && static_cast<int>(blockDim.x) > count * kWarpSize) {
    forItems(4 * count, 0, [&](int item) { subtract<2>(productOf(item / 4), item % 4 * 8); });
  } else {
    forItems(count, 0, [&](int item) { subtract<8>(productOf(item), 0); });
  }
  __syncthreads();
}

// Call it after a barrier. It also ends with one.
template <typename T>
__device__ __forceinline__ void factorTriangle(Piece<T>* pieces, int side) {
  const auto at = [&](int y, int x) { return pieces + triangleSize(y) + x; };
#pragma unroll 1
  for (int k = 0; k < side; ++k) {
    const int below = side - 1 - k;
    forItems(1, k, [&](int) { factor(*at(k, k)); });
    __syncthreads();
    if (below == 0) break;
    forItems(below, k, [&](int item) { divide(*at(k + 1 + item, k), *at(k, k)); });
    __syncthreads();
    subtractAll(triangleSize(below), [&](int item) {
      const Cell cell = cellInTriangle(item);
      const int y = k + 1 + cell.y;
      const int x = k + 1 + cell.x;
      return Product<T>{at(y, x), at(y, k), at(x, k)};
    });
  }
}

// A whole warp calls it. Returns 0, or the first bad pivot counted from 1.
template <typename T>
__device__ __forceinline__ int badPivotOf(const Piece<T>* pieces, int side) {
  for (int k = 0; k < side; ++k) {
    if (const int bad = badPivotOf(pieces[triangleSize(k) + k]); bad != 0)
      return kWarpSize * k + bad;
  }
  return 0;
}

template <typename T>
struct Pieces {
  Piece<T>* first;
  int side;

  __device__ Piece<T>* at(int y, int x) const { return first + triangleSize(y) + x; }
};

// For factorMatrix(). Fewer warps per block let more blocks be resident, so that others have work
// while one block is in a serial step.
inline int mediumThreads(int order, int count) {
  if (count < 512) return order <= 128 ? 128 : 256;
  return order <= 48 ? 32 : order <= 96 ? 64 : order <= 128 ? 128 : 256;
}

// Loads and factors a whole matrix, with look-ahead: while one warp factors a diagonal piece, the
// others apply the rest of the previous column and call finish(y, x) for its pieces.
// The warp that has loaded diagonal piece k calls prepare(k). At the end all warps can read all
// pieces.
template <typename T, typename Prepare, typename Finish>
__device__ __forceinline__ void factorMatrix(const Pieces<T>& pieces, View<const T> matrix,
                                             Prepare prepare, Finish finish) {
  const int side = pieces.side;
  const int warps = static_cast<int>(blockDim.x) / kWarpSize;
  // The number of warps is a power of two. The roles rotate, to spread them over the schedulers.
  const int role = uniform(warpIndex() + static_cast<int>(blockIdx.x)) & (warps - 1);
  const auto at = [&](int y, int x) { return pieces.at(y, x); };
  // Item 0 goes to the first warp, and the rest to the others.
  const auto beside = [&](int count, auto body) {
    const int step = warps == 1 ? 1 : role == 0 ? count : warps - 1;
#pragma unroll 1
    for (int item = role; item < count; item += step) body(item);
  };
  const auto placeOf = [&](Cell cell) {
    return placeIn(matrix, kWarpSize * cell.y, kWarpSize * cell.x);
  };
  beside(triangleSize(side), [&](int item) { prefetch(placeOf(cellInTriangle(item))); });
  beside(triangleSize(side), [&](int item) {
    const Cell cell = cellInTriangle(item);
    load(*at(cell.y, cell.x), placeOf(cell));
    if (cell.y == cell.x) prepare(cell.y);
    __syncwarp();
  });
#pragma unroll 1
  for (int k = 0;; ++k) {
    const int below = side - 1 - k;
    const int products = k > 0 ? triangleSize(below + 1) : 1;
    beside(products + (k > 0 ? below + 1 : 0), [&](int item) {
      if (item == 0) return factor(*at(k, k));
      if (item >= products) return finish(k + item - products, k - 1);
      const Cell cell = cellInTriangle(item);
      subtract<8>(
          Product<T>{at(k + cell.y, k + cell.x), at(k + cell.y, k - 1), at(k + cell.x, k - 1)}, 0);
    });
    __syncthreads();
#pragma unroll 1
    for (int item = role; item <= below; item += warps)
      item < below ? divide(*at(k + 1 + item, k), *at(k, k)) : finish(k, k);
    if (below == 0) return;
    __syncthreads();
#pragma unroll 1
    for (int part = role; part < 4; part += warps)
      subtract<2>(Product<T>{at(k + 1, k + 1), at(k + 1, k), at(k + 1, k)}, part * 8);
    __syncthreads();
  }
}

}  // namespace annex::linalg::cuda
