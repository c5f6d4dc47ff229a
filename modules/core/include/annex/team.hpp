/// @file
/// The threads that work on one item together.
#pragma once

#include <annex/detail/view.hpp>

namespace annex {

#ifdef __CUDACC__
namespace detail {

// Combines each aligned group of Width lanes in a fixed order, and gives every lane the result. All
// 32 lanes must call it together.
template <int Width = 32, typename T, typename Combine>
__device__ __forceinline__ T warpReduce(T value, Combine combine) {
#pragma unroll
  for (int offset = Width / 2; offset > 0; offset /= 2)
    value = combine(value, __shfl_xor_sync(0xffffffffU, value, offset));
  return value;
}

}  // namespace detail
#endif

/// A warp on the GPU, and one thread on the CPU. All members must call sum() and reduce() together,
/// and in an objective they must all return the same cost.
class Team {
 public:
  ANNEX_HD int rank() const {
#ifdef __CUDA_ARCH__
    return static_cast<int>(threadIdx.x) % size();
#else
    return 0;
#endif
  }

  ANNEX_HD constexpr int size() const {
#ifdef __CUDA_ARCH__
    return 32;
#else
    return 1;
#endif
  }

  /// Gives every member the combination of all their values. `combine` must be commutative.
  template <typename T, typename Combine>
  ANNEX_HD T reduce(T value, [[maybe_unused]] Combine combine) const {
#ifdef __CUDA_ARCH__
    value = detail::warpReduce(value, combine);
#endif
    return value;
  }

  template <typename T>
  ANNEX_HD T sum(T value) const {
    return reduce(value, [](T a, T b) { return a + b; });
  }

  /// Makes what the members wrote visible to each other.
  ANNEX_HD void sync() const {
#ifdef __CUDA_ARCH__
    __syncwarp();
#endif
  }
};

}  // namespace annex
