// The smaller eigenvalue, or Harris's measure, of each pixel's gradients. Corners of nearly equal
// strength must come in OpenCV's order, so this rounds wherever OpenCV's code for AVX2 does. That
// sums a block in double; here each sum carries its rounding error in a second float, which is as
// good and quick on any GPU.
#pragma once

#include <annex/detail/corner_search.hpp>
#include <annex/detail/cuda/launch.cuh>
#include <annex/detail/cuda/warp.cuh>

namespace annex::detail {

constexpr int kResponseSide = 32;
constexpr int kResponseThreads = 256;

// Knuth's two-sum.
__device__ __forceinline__ void addExactly(float2& sum, float term) {
  const float next = sum.x + term;
  const float taken = next - sum.x;
  sum = {next, sum.y + ((sum.x - (next - taken)) + (term - taken))};
}

// Radius is 0 if it is known only at run time.
template <typename Pixel, int Radius>
__device__ __forceinline__ float2 gradientAt(const CornerSearch& search, int x, int y) {
  const int radius = Radius > 0 ? Radius : search.radius;
  const bool isInside = search.image.holds(x - radius, y - radius, 2 * radius + 1, 2 * radius + 1);
  // The derivative and the smoothed value along a row.
  const auto filtered = [&](int dy) {
    const auto* row = reinterpret_cast<const Pixel*>(isInside ? search.image.row(y + dy)
                                                              : search.image.rowAt(y + dy));
    float2 sums{};
    for (int i = 0; i <= 2 * radius; ++i) {
      const auto value =
          static_cast<float>(row[isInside ? x + i - radius : search.image.colAt(x + i - radius)]);
      sums = {fmaf(search.derivative[i], value, sums.x), fmaf(search.smoothing[i], value, sums.y)};
    }
    return sums;
  };
  float2 gradient{filtered(0).x * search.smoothing[radius], 0};
  for (int i = 1; i <= radius; ++i) {
    const float2 above = filtered(-i);
    const float2 below = filtered(i);
    gradient = {fmaf(above.x + below.x, search.smoothing[radius + i], gradient.x),
                fmaf(below.y - above.y, search.derivative[radius + i], gradient.y)};
  }
  return gradient;
}

inline size_t responseSharedBytes(int blockSize) {
  const size_t side = kResponseSide + blockSize - 1;
  return sizeof(float2) * side * (side + kResponseSide);
}

// A block per tile. It also raises `largest`, the bits of the largest allowed response. Block is as
// Radius.
template <typename Pixel, int Radius, int Block>
__global__ void __launch_bounds__(kResponseThreads)
    responseKernel(const __grid_constant__ CornerSearch search, float* responses, int* largest) {
  constexpr int kWarps = kResponseThreads / kWarpSize;
  constexpr int kRowsPerThread = kResponseSide / kWarps;
  extern __shared__ float2 gradients[];
  awaitPreviousKernel();
  admitNextKernel();
  const int block = Block > 0 ? Block : search.blockSize;
  const int side = kResponseSide + block - 1;
  float2* rowSums = gradients + side * side;
  const int left = static_cast<int>(blockIdx.x) * kResponseSide;
  const int top = static_cast<int>(blockIdx.y) * kResponseSide;
  for (int i = threadIndex(); i < side * side; i += kResponseThreads)
    gradients[i] =
        gradientAt<Pixel, Radius>(search, reflected(left + i % side - block / 2, search.image.cols),
                                  reflected(top + i / side - block / 2, search.image.rows));

  float moments[3][kRowsPerThread];  // xx, xy and yy
#pragma unroll
  for (int moment = 0; moment < 3; ++moment) {
    __syncthreads();
    for (int y = warpIndex(); y < side; y += kWarps) {
      const auto productAt = [&](int i) {
        const float2 gradient = gradients[y * side + laneIndex() + i];
        return (moment < 2 ? gradient.x : gradient.y) * (moment < 1 ? gradient.x : gradient.y);
      };
      float2 sum{productAt(0), 0};
      for (int i = 1; i < block; ++i) addExactly(sum, productAt(i));
      rowSums[y * kResponseSide + laneIndex()] = sum;
    }
    __syncthreads();
#pragma unroll
    for (int k = 0; k < kRowsPerThread; ++k) {
      const float2* column =
          &rowSums[(warpIndex() * kRowsPerThread + k) * kResponseSide + laneIndex()];
      float2 sum = column[0];
      for (int i = 1; i < block; ++i) {
        addExactly(sum, column[i * kResponseSide].x);
        sum.y += column[i * kResponseSide].y;
      }
      moments[moment][k] = sum.x + sum.y;
    }
  }

  float most = 0;
#pragma unroll
  for (int k = 0; k < kRowsPerThread; ++k) {
    const int x = left + laneIndex();
    const int y = top + warpIndex() * kRowsPerThread + k;
    if (x >= search.image.cols || y >= search.image.rows) continue;
    const float xx = moments[0][k];
    const float xy = moments[1][k];
    const float yy = moments[2][k];
    const float half = 0.5F * xx - 0.5F * yy;
    const float response = search.usesHarris
                               ? xx * yy - xy * xy - search.k * ((xx + yy) * (xx + yy))
                               : 0.5F * xx + 0.5F * yy - sqrtf(xy * xy + half * half);
    responses[offsetOf(y, search.image.cols) + x] = response;
    if (search.mask.data == nullptr || search.mask(y, x) != 0) most = fmaxf(most, response);
  }
  const int bits = warpMax(__float_as_int(most));
  if (laneIndex() == 0 && bits > *static_cast<volatile int*>(largest)) atomicMax(largest, bits);
}

}  // namespace annex::detail
