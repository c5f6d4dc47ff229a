// A warp's product of doubles, on tensor cores from sm_80 on.
//
// With g = lane / 4 and q = lane % 4, a lane holds
//   of A (16 x 4)   `upper`: row g, column q;  `lower`: row g + 8
//   of B (4 x 8)    row q, column g
//   of the sum      [0], [1]: row g, columns 2q and 2q + 1;  [2], [3]: row g + 8
#pragma once

#include <annex/detail/cuda/warp.cuh>

namespace annex::detail {

// sum += A B. Hopper runs the 8-row instruction at half the rate of the 16-row one.
__device__ __forceinline__ void multiplyAdd(double (&sum)[4], double upper, double lower,
                                            double b) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, "
      "{%0, %1, %2, %3};"
      : "+d"(sum[0]), "+d"(sum[1]), "+d"(sum[2]), "+d"(sum[3])
      : "d"(upper), "d"(lower), "d"(b));
#elif defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  for (int half = 0; half < 2; ++half) {
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
        : "+d"(sum[2 * half]), "+d"(sum[2 * half + 1])
        : "d"(half == 0 ? upper : lower), "d"(b));
  }
#else
#pragma unroll 1
  for (int k = 0; k < 4; ++k) {
    for (int i = 0; i < 4; ++i) {
      sum[i] += __shfl_sync(kAllLanes, i < 2 ? upper : lower, k, 4) *
                __shfl_sync(kAllLanes, b, (laneIndex() % 4 * 2 + i % 2) * 4 + k);
    }
  }
#endif
}

}  // namespace annex::detail
