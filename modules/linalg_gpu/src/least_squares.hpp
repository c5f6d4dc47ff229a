// What makes least squares accurate, for both back ends.
//
// The normal equations J^T J x = J^T r are fast, but they square the condition number of J. So
// their condition is estimated, and a system that they cannot solve well is solved again by QR in
// double.
#pragma once

#include <cfloat>
#include <cmath>

#include <annex/detail/thread_group.hpp>

#include "items.hpp"

namespace annex::linalg {

// The status of a system between the two methods.
constexpr int kIllConditioned = -1;

// The estimate solves the normal equations, scaled to a unit diagonal, for fixed irregular
// right-hand sides, called probes. The longer solution's largest entry is then about the reciprocal
// of the least eigenvalue.
constexpr int kProbes = 2;

template <typename T>
ANNEX_HD T probeEntry(int probe, int y) {
  const uint32_t hash = (static_cast<uint32_t>(y) + 1) * (probe == 0 ? 0x9e3779b1U : 0x6a09e667U);
  // The first alternates in sign, as the weakest direction of a basis of polynomials does.
  const bool isNegative = probe == 0 ? y % 2 == 1 : (hash * hash >> 31) != 0;
  return (T(0.5) + static_cast<T>(hash >> 8) * T(0x1p-24)) * (isNegative ? -1 : 1);
}

// Whether one entry of a probe's solution allows about four digits in float, or ten in double.
// `diagonal` is that row's in the normal equations, which must be far from underflow.
template <typename T>
ANNEX_HD bool allowsNormalEquations(T solved, T diagonal) {
  constexpr bool kIsFloat = sizeof(T) == sizeof(float);
  return diagonal > (kIsFloat ? T(1e-30) : T(1e-290)) &&
         std::abs(solved) * std::sqrt(diagonal) < (kIsFloat ? T(1e3) : T(1e6));
}

// Whether an entry of J^T r has neither overflowed nor, in a short column, underflowed.
template <typename T>
ANNEX_HD bool isInRange(T side, T diagonal) {
  const T least = sizeof(T) == sizeof(float) ? T(1e-36) : T(1e-300);
  return std::isfinite(side) && (diagonal > T(1e-4) || std::abs(side) > least);
}

// Negative damping makes a system that is no longer one of least squares.
template <typename T>
ANNEX_HD bool hasQr(const Damper<T>& damper) {
  return damper.value >= 0;
}

// One level of a tall and skinny QR (Demmel, Grigori, Hoemmen and Langou, 2012) of [J r]. The rows
// of each system are cut into parts, and each part is reduced to a triangle. The next level does
// the same with the triangles, until one is left.
template <typename T>
struct QrLevel {
  // So many rows at a time are folded into a triangle.
  static constexpr int kBlockRows = 16;

  Systems<T> systems;
  int firstSystem;
  int rows;  // of each system at this level
  int partRows;
  const double* stacked;  // the triangles of the level before, or null at the first
  double* triangles;      // [system][part][order][width]
  double* blocks;         // [system][part][kBlockRows * width]

  ANNEX_HD int width() const { return systems.order() + systems.x.cols; }
  ANNEX_HD int parts() const { return (rows - 1) / partRows + 1; }
  ANNEX_HD size_t triangleSize() const { return detail::offsetOf(systems.order(), width()); }
  ANNEX_HD size_t blockSize() const { return detail::offsetOf(kBlockRows, width()); }
};

// One part of one system, by one Group with a thread per column. Householder reflections do not
// depend on the scales of the columns, so those need no balancing.
template <typename T, typename Group>
class QrPart {
  static constexpr int kRows = QrLevel<T>::kBlockRows;

 public:
  ANNEX_HD QrPart(const QrLevel<T>& level, int item)
      : level_(level),
        place_(item / level.parts()),
        part_(item % level.parts()),
        index_(level.firstSystem + place_),
        order_(level.systems.order()),
        width_(level.width()),
        triangle_(level.triangles + item * level.triangleSize()),
        block_(level.blocks + item * level.blockSize()) {}

  ANNEX_HD void run() const {
    const Damper<T> damper = level_.systems.damperOf(index_);
    if (level_.systems.status(index_, 0) == 0 || !hasQr(damper)) return;
    Group::forEach(width_, [&](int x) {
      for (int y = 0; y < order_; ++y) r(y, x) = 0;
    });
    const int first = part_ * level_.partRows;
    fold(detail::lesser(level_.partRows, level_.rows - first),
         [&](int y, int x) { return source(first + y, x); });
    if (level_.parts() > 1) return;
    if (damper.value > 0) damp(damper);
    solve();
  }

 private:
  ANNEX_HD double& r(int y, int x) const { return triangle_[detail::offsetOf(y, width_) + x]; }
  // Neighbouring threads want neighbouring columns, and a CPU's vectors neighbouring rows.
  ANNEX_HD double& block(int y, int x) const {
    return block_[Group::size() > 1 ? y * width_ + x : x * kRows + y];
  }

  ANNEX_HD double source(int y, int x) const {
    if (level_.stacked != nullptr)
      return level_.stacked[(detail::offsetOf(place_, level_.rows) + y) * width_ + x];
    const int row = index_ * level_.rows + y;
    return x < order_ ? level_.systems.matrices(row, x) : level_.systems.rhs(row, x - order_);
  }

  template <typename Value>
  ANNEX_HD void fold(int rows, Value value) const {
    for (int top = 0; top < rows; top += detail::lesser(kRows, rows - top)) {
      Group::forEach(width_, [&](int x) {
        for (int y = 0; y < kRows; ++y) block(y, x) = y < rows - top ? value(top + y, x) : 0;
      });
      for (int column = 0; column < order_; ++column) reflect(column);
    }
  }

  // Zeroes one column of the block against the triangle's diagonal entry.
  ANNEX_HD void reflect(int column) const {
    const double corner = r(column, column);
    double largest = 0;
    double v[kRows];
    for (int y = 0; y < kRows; ++y) largest += std::abs(v[y] = block(y, column));
    Group::sync();
    // What is left of a spent block shrinks with each column, and a denormal has no reciprocal.
    if (largest < DBL_MIN) return;
    // The scaling keeps the squares in range.
    largest += std::abs(corner);
    const double scale = 1 / largest;
    double squares = corner * scale * (corner * scale);
    for (double& entry : v) entry *= scale, squares += entry * entry;
    const double length = std::copysign(std::sqrt(squares), corner);
    const double head = corner * scale + length;
    const double factor = 1 / (length * head);
    Group::forEach(width_ - column, [&](int offset) {
      const int x = column + offset;
      if (offset == 0) return static_cast<void>(r(column, x) = -length * largest);
      double sums[4] = {head * r(column, x)};
      for (int y = 0; y < kRows; ++y) sums[y % 4] += v[y] * block(y, x);
      const double along = (sums[0] + sums[1] + sums[2] + sums[3]) * factor;
      r(column, x) -= along * head;
      for (int y = 0; y < kRows; ++y) block(y, x) -= along * v[y];
    });
  }

  // The length of that column of J.
  ANNEX_HD double lengthOf(int x) const {
    double length = 0;
    for (int y = 0; y <= x; ++y) length = std::hypot(length, r(y, x));
    return length;
  }

  // Damping is one more row for each column. The rows before a column's own leave its length as it
  // is.
  ANNEX_HD void damp(const Damper<T>& damper) const {
    const double root = std::sqrt(double{damper.value});
    fold(order_, [&](int y, int x) {
      return y != x ? 0 : damper.isRelative ? root * lengthOf(x) : root;
    });
  }

  // A diagonal entry is bad if the rounding of the input, or of the sums, could have made it.
  ANNEX_HD void solve() const {
    const Systems<T>& systems = level_.systems;
    const double epsilon = sizeof(T) == sizeof(float) ? FLT_EPSILON : DBL_EPSILON;
    int good = order_;
    Group::forThreads(order_, [&](int x) {
      const double noise = detail::greater(2 * (1 + std::sqrt(x + 1.0)) * epsilon,
                                           (1.0 * systems.equations + order_) * DBL_EPSILON);
      if (!(std::abs(r(x, x)) > noise * lengthOf(x))) good = detail::lesser(good, x);
    });
    good = Group::reduce(good, [](int a, int b) { return detail::lesser(a, b); });
    for (int side = order_; side < width_; ++side) {
      for (int y = order_ - 1; y >= 0; --y) {
        const double solved = good < order_ ? 0 : r(y, side) / r(y, y);
        if (Group::leads()) systems.x(index_ * order_ + y, side - order_) = static_cast<T>(solved);
        Group::forEach(y, [&](int above) { r(above, side) -= solved * r(above, y); });
      }
    }
    if (Group::leads()) systems.status(index_, 0) = good < order_ ? good + 1 : 0;
  }

  const QrLevel<T>& level_;
  int place_;  // of the system, among those of the level
  int part_;
  int index_;
  int order_;
  int width_;
  double* triangle_;
  double* block_;
};

// Solves again those of `count` systems from `first` on whose status is not 0. allocate(n) gives n
// doubles that last until this returns, and run(level, items) calls QrPart::run() for each item.
template <typename T, typename Allocate, typename Run>
void solveByQr(const Systems<T>& systems, int first, int count, Allocate allocate, Run run) {
  // Enough parts to fill a GPU, each of which shrinks its rows at least four times.
  constexpr int kEnoughParts = 1024;
  const int order = systems.order();
  QrLevel<T> level{systems, first, systems.equations, 0, nullptr, nullptr, nullptr};
  for (;;) {
    level.partRows = detail::greater(detail::greater(4 * order, 256),
                                     (level.rows - 1) / detail::divUp(kEnoughParts, count) + 1);
    const int items = count * level.parts();
    level.triangles = allocate(items * (level.triangleSize() + level.blockSize()));
    level.blocks = level.triangles + items * level.triangleSize();
    run(level, items);
    if (level.parts() == 1) return;
    level.rows = level.parts() * order;
    level.stacked = level.triangles;
  }
}

}  // namespace annex::linalg
