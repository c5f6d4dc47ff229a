// A point's window, as the warp that tracks it holds it. Interpolation is in OpenCV's fixed point.
//
// The window's rows are cut into runs of seven pixels, which take eight bytes of two image rows. A
// lane works on a run at a time, and reads the image from a small copy called the patch.
#pragma once

#include <climits>

#include <annex/detail/cuda/warp.cuh>

#include "types.hpp"

namespace annex::video {

constexpr int kRunLength = 7;
// How far a window may move before its patch is loaded again.
constexpr int kPatchMargin = 4;

struct WindowShape {
  ANNEX_HD WindowShape(int windowWidth, int windowHeight, int imageChannels)
      : width(windowWidth),
        height(windowHeight),
        channels(imageChannels),
        runsPerRow(detail::divUp(width, kRunLength)),
        runs(runsPerRow * height * channels),
        patchWidth(kRunLength * runsPerRow + 1 + 2 * kPatchMargin),
        patchHeight(height + 1 + 2 * kPatchMargin),
        pitch(4 * (detail::divUp(patchWidth, 4) | 1)) {}

  // Four int4 for each run, and then the patch, of which a run may read one word too many.
  ANNEX_HD size_t bytes() const {
    return detail::roundUp<size_t>(
        size_t{64} * runs + detail::offsetOf(channels * patchHeight, pitch) + 4, 16);
  }

  int width;
  int height;
  int channels;
  int runsPerRow;
  int runs;
  int patchWidth;
  int patchHeight;
  int pitch;  // of the patch: an odd number of words, against bank conflicts
};

// The corner of a window between pixels.
struct Subpixel {
  __device__ explicit Subpixel(Place corner) {
    left = __float2int_rd(corner.x);
    top = __float2int_rd(corner.y);
    const float a = corner.x - static_cast<float>(left);
    const float b = corner.y - static_cast<float>(top);
    weights[0] = __float2int_rn((1 - a) * (1 - b) * 16384);
    weights[1] = __float2int_rn(a * (1 - b) * 16384);
    weights[2] = __float2int_rn((1 - a) * b * 16384);
    weights[3] = 16384 - weights[0] - weights[1] - weights[2];
  }

  __device__ int blendGradients(const int* upper, const int* lower) const {
    return (upper[0] * weights[0] + upper[1] * weights[1] + lower[0] * weights[2] +
            lower[1] * weights[3] + (1 << 13)) >>
           14;
  }
  // Two weights as the halves of a word.
  __device__ int pairOf(int row) const {
    return static_cast<int>(weights[2 * row] | static_cast<unsigned>(weights[2 * row + 1]) << 16);
  }

  int left;
  int top;
  int weights[4];
};

class FlowWindow {
 public:
  __device__ FlowWindow(const WindowShape& shape, uint8_t* memory)
      : shape_(shape),
        kept_(reinterpret_cast<int4*>(memory)),
        patch_(reinterpret_cast<int8_t*>(kept_ + 4 * shape.runs)),
        first_(placeOf(detail::laneIndex())),
        stride_(placeOf(detail::kWarpSize)) {}

  // Keeps the window's values and gradients, and gives this lane's sums of the gradients' products:
  // xx, xy and yy.
  __device__ void take(const ImagePlane& image, const Subpixel& at, float (&moments)[3]) {
    // The gradients reflect at the image's edge even if it is a region of a larger one.
    ImagePlane alone = image;
    alone.left = alone.top = alone.right = alone.bottom = 0;
    load(alone, at);
    forRuns([&](int run, const RunPlace& place) { takeGradients(image, at, run, place, moments); });
    if ((image.left | image.top | image.right | image.bottom) != 0 &&
        !image.holds(at.left, at.top, shape_.width + 1, shape_.height + 1))
      load(image, at);
    forRuns([&](int run, const RunPlace& place) {
      int values[8] = {};
      for (int& value : values) value = 256;
      interpolate(at, place, values);
      for (int& value : values) value = 256 - 512 * value;
      keep(run, 0, values);
    });
    left_ = INT_MAX / 2;  // so that the next image is loaded
  }

  // Calls visit(x, difference, dx, dy) for this lane's pixels of a window in another image, and
  // endRun() after each run. From x = width on, the gradients are 0.
  template <typename Visit, typename EndRun>
  __device__ void compare(const ImagePlane& image, const Subpixel& at, Visit visit, EndRun endRun) {
    if (static_cast<unsigned>(at.left - left_) > 2 * kPatchMargin ||
        static_cast<unsigned>(at.top - top_) > 2 * kPatchMargin)
      load(image, at);
    forRuns([&](int run, const RunPlace& place) {
      int values[8];
      int gradients[8];
      recall(run, 0, values);
      recall(run, 2, gradients);
      interpolate(at, place, values);
#pragma unroll
      for (int i = 0; i < kRunLength; ++i)
        visit(place.x + i, values[i], static_cast<int16_t>(gradients[i]), gradients[i] >> 16);
      endRun();
    });
  }

 private:
  struct RunPlace {
    int x;
    int y;
    int channel;
  };

  __device__ RunPlace placeOf(int run) const {
    const int row = run / shape_.runsPerRow;
    return {run % shape_.runsPerRow * kRunLength, row % shape_.height, row / shape_.height};
  }

  template <typename Visit>
  __device__ void forRuns(Visit visit) const {
    RunPlace place = first_;
    for (int run = detail::laneIndex(); run < shape_.runs; run += detail::kWarpSize) {
      visit(run, place);
      place = {place.x + stride_.x, place.y + stride_.y, place.channel + stride_.channel};
      if (place.x >= shape_.width)
        place = {place.x - kRunLength * shape_.runsPerRow, place.y + 1, place.channel};
      if (place.y >= shape_.height) place = {place.x, place.y - shape_.height, place.channel + 1};
    }
  }

  __device__ void keep(int run, int slot, const int (&words)[8]) const {
    kept_[slot * shape_.runs + run] = {words[0], words[1], words[2], words[3]};
    kept_[(slot + 1) * shape_.runs + run] = {words[4], words[5], words[6], words[7]};
  }
  __device__ void recall(int run, int slot, int (&words)[8]) const {
#pragma unroll
    for (int i = 0; i < 8; i += 4) {
      const int4 four = kept_[(slot + i / 4) * shape_.runs + run];
      words[i] = four.x, words[i + 1] = four.y, words[i + 2] = four.z, words[i + 3] = four.w;
    }
  }

  // The patch has a plane for each channel. Its bytes are 128 less than the image's, since the dot
  // product instruction takes signed weights only with signed bytes.
  __device__ void load(const ImagePlane& image, const Subpixel& at) {
    constexpr int kBatch = 16;
    left_ = at.left - kPatchMargin;
    top_ = at.top - kPatchMargin;
    const int rows = shape_.patchHeight;
    const bool hasAllRows = top_ >= 0 && top_ + rows <= image.rows;
    __syncwarp();
    for (int channel = 0; channel < shape_.channels; ++channel) {
      for (int x = detail::laneIndex(); x < shape_.patchWidth; x += detail::kWarpSize) {
        const int column = image.colAt(left_ + x) * shape_.channels + channel;
        int8_t* out = patch_ + channel * rows * shape_.pitch + x;
        for (int first = 0; first < rows; first += kBatch) {
          int bytes[kBatch];
          if (hasAllRows) {
#pragma unroll
            for (int i = 0; i < kBatch; ++i)
              bytes[i] = image.row(top_ + min(first + i, rows - 1))[column];
          } else {
#pragma unroll
            for (int i = 0; i < kBatch; ++i) bytes[i] = image.rowAt(top_ + first + i)[column];
          }
#pragma unroll
          for (int i = 0; i < kBatch; ++i) {
            if (first + i < rows)
              out[(first + i) * shape_.pitch] = static_cast<int8_t>(bytes[i] - 128);
          }
        }
      }
    }
    __syncwarp();
  }

  __device__ int offsetIn(const Subpixel& at, const RunPlace& place) const {
    return (place.channel * shape_.patchHeight + at.top - top_ + place.y) * shape_.pitch + at.left -
           left_ + place.x;
  }

  // Adds each pixel's weighted bytes to its value, and then drops nine bits.
  __device__ void interpolate(const Subpixel& at, const RunPlace& place, int (&values)[8]) const {
    const int offset = offsetIn(at, place);
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      const auto* words =
          reinterpret_cast<const unsigned*>(patch_ + (offset & ~3) + row * shape_.pitch);
      const unsigned low = __funnelshift_r(words[0], words[1], 8 * offset);
      const unsigned high = __funnelshift_r(words[1], words[2], 8 * offset);
      // From the bytes 0, 1, 4 and 5 on. Each also serves the pixel two further on.
      const unsigned fours[] = {low, __funnelshift_r(low, high, 8), high, high >> 8};
#pragma unroll
      for (int i = 0; i < kRunLength; ++i) {
        const auto four = static_cast<int>(fours[i / 4 * 2 + i % 2]);
        values[i] = i % 4 < 2 ? __dp2a_lo(at.pairOf(row), four, values[i])
                              : __dp2a_hi(at.pairOf(row), four, values[i]);
      }
    }
    for (int& value : values) value >>= 9;
  }

  // Scharr's, which OpenCV takes as 0 outside the image.
  __device__ void takeGradients(const ImagePlane& image, const Subpixel& at, int run,
                                const RunPlace& place, float (&moments)[3]) const {
    const int8_t* corner = patch_ + offsetIn(at, place) - shape_.pitch - 1;
    int dx[2][8];
    int dy[2][8];
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      int sums[10];
      int differences[10];
#pragma unroll
      for (int x = 0; x < 10; ++x) {
        const int8_t* upper = corner + row * shape_.pitch + x;
        sums[x] = 3 * (upper[0] + upper[2 * shape_.pitch]) + 10 * upper[shape_.pitch];
        differences[x] = upper[2 * shape_.pitch] - upper[0];
      }
#pragma unroll
      for (int x = 0; x < 8; ++x) {
        const bool isInside = image.holds(at.left + place.x + x, at.top + place.y + row, 1, 1);
        dx[row][x] = isInside ? sums[x + 2] - sums[x] : 0;
        dy[row][x] =
            isInside ? 3 * (differences[x] + differences[x + 2]) + 10 * differences[x + 1] : 0;
      }
    }
    int gradients[8] = {};
    int products[3] = {};
#pragma unroll
    for (int i = 0; i < kRunLength; ++i) {
      if (place.x + i >= shape_.width) continue;
      const int x = at.blendGradients(dx[0] + i, dx[1] + i);
      const int y = at.blendGradients(dy[0] + i, dy[1] + i);
      gradients[i] = (x & 0xffff) + y * 0x10000;
      products[0] += x * x, products[1] += x * y, products[2] += y * y;
    }
    keep(run, 2, gradients);
    for (int i = 0; i < 3; ++i) moments[i] += static_cast<float>(products[i]);
  }

  const WindowShape& shape_;
  // [slot][run]. The slots 0 and 1 have what turns a pixel's weighted bytes into its rounded
  // difference from the window, and 2 and 3 its gradients.
  int4* kept_;
  int8_t* patch_;
  RunPlace first_;   // of this lane
  RunPlace stride_;  // to its next run
  int left_ = 0;     // of the patch, in the image
  int top_ = 0;
};

}  // namespace annex::video
