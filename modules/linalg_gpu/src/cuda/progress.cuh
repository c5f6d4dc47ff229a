// How the blocks of one launch tell each other which tiles are done. Each row of tiles has a
// counter of its finished tiles.
#pragma once

#include <cuda/atomic>

#include "cuda/tile.cuh"

namespace annex::linalg::cuda {

using AtomicCounter = ::cuda::atomic_ref<unsigned, ::cuda::thread_scope_device>;

// The whole warp spins until the counter reaches `needed`. Returns the count, which may be higher.
__device__ __forceinline__ int awaitCount(unsigned* counter, int needed) {
  int count = 0;
  do {
    count = static_cast<int>(AtomicCounter(*counter).load(::cuda::memory_order_acquire));
  } while (__any_sync(kAllLanes, count < needed) != 0);
  __syncwarp();
  return uniform(count);
}

// One thread calls it, after a barrier with those that stored the tile.
__device__ __forceinline__ void publishCount(unsigned* counter, int count) {
  AtomicCounter(*counter).store(count, ::cuda::memory_order_release);
}

// A matrix's diagonal tiles finish in order, so the first bad pivot is the first to be reported.
// `bad` counts from row `top`.
__device__ __forceinline__ void reportPivot(int* status, int top, int bad) {
  if (laneIndex() > 0) return;
  if (top == 0) {
    *status = bad;
  } else if (bad != 0) {
    atomicCAS(status, 0, top + bad);
  }
}

}  // namespace annex::linalg::cuda
