// Finds the k nearest of a set of 2-D points exactly, through a grid.
#pragma once

#include <cmath>
#include <cstring>

#include <annex/detail/cell_grid.hpp>

#include "types.hpp"

namespace annex::tensor {

// Its cells are square.
using Grid = detail::CellGrid<Point>;

ANNEX_HD float squaredDistance(Point a, Point b) {
  const float dx = a.x - b.x;
  const float dy = a.y - b.y;
#ifdef __CUDA_ARCH__
  return __fmaf_rn(dx, dx, __fmul_rn(dy, dy));
#else
  return dx * dx + dy * dy;
#endif
}

// Points sorted by grid cell. `ids` holds the caller's index of each.
struct GridView {
  Grid grid;
  const uint32_t* starts;
  const Point* points;
  const uint32_t* ids;

  ANNEX_IN_TASK int size() const { return static_cast<int>(starts[grid.cells()]); }

  // Calls emit(slot, id, squared distance) for the k nearest, in no particular order.
  // 0 < k <= size(). Ties go to the earlier point.
  template <typename Emit>
  ANNEX_IN_TASK void forNearest(Team team, Point centre, int k, Emit emit) const {
    const Bracket bracket = bracketOf(team, centre, k);
    int inside = 0;
    int tied = bracket.countLow;
    scan(team, centre, bracket.high, [&](uint32_t i, int bits) {
      int slot = detail::appendPlace(team, bits <= bracket.low, inside);
      const int tiedSlot =
          detail::appendPlace(team, bits > bracket.low && bits <= bracket.high, tied);
      if (bits > bracket.low) slot = tiedSlot;
      if (bits <= bracket.high && slot < k) emit(slot, ids[i], detail::floatOfBits(bits));
    });
  }

 private:
  static constexpr int kInfinity = 0x7f800000;

  // Two squared distances, as the bit patterns of floats, that enclose the k-th nearest point.
  // countLow <= k points are within `low`. If that is fewer than k, the next nearest points are
  // tied at exactly `high`.
  struct Bracket {
    int low;
    int high;
    int countLow;
  };

  ANNEX_IN_TASK static int bitsOf(float value) { return static_cast<int>(detail::bitsOf(value)); }

  // Calls visit(index, bits of the squared distance) for each point in the cells within the squared
  // distance `bound`. The whole team calls it together; threads without a point pass infinity.
  template <typename Visit>
  ANNEX_IN_TASK void scan(Team team, Point centre, int bound, Visit visit) const {
    const float radius = 1.001F * sqrtf(detail::floatOfBits(bound)) + 0.01F * grid.step.x;
    const int left = grid.colOf(centre.x - radius);
    const int right = grid.colOf(centre.x + radius);
    const int bottom = grid.rowOf(centre.y + radius);
    for (int row = grid.rowOf(centre.y - radius); row <= bottom; ++row) {
      const uint32_t end = starts[row * grid.cols + right + 1];
      for (uint32_t first = starts[row * grid.cols + left]; first < end; first += team.size()) {
        const uint32_t i = first + team.rank();
        visit(i, i < end ? bitsOf(squaredDistance(points[i], centre)) : kInfinity);
      }
    }
  }

  // The number of points within a squared distance is nearly linear in that distance, so a few
  // passes of interpolation search find the k-th distance without sorting. Some passes instead
  // guess just below `high`, which detects ties at once, or bisect, which bounds the worst case.
  ANNEX_IN_TASK Bracket bracketOf(Team team, Point centre, int k) const {
    const int cell = grid.cellOf(centre);
    const auto wanted = static_cast<float>(k);
    int guess = bitsOf(grid.step.x * grid.step.x * wanted /
                       (3 * static_cast<float>(starts[cell + 1] - starts[cell] + 1)));
    Bracket bracket{-1, kInfinity, 0};
    int countHigh = 0;
    for (int pass = 0;; ++pass) {
      int count = 0;
      int furthest = 0;
      scan(team, centre, guess, [&](uint32_t /*i*/, int bits) {
        count += bits <= guess ? 1 : 0;
        furthest = bits <= guess ? greater(furthest, bits) : furthest;
      });
      count = team.sum(count);
      if (count == k) return {guess, guess, k};
      if (count < k) {
        bracket.low = guess;
        bracket.countLow = count;
      } else {
        bracket.high = teamMax(team, furthest);
        countHigh = count;
      }
      if (bracket.high - 1 <= bracket.low) return bracket;

      const float low = detail::floatOfBits(greater(bracket.low, 0));
      if (bracket.high == kInfinity) {
        guess = bitsOf(low * clamped(1.1F * wanted / static_cast<float>(count + 1), 1.2F, 4.0F));
      } else if (pass % 4 == 2 || countHigh == k + 1) {
        guess = bracket.high - 1;
      } else if (pass % 8 == 7) {
        guess = bracket.low + (bracket.high - bracket.low) / 2;
      } else {
        const float share = (static_cast<float>(k - bracket.countLow) + 0.5F) /
                            static_cast<float>(countHigh - bracket.countLow + 1);
        guess = bitsOf(low + share * (detail::floatOfBits(bracket.high) - low));
      }
      guess = clamped(guess, bracket.low + 1, bracket.high - 1);
    }
  }
};

struct GridIndex {
  Grid grid;
  Indices starts;
  Array<Point> points;
  Indices ids;

  GridView view() const { return {grid, starts.data(), points.data(), ids.data()}; }
};

// Groups `ids` by the cell of pointOf(id), leaving out those whose x is NaN.
template <typename Exec, typename PointOf>
Indices groupByCell(const Exec& exec, const Grid& grid, Indices& ids, PointOf pointOf) {
  const uint32_t* id = ids.data();
  const auto cellOf = ANNEX_TASK(int i) {
    const Point point = pointOf(id[i]);
    return static_cast<uint32_t>(std::isnan(point.x) ? grid.cells() : grid.cellOf(point));
  };
  return groupByKey(exec, tabulate<uint32_t>(exec, static_cast<int>(ids.size()), cellOf), ids,
                    grid.cells());
}

template <typename Exec, typename PointOf>
GridIndex indexPoints(const Exec& exec, const Grid& grid, Indices ids, PointOf pointOf) {
  const Indices starts = groupByCell(exec, grid, ids, pointOf);
  const uint32_t* id = ids.data();
  return {grid, starts,
          tabulate<Point>(
              exec, static_cast<int>(ids.size()), ANNEX_TASK(int i) { return pointOf(id[i]); }),
          ids};
}

}  // namespace annex::tensor
