#include <algorithm>
#include <array>

#include <opencv2/core.hpp>

#include "sift/cpu/gradients.hpp"
#include "sift/cpu/stages.hpp"
#include "sift/descriptor_math.hpp"

#include <annex/detail/parallel_for.hpp>

namespace annex::sift::cpu {
namespace {

// Trilinear interpolation spreads a pixel over 2 x 2 cells and 2 directions. The sums are kept for
// each of the 5 x 5 squares between cell centres and each lower direction, with the eight trilinear
// weights side by side, so that adding a pixel is one vector addition.
constexpr int kGaps = kCells + 1;
constexpr int kCorners = 8;  // bit 2 the lower cell, bit 1 the right cell, bit 0 the next direction
using Shares = std::array<float, kCorners>;
using ShareTable = std::array<Shares, size_t{kGaps} * kGaps * kDirections>;

// Pixels per pass, which keeps the arrays in the cache and bounds them for huge keypoints.
constexpr int kBatch = 2048;

class Describer {
 public:
  void sum(const DescriptorWindow& window, float (&values)[kDescriptorSize]) {
    table_ = {};
    gradients_.reset(kBatch);
    const float decay = kWindowDecay / (window.cellWidth * window.cellWidth);
    for (int dy = window.rows.first; dy <= window.rows.last; ++dy) {
      const Span chord = window.chord(dy);
      for (int dx = chord.first; dx <= chord.last;) {
        const int count = std::min(chord.last - dx + 1, kBatch - gradients_.size());
        locate(window, dy, dx, count);
        gradients_.addRow(window.plane, window.row, window.col, dy, dx, count, decay);
        if (gradients_.size() == kBatch) addBatch(window);
        dx += count;
      }
    }
    addBatch(window);
    collect(values);
  }

 private:
  // Positions are measured in cells and run from 0 to 5, with the cell centres at 1 to 4.
  void locate(const DescriptorWindow& window, int dy, int dx, int count) {
    const int start = gradients_.size();
    const float cos = window.cos;
    const float sin = window.sin;
    const auto down = static_cast<float>(dy);
    for (int i = 0; i < count; ++i) {
      const auto across = static_cast<float>(dx + i);
      us_[start + i] = clamped(across * cos - down * sin, -kReach, kReach) + 2.5F;
      vs_[start + i] = clamped(across * sin + down * cos, -kReach, kReach) + 2.5F;
    }
  }

  void addBatch(const DescriptorWindow& window) {
    gradients_.finish();
    const int count = gradients_.size();
    const float* angles = gradients_.angles();
    const float* weights = gradients_.weights();
    const float zero = 2 * kDirections - window.direction * (kDirections / 360.0F);
    for (int i = 0; i < count; ++i) {
      const float turn = angles[i] * (kDirections / 360.0F) + zero;
      const int u = static_cast<int>(us_[i]);
      const int v = static_cast<int>(vs_[i]);
      const int t = static_cast<int>(turn);
      us_[i] -= static_cast<float>(u);
      vs_[i] -= static_cast<float>(v);
      ts_[i] = turn - static_cast<float>(t);
      entries_[i] = (v * kGaps + u) * kDirections + (t & (kDirections - 1));
    }
    // Along each axis a corner's weight is 1 - fraction or the fraction itself. Both are written as
    // base + slope * fraction.
    constexpr std::array<float, 4> kUBase{1, 1, 0, 0};
    constexpr std::array<float, 4> kUSlope{-1, -1, 1, 1};
    constexpr std::array<float, 4> kTBase{1, 0, 1, 0};
    constexpr std::array<float, 4> kTSlope{-1, 1, -1, 1};
    for (int i = 0; i < count; ++i) {
      const float u = us_[i];
      const float t = ts_[i];
      const float lower = weights[i] * vs_[i];
      const float upper = weights[i] - lower;
      Shares& shares = table_[entries_[i]];
#pragma GCC unroll 1
      for (int corner = 0; corner < 4; ++corner) {
        const float share =
            (kUBase[corner] + kUSlope[corner] * u) * (kTBase[corner] + kTSlope[corner] * t);
        shares[corner] += upper * share;
        shares[corner + 4] += lower * share;
      }
    }
    gradients_.reset(kBatch);
  }

  void collect(float (&values)[kDescriptorSize]) const {
    for (int i = 0; i < kDescriptorSize; ++i) {
      values[i] = 0;
      for (int corner = 0; corner < kCorners; ++corner) {
        const int v = i / (kCells * kDirections) + 1 - (corner >> 2);
        const int u = i / kDirections % kCells + 1 - (corner >> 1 & 1);
        const int t = (i - (corner & 1)) & (kDirections - 1);
        values[i] += table_[(v * kGaps + u) * kDirections + t][corner];
      }
    }
  }

  Gradients gradients_;
  ShareTable table_{};
  std::array<float, kBatch> us_{};
  std::array<float, kBatch> vs_{};
  std::array<float, kBatch> ts_{};
  std::array<int, kBatch> entries_{};
};

}  // namespace

void describe(const ScaleSpace& space, const KeypointList& keypoints, const DescriptorRows& out) {
  const auto describeRange = [&](int first, int end) {
    Describer describer;
    for (int i = first; i < end; ++i) {
      float values[kDescriptorSize];
      describer.sum(DescriptorWindow(space, keypoints.items[i]), values);
      normaliseDescriptor(values, out.root, [](float sum) { return sum; });
      if (out.asFloat) {
        std::copy_n(values, kDescriptorSize, reinterpret_cast<float*>(out.rows.row(i)));
      } else {
        std::copy_n(values, kDescriptorSize, out.rows.row(i));
      }
    }
  };
  detail::parallelForRanges(keypoints.counts->stored, describeRange, 8 * cv::getNumThreads());
}

}  // namespace annex::sift::cpu
