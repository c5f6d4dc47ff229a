// An image as kernels read it, with OpenCV's border: a region of a larger image first takes that
// image's pixels, and beyond those the border is reflected.
#pragma once

#include <annex/detail/view.hpp>

namespace annex::detail {

// As cv::BORDER_REFLECT_101.
ANNEX_HD int reflected(int index, int size) {
  if (index >= 0 && index < size) return index;
  const int period = greater(2 * size - 2, 1);
  const int folded = (index < 0 ? -index : index) % period;
  return folded < size ? folded : period - folded;
}

struct ImagePlane {
  const uint8_t* data;
  int64_t step;
  int cols;
  int rows;
  // How many pixels there are around it.
  int16_t left, top, right, bottom;

  ANNEX_HD const uint8_t* row(int y) const { return data + step * y; }
  ANNEX_HD bool holds(int x, int y, int width, int height) const {
    return x >= 0 && y >= 0 && x + width <= cols && y + height <= rows;
  }
  // These take any index.
  ANNEX_HD int colAt(int x) const { return reflected(x + left, cols + left + right) - left; }
  ANNEX_HD const uint8_t* rowAt(int y) const {
    return row(reflected(y + top, rows + top + bottom) - top);
  }
};

}  // namespace annex::detail
