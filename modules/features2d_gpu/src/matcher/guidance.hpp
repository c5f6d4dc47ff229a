// Guided matching on either back end: which train keypoints agree with a query under a pair's
// geometry, and a grid that finds them without testing all.
#pragma once

#include <cmath>

#include <annex/detail/cell_grid.hpp>

#include "matcher/types.hpp"

namespace annex::match {

// The geometry that restricts a search.
struct Guidance {
  const double* model;  // 3 x 3, from the pair's first image to its second; null for no restriction
  float threshold;      // pixels
  bool isEpipolar;
  bool isReversed;  // the queries are of the second image
};

struct Box {
  Point low{INFINITY, INFINITY};
  Point high{-INFINITY, -INFINITY};

  ANNEX_HD void add(const Box& other) {
    low = {lesser(low.x, other.low.x), lesser(low.y, other.low.y)};
    high = {greater(high.x, other.high.x), greater(high.y, other.high.y)};
  }
};

ANNEX_HD bool isFinite(Point p) { return fabsf(p.x) + fabsf(p.y) < INFINITY; }

// The function a x + b y + c.
struct Linear {
  float a, b, c;

  ANNEX_HD float at(Point p) const { return a * p.x + b * p.y + c; }
  ANNEX_HD float largestIn(const Box& box) const {
    return greater(greater(fabsf(at(box.low)), fabsf(at(box.high))),
                   greater(fabsf(at({box.low.x, box.high.y})), fabsf(at({box.high.x, box.low.y}))));
  }
  // More than the rounding error of at() anywhere in the box.
  ANNEX_HD float slackIn(const Box& box) const {
    return 1e-5F * (fabsf(a) * greater(fabsf(box.low.x), fabsf(box.high.x)) +
                    fabsf(b) * greater(fabsf(box.low.y), fabsf(box.high.y)) + fabsf(c));
  }
};

// The points at which `line` is between -reach and reach.
struct Band {
  Linear line;
  float reach;
};

// Tells which train keypoints agree with one query keypoint: those within the threshold by
// Sampson's distance, or in the second image. The test is the same in both directions.
class Gate {
 public:
  ANNEX_HD Gate(const Guidance& guide, Point query) : guide_(guide), query_(query) {
    double largest = 0;
    for (int i = 0; i < 9; ++i) largest = greater(largest, std::abs(guide.model[i]));
    isOpen_ = largest > 0 && largest < HUGE_VAL && isFinite(query);
    const double scale = 1 / largest;
    // F's transpose is the F of the reversed pair.
    const bool transposes = guide.isEpipolar && guide.isReversed;
    for (int i = 0; i < 9; ++i)
      m_[i] = static_cast<float>(guide.model[transposes ? i % 3 * 3 + i / 3 : i] * scale);
    for (int i = 0; i < 3; ++i) image_[i] = row(i).at(query);
  }

  // False if it admits nothing.
  ANNEX_HD bool isOpen() const { return isOpen_; }

  ANNEX_HD bool admits(Point p) const {
    const float squaredThreshold = guide_.threshold * guide_.threshold;
    if (guide_.isEpipolar) {
      const float miss = epipolarLine().at(p);
      const float a = column(0).at(p);
      const float b = column(1).at(p);
      return miss * miss <
             squaredThreshold * (image_[0] * image_[0] + image_[1] * image_[1] + a * a + b * b);
    }
    const auto mapped = [&](int i) { return guide_.isReversed ? row(i).at(p) : image_[i]; };
    const Point second = guide_.isReversed ? query_ : p;
    const float dx = mapped(0) - second.x * mapped(2);
    const float dy = mapped(1) - second.y * mapped(2);
    return dx * dx + dy * dy < squaredThreshold * mapped(2) * mapped(2);
  }

  // Every admitted point of the box lies in band 0 and in band 1.
  ANNEX_HD Band band(int axis, const Box& box) const {
    if (guide_.isEpipolar) {
      const float a = column(0).largestIn(box);
      const float b = column(1).largestIn(box);
      return {epipolarLine(), guide_.threshold * sqrtf(image_[0] * image_[0] +
                                                       image_[1] * image_[1] + a * a + b * b)};
    }
    if (!guide_.isReversed) {
      return {{axis == 0 ? -image_[2] : 0, axis == 0 ? 0 : -image_[2], image_[axis]},
              guide_.threshold * fabsf(image_[2])};
    }
    const float target = axis == 0 ? query_.x : query_.y;
    const Linear along = row(axis);
    const Linear depth = row(2);
    return {{along.a - target * depth.a, along.b - target * depth.b, along.c - target * depth.c},
            guide_.threshold * depth.largestIn(box) + along.slackIn(box)};
  }

 private:
  ANNEX_HD Linear row(int i) const { return {m_[3 * i], m_[3 * i + 1], m_[3 * i + 2]}; }
  ANNEX_HD Linear column(int i) const { return {m_[i], m_[3 + i], m_[6 + i]}; }
  ANNEX_HD Linear epipolarLine() const { return {image_[0], image_[1], image_[2]}; }

  Guidance guide_;
  Point query_;
  bool isOpen_;
  float m_[9];
  float image_[3];  // the query's epipolar line, or its mapped point
};

struct alignas(16) GridEntry {
  Point point;
  int row;
};

// The finite keypoints of a set, sorted by their cell in a square grid over their bounding box.
// Cells are numbered row by row, so a run of cells in one row is a run of entries.
struct PointGrid {
  static constexpr int kMostSide = 64;
  // About four points to a cell.
  static int sideFor(int points) {
    return detail::clamped(static_cast<int>(std::sqrt(points / 4.0)), 1, kMostSide);
  }

  ANNEX_HD int cells() const { return side * side; }
  ANNEX_HD Point cellSize() const {
    const auto count = static_cast<float>(side);
    return {(box.high.x - box.low.x) / count, (box.high.y - box.low.y) / count};
  }
  ANNEX_HD int cellOf(Point p) const {
    return detail::CellGrid<Point>{box.low, cellSize(), side, side}.cellOf(p);
  }

  Box box;
  int side;
  int* starts;  // of each cell in `entries`, and the end of the last
  GridEntry* entries;
};

// Lists the rows that a gate admits. In each row of the grid it tests only the cells that both of
// the gate's bands cross.
class Candidates {
 public:
  ANNEX_HD Candidates(const Gate& gate, const PointGrid& grid)
      : gate_(gate),
        grid_(grid),
        first_(gate.band(0, grid.box), grid),
        second_(gate.band(1, grid.box), grid),
        gridRow_(gate.isOpen() ? 0 : grid.side) {}

  // Returns -1 after the last.
  ANNEX_HD int next() {
    for (;;) {
      if (entry_ < end_) {
        const GridEntry entry = grid_.entries[entry_++];
        if (gate_.admits(entry.point)) return entry.row;
      } else if (gridRow_ < grid_.side) {
        enter(gridRow_++);
      } else {
        return -1;
      }
    }
  }

 private:
  // In grid row r, a band lies within `reach` columns of column start + r * slope.
  struct Track {
    ANNEX_HD Track(const Band& band, const PointGrid& grid) {
      constexpr float kMargin = 1.01F;
      const float width = kMargin * band.reach + band.line.slackIn(grid.box);
      const float perRow = band.line.b * grid.cellSize().y;
      // A level band is tilted, by less than the margin allows, to avoid dividing by 0.
      const float level = band.line.a * grid.cellSize().x;
      const float perColumn = copysignf(greater(fabsf(level), 1e-5F * width), level);
      start = -(band.line.at(grid.box.low) + perRow / 2) / perColumn;
      slope = -perRow / perColumn;
      reach = (width + kMargin * fabsf(perRow) / 2) / fabsf(perColumn) + (kMargin - 1);
    }

    float start, slope, reach;
  };

  // fmaxf and fminf ignore a NaN, so a band whose numbers overflowed excludes nothing.
  ANNEX_HD void enter(int gridRow) {
    const float one = first_.start + static_cast<float>(gridRow) * first_.slope;
    const float other = second_.start + static_cast<float>(gridRow) * second_.slope;
    const float low = fmaxf(fmaxf(one - first_.reach, other - second_.reach), 0);
    const float high =
        fminf(fminf(one + first_.reach, other + second_.reach), static_cast<float>(grid_.side));
    if (low > high) return;
    const int* starts = grid_.starts + gridRow * grid_.side;
    entry_ = starts[detail::clampedCell(low, grid_.side)];
    end_ = starts[detail::clampedCell(high, grid_.side) + 1];
  }

  Gate gate_;
  PointGrid grid_;
  Track first_;
  Track second_;
  int gridRow_;
  int entry_ = 0;
  int end_ = 0;
};

}  // namespace annex::match
