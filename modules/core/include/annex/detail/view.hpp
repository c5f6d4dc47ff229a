// Plain views of arrays, for code that compiles for both the host and the device.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#ifdef __CUDACC__
#define ANNEX_HD __host__ __device__ __forceinline__
#else
#define ANNEX_HD inline
#endif

namespace annex::detail {

// Rows of `cols` elements, `step` bytes apart. A null view stands for an absent array.
template <typename T>
struct View {
  T* data = nullptr;
  size_t step = 0;
  int rows = 0;
  int cols = 0;

  ANNEX_HD T* row(int y) const {
    using Byte = std::conditional_t<std::is_const_v<T>, const char, char>;
    return reinterpret_cast<T*>(reinterpret_cast<Byte*>(data) + step * y);
  }
  ANNEX_HD T& operator()(int y, int x) const { return row(y)[x]; }
  ANNEX_HD View rowRange(int first, int count) const {
    return {data == nullptr ? nullptr : row(first), step, count, cols};
  }
};

template <typename T>
ANNEX_HD constexpr T divUp(T value, T divisor) {
  return (value + divisor - 1) / divisor;
}

template <typename T>
ANNEX_HD constexpr T roundUp(T value, T multiple) {
  return divUp(value, multiple) * multiple;
}

ANNEX_HD constexpr size_t offsetOf(int row, int pitch) { return static_cast<size_t>(row) * pitch; }

// std::min, std::max and std::clamp are not available in device code.
template <typename T>
ANNEX_HD constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}

template <typename T>
ANNEX_HD constexpr T greater(T a, T b) {
  return a < b ? b : a;
}

template <typename T>
ANNEX_HD constexpr T clamped(T value, T low, T high) {
  return lesser(greater(value, low), high);
}

// Non-negative floats have the same order as their bits.
ANNEX_HD uint32_t bitsOf(float value) {
#ifdef __CUDA_ARCH__
  return __float_as_uint(value);
#else
  uint32_t bits = 0;
  std::memcpy(&bits, &value, sizeof bits);
  return bits;
#endif
}

ANNEX_HD float floatOfBits(uint32_t bits) {
#ifdef __CUDA_ARCH__
  return __uint_as_float(bits);
#else
  float value = 0;
  std::memcpy(&value, &bits, sizeof value);
  return value;
#endif
}

}  // namespace annex::detail
