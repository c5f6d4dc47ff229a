// The histogram of one descriptor, in shared memory.
//
// Trilinear interpolation adds a pixel to two adjacent rows, two columns and two directions. Of the
// two cells of a row one is even and one odd, and so for the directions. Each of those four
// combinations has eight banks of its own, one per copy of a bin. A lane's index selects its copy
// and the combination that it adds to first, so the 32 atomic additions of a warp have no bank
// conflicts.
#pragma once

#include <annex/detail/cuda/async_copy.cuh>
#include <annex/detail/cuda/warp.cuh>

#include "sift/cuda/gradient.cuh"
#include "sift/descriptor_math.hpp"

namespace annex::sift::cuda {

// The two bins on either side of a position: the nearest even one and the nearest odd one. Adding
// 2 * kRounder rounds to an even number. `oddRounder` is that too, or 2 more to get the next pair.
struct Split {
  __device__ Split(float position, float oddRounder) {
    const float even = position + 2 * kRounder;
    pairBits[0] = __float_as_uint(even);
    pairBits[1] = __float_as_uint(__fadd_rd(position, oddRounder));
    oddShare = fabsf(position - (even - 2 * kRounder));
  }

  static constexpr unsigned kZeroBits = kRounderBits + (1U << 23);  // those of 2 * kRounder

  unsigned pairBits[2];  // half of the bin's number, plus kZeroBits
  float oddShare;
};

// The bins are stored in four sheets, one per pair of directions. The 4 x 4 cells have a margin of
// one cell all round, which is added to but never read. So a row's last margin can be the next
// row's first, and a sheet's last margin the first of the next sheet or histogram.
class DescriptorHistogram {
 public:
  static constexpr int kCellsPerRow = kCells + 1;
  static constexpr int kCellsPerSheet = 26;  // 5 x 5, made even so that banks follow parity
  static constexpr int kBins = kCellsPerSheet * kDirections;
  static constexpr int kBinsAfterLast = 2 * (kCellsPerRow + 1);  // the last histogram's margin

  // `bins` must be aligned to 128 bytes.
  __device__ explicit DescriptorHistogram(Bin* bins) : bins_(bins) {
    const unsigned lane = detail::laneIndex();
    const unsigned oddDirection = lane / Bin::kCopies % 2;
    const unsigned oddCell = lane / (2 * Bin::kCopies);
    const unsigned base = detail::sharedAddress(bins) + lane % Bin::kCopies * 4 +
                          oddCell * kCellBytes - Split::kZeroBits * 2 * kCellBytes;
    address_[0] = keepInRegister(base + oddDirection * Bin::kBytes);
    address_[1] = keepInRegister(base + (1 - oddDirection) * Bin::kBytes);
    cellOrigin_ = keepInRegister(-static_cast<float>(oddCell));
    directionOrigin_ = -static_cast<float>(oddDirection);
    // A lane that counts from bin 1 finds its second bin, an even one, in the next pair.
    directionRounder_ = keepInRegister(2 * kRounder + static_cast<float>(2 * oddDirection));
  }

  // Where this lane has the direction 0, if the window is turned by `degrees`. A lane that adds to
  // odd bins first counts from bin 1.
  __device__ float originOfDirections(float degrees) const {
    return keepInRegister(fmaf(degrees, -kDirections / 360.0F, directionOrigin_));
  }

  // `u` and `v` run from 0 to 1 across the window and its margin.
  __device__ void add(float u, float v, float direction, float amount) const {
    constexpr float kAlmostAllRows = 4.9999995F;  // keeps rowAbove below 5
    const float rowAbove = __fmaf_rd(v, kAlmostAllRows, kRounder) - kRounder;
    const float lowerShare = fmaf(v, kAlmostAllRows, -rowAbove);
    const Split cells(fmaf(u, kCellsPerRow, fmaf(rowAbove, kCellsPerRow, cellOrigin_)),
                      2 * kRounder);
    const Split directions(direction, directionRounder_);
    const float toSecondDirection = __fmul_rn(amount, directions.oddShare);
#pragma unroll
    for (int d = 0; d < 2; ++d) {
      const unsigned sheet =
          keepInRegister(directions.pairBits[d] % (kDirections / 2) * kSheetBytes + address_[d]);
      const float toDirection = d == 0 ? amount - toSecondDirection : toSecondDirection;
      const float toSecondCell = __fmul_rn(toDirection, cells.oddShare);
#pragma unroll
      for (int c = 0; c < 2; ++c) {
        const unsigned at = keepInRegister(cells.pairBits[c] * 2 * kCellBytes + sheet);
        const float toCell = c == 0 ? toDirection - toSecondCell : toSecondCell;
        const float toLower = __fmul_rn(toCell, lowerShare);
        addToShared(at + c * kCellBytes, FixedPoint::units(toCell - toLower));
        addToShared(at + (c + kCellsPerRow) * kCellBytes, FixedPoint::units(toLower));
      }
    }
  }

  // Each lane reads four elements of the descriptor, one from each row of cells. Eight lanes in a
  // row have cells and directions of both parities, and so use all banks.
  __device__ static unsigned elementOf(int row) {
    return (row * kCells + ownColumn()) * kDirections + ownDirection();
  }

  __device__ void clear(int row) const {
    halfOf(row, 0) = {};
    halfOf(row, 1) = {};
  }

  __device__ unsigned total(int row) const { return Bin{halfOf(row, 0), halfOf(row, 1)}.total(); }

 private:
  static constexpr unsigned kCellBytes = 2 * Bin::kBytes;
  static constexpr unsigned kSheetBytes = kCellsPerSheet * kCellBytes;

  __device__ static unsigned ownColumn() { return threadIdx.x / 2 % 2 + threadIdx.x / 16 % 2 * 2; }
  __device__ static unsigned ownDirection() { return threadIdx.x % 2 + threadIdx.x / 4 % 4 * 2; }

  __device__ uint4& halfOf(int row, unsigned turn) const {
    const unsigned cell =
        ownDirection() / 2 * kCellsPerSheet + (row + 1) * kCellsPerRow + ownColumn() + 1;
    Bin& bin = bins_[2 * cell + ownDirection() % 2];
    return reinterpret_cast<uint4*>(&bin)[(threadIdx.x / 4 + turn) % 2];
  }

  Bin* bins_;
  unsigned address_[2];  // for the lane's first and second direction
  float cellOrigin_;
  float directionOrigin_;
  float directionRounder_;
};

}  // namespace annex::sift::cuda
