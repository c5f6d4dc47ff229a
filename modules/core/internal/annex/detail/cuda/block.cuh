// Block-wide building blocks. All threads of a one-dimensional block must call them together.
#pragma once

#include <cstdint>

#include <annex/detail/cuda/warp.cuh>

namespace annex::detail {

struct BlockSums {
  int before;  // of the threads with a lower index
  int total;
};

__device__ __forceinline__ BlockSums blockSums(int value) {
  __shared__ int warpTotals[kWarpSize];
  const int inclusive = warpInclusiveSum(value);
  __syncthreads();  // an earlier call may still be reading
  if (laneIndex() == kWarpSize - 1) warpTotals[warpIndex()] = inclusive;
  __syncthreads();
  const int warps = static_cast<int>(blockDim.x) / kWarpSize;
  const int total = laneIndex() < warps ? warpTotals[laneIndex()] : 0;
  return {warpSum(laneIndex() < warpIndex() ? total : 0) + inclusive - value, warpSum(total)};
}

// Marks an item that takes no part in blockSelect.
template <typename Key>
constexpr Key kNoKey = ~Key{0};

// Radix selection. Returns a bound such that the keys up to it are the `wanted` smallest of
// keyOf(0) .. keyOf(count - 1), with any that tie with the last, or all if there are fewer.
template <int Threads, typename Key, typename KeyOf>
__device__ Key blockSelect(int count, int wanted, KeyOf keyOf) {
  constexpr int kDigitBits = 11;  // three passes settle a 32-bit key
  constexpr int kDigits = 1 << kDigitBits;
  constexpr int kDigitsPerThread = kDigits / Threads;
  __shared__ int histogram[kDigits];
  __shared__ int3 choice;  // the digit, how many of its keys are wanted, how many it has

  const int firstDigit = threadIndex() * kDigitsPerThread;
  Key low = 0;
  Key high = kNoKey<Key> - 1;
  for (int bits = 8 * sizeof(Key); bits > 0;) {
    const int shift = max(bits - kDigitBits, 0);
    for (int i = 0; i < kDigitsPerThread; ++i) histogram[firstDigit + i] = 0;
    __syncthreads();
#pragma unroll 4
    for (int item = threadIndex(); item < count; item += Threads) {
      const Key key = keyOf(item);
      if (key >= low && key <= high) atomicAdd(&histogram[(key - low) >> shift], 1);
    }
    __syncthreads();

    int mine = 0;
    for (int i = 0; i < kDigitsPerThread; ++i) mine += histogram[firstDigit + i];
    const BlockSums sums = blockSums(mine);
    if (sums.total <= wanted) break;
    for (int i = 0, before = sums.before; i < kDigitsPerThread; ++i) {
      const int size = histogram[firstDigit + i];
      if (before < wanted && wanted <= before + size) {
        choice = make_int3(firstDigit + i, wanted - before, size);
      }
      before += size;
    }
    __syncthreads();

    low += static_cast<Key>(choice.x) << shift;
    high = min(high, low + ((Key{1} << shift) - 1));
    wanted = choice.y;
    if (wanted == choice.z) break;
    bits = shift;
  }
  return high;
}

}  // namespace annex::detail
