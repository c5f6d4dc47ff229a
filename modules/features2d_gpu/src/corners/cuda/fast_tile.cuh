// Rosten and Drummond's segment test on one tile, by one block. Most pixels fail a test of four of
// their circle's pixels, so those that pass are first gathered into a list, on which all lanes then
// have work.
#pragma once

#include <annex/detail/cuda/warp.cuh>

#include "corners/types.hpp"

namespace annex::corners {

constexpr int kFastThreads = 256;
constexpr int kFastPitch = kFastTileWidth + 8;

// In a tile, from the centre to the circle's pixel i.
template <int Circle>
__device__ __forceinline__ constexpr int offsetOnCircle(int i) {
  constexpr int kQuarter = Circle / 4;
  // The first quarter runs from straight down to the right.
  const int step = i % kQuarter;
  const int x = step;
  const int y = Circle == 16   ? detail::lesser(3, 4 - step)
                : Circle == 12 ? detail::lesser(2, 3 - step)
                               : 1;
  const int turns = i / kQuarter % 4;
  const int offset = turns % 2 == 0 ? y * kFastPitch + x : y - x * kFastPitch;
  return turns < 2 ? offset : -offset;
}

// The largest amount by which over half of the circle, in one arc, is darker or brighter than the
// centre. Each word holds a difference and its negative.
template <int Circle>
__device__ __forceinline__ int contrastAt(const uint8_t* centre, int threshold) {
  unsigned differences[Circle];
#pragma unroll
  for (int i = 0; i < Circle; ++i) {
    const int difference = *centre - centre[offsetOnCircle<Circle>(i)];
    differences[i] = (difference & 0xffff) - (static_cast<unsigned>(difference) << 16);
  }
  unsigned pairs[Circle];
#pragma unroll
  for (int i = 0; i < Circle; ++i)
    pairs[i] = __vmins2(differences[i], differences[(i + 1) % Circle]);
  unsigned best = 0;
#pragma unroll
  for (int i = 0; i < Circle; i += 2) {
    unsigned shared = pairs[i];  // by two arcs
#pragma unroll
    for (int k = 2; k < Circle / 2; k += 2) shared = __vmins2(shared, pairs[(i + k) % Circle]);
    best = __vmaxs2(best, __vmins2(shared, __vmaxs2(differences[(i + Circle - 1) % Circle],
                                                    differences[(i + Circle / 2) % Circle])));
  }
  if constexpr (Circle < 16) {
    // OpenCV's first test takes pixels 8 apart for opposite ones on every circle, and so asks for
    // more.
    unsigned passed = best;
#pragma unroll
    for (int i = 0; i < 8; ++i)
      passed = __vmins2(passed, __vmaxs2(differences[i], differences[(i + 8) % Circle]));
    if (detail::greater<int>(static_cast<int16_t>(passed), static_cast<int16_t>(passed >> 16)) <=
        threshold)
      return 0;
  }
  return static_cast<int>(max(best & 0xffff, best >> 16));
}

// Calls found(x, y, score) for each corner of the tile at (left, top), in no particular order.
template <int Circle, typename Found>
__device__ void searchFastTile(const ImagePlane& image, int left, int top, int threshold,
                               bool suppresses, Found found) {
  constexpr int kSize = kFastPitch * (kFastTileHeight + 8);
  __shared__ uint8_t pixels[kSize];
  __shared__ uint8_t contrasts[kSize];
  __shared__ uint16_t candidates[kSize];
  __shared__ int count;
  if (detail::threadIndex() == 0) count = 0;
#pragma unroll 4
  for (int i = detail::threadIndex(); i < kSize; i += kFastThreads) {
    pixels[i] = image.row(detail::clamped(
        top + i / kFastPitch - 4, 0,
        image.rows - 1))[detail::clamped(left + i % kFastPitch - 4, 0, image.cols - 1)];
    contrasts[i] = 0;
  }
  __syncthreads();

  // The tile and one pixel around it, of which OpenCV skips those within 3 of the image's edge.
  const int firstCol = left == 0 ? 7 : 3;
  const int endCol = min(kFastPitch - 3, image.cols - left + 1);
  const int end = min(kFastTileHeight + 5, image.rows - top + 1) * kFastPitch;
  for (int i = (top == 0 ? 7 : 3) * kFastPitch + detail::threadIndex(); i < end;
       i += kFastThreads) {
    if (i % kFastPitch < firstCol || i % kFastPitch >= endCol) continue;
    const auto at = [&](int quarter) -> int {
      return pixels[i + offsetOnCircle<Circle>(quarter * Circle / 4)];
    };
    const int brighter = min(max(at(0), at(2)), max(at(1), at(3))) - pixels[i];
    const int darker = pixels[i] - max(min(at(0), at(2)), min(at(1), at(3)));
    if (max(brighter, darker) > threshold)
      candidates[atomicAdd(&count, 1)] = static_cast<uint16_t>(i);
  }
  __syncthreads();

  for (int k = detail::threadIndex(); k < count; k += kFastThreads) {
    // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): it takes a thread's index for negative
    const int contrast = contrastAt<Circle>(&pixels[candidates[k]], threshold);
    if (contrast > threshold) contrasts[candidates[k]] = static_cast<uint8_t>(contrast);
  }
  __syncthreads();

  for (int k = detail::threadIndex(); k < count; k += kFastThreads) {
    // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): it takes a thread's index for negative
    const uint8_t* own = &contrasts[candidates[k]];
    const int x = candidates[k] % kFastPitch - 4;
    const int y = candidates[k] / kFastPitch - 4;
    if (*own == 0 || x < 0 || x >= kFastTileWidth || y < 0 || y >= kFastTileHeight) continue;
    int around = 1;  // the contrast that a score of 0 stands for
#pragma unroll
    for (int i = 0; i < 8; ++i) around = detail::greater<int>(around, own[offsetOnCircle<8>(i)]);
    if (!suppresses || *own > around) found(left + x, top + y, suppresses ? *own - 1 : 0);
  }
}

}  // namespace annex::corners
