// A uniform grid over 2-D points. Cells are numbered row by row, and a point outside the grid
// belongs to the nearest cell.
#pragma once

#include <cmath>

#include <annex/detail/view.hpp>

namespace annex::detail {

// `position` is in cells. NaN gives 0.
ANNEX_HD int clampedCell(float position, int cells) {
  return static_cast<int>(position > 0 ? lesser(position, static_cast<float>(cells - 1)) : 0);
}

// Point has the floats x and y.
template <typename Point>
struct CellGrid {
  Point origin;
  Point step;
  int cols;
  int rows;

  ANNEX_HD int cells() const { return cols * rows; }
  ANNEX_HD int colOf(float x) const { return clampedCell((x - origin.x) / step.x, cols); }
  ANNEX_HD int rowOf(float y) const { return clampedCell((y - origin.y) / step.y, rows); }
  ANNEX_HD int cellOf(Point point) const { return rowOf(point.y) * cols + colOf(point.x); }
  ANNEX_HD Point centreOf(int cell) const {
    const int row = cell / cols;
    return {origin.x + (static_cast<float>(cell % cols) + 0.5F) * step.x,
            origin.y + (static_cast<float>(row) + 0.5F) * step.y};
  }
};

}  // namespace annex::detail
