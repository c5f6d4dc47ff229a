// A wide number is the upper half of a double: four bytes with a double's range and 21 significant
// bits. Positive ones have the order of their bits.
#pragma once

#include "cuda/common.cuh"

namespace annex::hmm::cuda {

constexpr int kWideShift = 20;  // of the exponent
constexpr int kWideUnit = 1 << kWideShift;
constexpr int kWideBias = 1023;
constexpr int kFloatBias = 127;

__device__ __forceinline__ double fromWide(int bits) { return __hiloint2double(bits, 0); }

__device__ __forceinline__ int toWide(double value) {
  return __double2hiint(value) + (__double2loint(value) < 0 ? 1 : 0);
}

// 2^x with a float's precision, down to 2^-1022. Less than that, and NaN, give 0.
__device__ __forceinline__ double wideExp2(float x) {
  const float bounded = fmaxf(x, -kWideBias);
  const int whole = __float2int_rd(bounded);
  const int bits = __float_as_int(quickExp2(bounded - static_cast<float>(whole)));
  const int high = (bits >> 3) + (kWideBias - kFloatBias + whole) * kWideUnit;
  return whole > -kWideBias
             ? __hiloint2double(high, static_cast<int>(static_cast<unsigned>(bits) << 29))
             : 0;
}

// For products of wide numbers in float, where doubles are slow. One factor is split into its
// exponent, which is added to the other's bits with the shift that brings the product into a
// float's range, and its mantissa, which multiplies the result.
__device__ __forceinline__ int exponentBitsOf(int wide) { return wide & -kWideUnit; }

__device__ __forceinline__ float mantissaOf(int wide) {
  return __int_as_float(0x3f800000 | (wide & (kWideUnit - 1)) << 3);
}

// The float of a wide number whose exponent has been given a float's bias. 0 below that range.
__device__ __forceinline__ float rebiasedAsFloat(int bits) {
  return __int_as_float(greater(bits, 0) << 3);
}

// Four neighbouring values.
template <typename T>
struct alignas(16) Quad {
  T values[4];

  __device__ T& operator[](int i) { return values[i]; }
  __device__ T operator[](int i) const { return values[i]; }
};

template <typename T>
__device__ __forceinline__ Quad<T>* quadsOf(const void* array) {
  return static_cast<Quad<T>*>(const_cast<void*>(array));
}

}  // namespace annex::hmm::cuda
