// Gradients, and the fixed-point histograms that make their sums independent of scheduling.
#pragma once

#include <cuda_runtime.h>

#include <annex/detail/cuda/quick_math.cuh>

namespace annex::sift::cuda {

constexpr float kLog2E = 1.44269504F;

using detail::quickExp2;
using detail::quickInverse;
using detail::quickSqrt;

// Adding this constant, 1.5 * 2^23, to a small float rounds it to an integer, which then stands in
// the low bits of the sum. kRounderBits is the constant's own bit pattern.
constexpr float kRounder = 12582912.0F;
constexpr unsigned kRounderBits = 0x4b400000U;

// Hides how a value was computed, so that the compiler keeps it in a register through a loop
// instead of deriving it again on every pass.
__device__ __forceinline__ unsigned keepInRegister(unsigned value) {
  asm volatile("" : "+r"(value));
  return value;
}

__device__ __forceinline__ float keepInRegister(float value) {
  asm volatile("" : "+f"(value));
  return value;
}

__device__ __forceinline__ void addToShared(unsigned address, unsigned amount) {
  asm volatile("red.shared.add.u32 [%0], %1;" ::"r"(address), "r"(amount) : "memory");
}

struct Gradient {
  __device__ float magnitude() const { return quickSqrt(x * x + y * y); }

  // Returns origin + degrees * Bins / 360, with degrees from -45 to 315. It uses the polynomial of
  // cv::fastAtan2, because that function's error of 0.01 degrees can decide which bin a gradient
  // falls in.
  template <int Bins>
  __device__ float angle(float origin) const {
    constexpr float kUnit = Bins / 360.0F;
    const bool isSteep = fabsf(x) < fabsf(y);
    const float larger = isSteep ? y : x;
    const float slope = x * y * quickInverse(fmaf(larger, larger, 1e-36F));
    const float square = slope * slope;
    float factor = fmaf(-2.5397246F * kUnit, square, 8.9140005F * kUnit);
    factor = fmaf(factor, square, -18.667446F * kUnit);
    factor = fmaf(factor, square, 57.283627F * kUnit);
    float position = fmaf(factor, slope, origin);
    if (isSteep) position = (Bins / 4.0F + 2 * origin) - position;
    if (larger < 0) position += Bins / 2.0F;
    return position;
  }

  float x;
  float y;
};

// A lane works on a run: this many pixels of a row, from a multiple of that number on.
constexpr int kRun = 4;

// The gradients of the run at origin[index], which must not be in a plane's first or last row.
__device__ __forceinline__ void loadGradients(const float* origin, int index, int pitch,
                                              Gradient (&gradients)[kRun]) {
  // Without this the compiler forms each row's address from scratch, in 64 bits.
  asm("" : "+l"(origin));
  __builtin_assume(__isGlobal(origin));
  const float* at = origin + index;
  const auto above = *reinterpret_cast<const float4*>(origin + (index - pitch));
  const auto below = *reinterpret_cast<const float4*>(origin + (index + pitch));
  const auto own = *reinterpret_cast<const float4*>(at);
  gradients[0] = {own.y - at[-1], above.x - below.x};
  gradients[1] = {own.z - own.x, above.y - below.y};
  gradients[2] = {own.w - own.y, above.z - below.z};
  gradients[3] = {at[kRun] - own.z, above.w - below.w};
}

// A bin of a histogram in shared memory. Each lane adds to one of its copies.
struct Bin {
  static constexpr int kCopies = 8;
  static constexpr unsigned kBytes = 4 * kCopies;

  __device__ unsigned total() const {
    return low.x + low.y + low.z + low.w + high.x + high.y + high.z + high.w;
  }

  uint4 low;
  uint4 high;
};

// Converts votes to fixed point by means of denormals. For a float below 2^-125, the bit pattern is
// the value in units of 2^-149. A product that lands in that range is therefore rounded to fixed
// point by the multiplication itself, with no conversion instruction.
class FixedPoint {
 public:
  // `area` is an upper bound on the sum of the weights of all pixels in one bin. The scale is
  // chosen so that a bin cannot overflow 32 bits.
  __device__ explicit FixedPoint(float area) {
    constexpr float kLog2Steepest = 8.5F;  // no gradient exceeds 255 sqrt 2
    log2Scale_ = fminf(24, 32 - __log2f(area)) - kLog2Steepest;
  }

  // The same with units that are 2^`bits` times finer. The caller must know that nothing overflows.
  __device__ FixedPoint finer(float bits) const {
    FixedPoint result = *this;
    result.log2Scale_ += bits;
    return result;
  }

  // To scale a vote, add exponent() to the base-2 exponent of its weight, and pass the weighted
  // magnitude through shrunk(). This takes two steps because quickExp2() cannot return a denormal.
  __device__ float exponent() const { return log2Scale_ - 64; }
  // The product must not be fused into a later difference, which could then be -0: 2^31 units.
  __device__ static float shrunk(float value) { return __fmul_rn(value, 0x1p-85F); }
  __device__ static unsigned units(float tiny) { return __float_as_uint(tiny); }

  __device__ float valueOf(unsigned total) const {
    return static_cast<float>(total) * quickExp2(-log2Scale_);
  }

 private:
  float log2Scale_;
};

}  // namespace annex::sift::cuda
