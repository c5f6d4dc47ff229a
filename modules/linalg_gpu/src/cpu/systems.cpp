#include "cpu/systems.hpp"

#include <algorithm>
#include <limits>

#include <opencv2/core.hpp>

#include <annex/detail/parallel_for.hpp>

#include "cpu/dense.hpp"
#include "least_squares.hpp"
#include "structure.hpp"

namespace annex::linalg::cpu {
namespace {

using detail::isNoise;
using detail::offsetOf;

// Up to these orders, scalar code is faster than strips, which would be mostly padding.
constexpr int kLargestUnrolled = 8;
constexpr int kLargestScalar = 22;

// L D L^T, which needs no square roots. L has a unit diagonal, and the array has 1 / D there. N is
// the order, or 0 if that is known only at run time.
template <typename T, int N>
class ScalarFactor {
 public:
  static constexpr int kMost = N > 0 ? N : kLargestScalar;

  explicit ScalarFactor(int order) : order_(order) {}
  int order() const { return N > 0 ? N : order_; }

  // Returns the status, or -1 for a subnormal pivot, which has no reciprocal, unlike its root. The
  // sums of one column do not depend on each other, so the processor overlaps them.
  int factor(View<const T> matrix, const Damper<T>& damper) {
    const int n = order();
#pragma GCC unroll 8
    for (int x = 0; x < n; ++x) {
      const T diagonal = damper(matrix(x, x));
      T pivot = diagonal;
      for (int k = 0; k < x; ++k) {
        const T scaled = lower_[x][k];
        lower_[x][k] *= lower_[k][k];
        pivot -= scaled * lower_[x][k];
      }
      if (isNoise(pivot, diagonal, x)) return x + 1;
      if (pivot < std::numeric_limits<T>::min()) return -1;
      lower_[x][x] = 1 / pivot;
      for (int y = x + 1; y < n; ++y) {
        T rest = matrix(y, x);
        for (int k = 0; k < x; ++k) rest -= lower_[y][k] * lower_[x][k];
        lower_[y][x] = rest;
      }
    }
    return 0;
  }

  // x = the solution for the right-hand side that side(y) gives.
  template <typename Side>
  void solve(Side side, T (&x)[kMost]) const {
    const int n = order();
#pragma GCC unroll 8
    for (int y = 0; y < n; ++y) {
      T rest = side(y);
      for (int k = 0; k < y; ++k) rest -= lower_[y][k] * x[k];
      x[y] = rest;
    }
#pragma GCC unroll 8
    for (int y = n - 1; y >= 0; --y) {
      // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): the order is at most kMost
      T rest = x[y] * lower_[y][y];
      for (int k = n - 1; k > y; --k) rest -= lower_[k][y] * x[k];
      x[y] = rest;
    }
  }

 private:
  int order_;
  T lower_[kMost][kMost];
};

// Solves for `rhs`, or if that is null, inverts.
template <typename T, int N = 1>
int solveScalar(const View<const T>& matrix, const Damper<T>& damper, const View<const T>& rhs,
                const View<T>& x) {
  if constexpr (N > 0) {
    if (matrix.cols > N)
      return solveScalar<T, (N + 1) % (kLargestUnrolled + 1)>(matrix, damper, rhs, x);
  }
  ScalarFactor<T, N> factor(matrix.cols);
  if (const int status = factor.factor(matrix, damper); status != 0) return status;
  for (int col = 0; col < x.cols; ++col) {
    T column[ScalarFactor<T, N>::kMost];
    factor.solve([&](int y) { return rhs.data != nullptr ? rhs(y, col) : T(y == col); }, column);
    for (int y = 0; y < factor.order(); ++y)
      x(y, col) = rhs.data == nullptr && y < col ? x(col, y) : column[y];
  }
  return 0;
}

template <typename T>
int solveInStrips(View<const T> matrix, const Damper<T>& damper, View<const T> rhs, View<T> x) {
  const int order = matrix.cols;
  // An odd number of cache lines a row, so that the rows do not compete for the same cache sets.
  const int stride = (detail::divUp<int>(order, 64 / sizeof(T)) | 1) * 64 / sizeof(T);
  cv::AutoBuffer<T, 2048> buffer(offsetOf(order, stride));
  const View<T> factor{buffer.data(), stride * sizeof(T), order, order};
  for (int y = 0; y < order; ++y) {
    std::fill(std::copy_n(matrix.row(y), y + 1, factor.row(y)), factor.row(y) + order, T{0});
    factor(y, y) = damper(factor(y, y));
  }
  Dense<T>::factor(factor);
  for (int y = 0; y < order; ++y) {
    if (isNoise(factor(y, y) * factor(y, y), damper(matrix(y, y)), y)) return y + 1;
  }
  if (rhs.data == nullptr) {
    Dense<T>::invert(readOnly(factor), x);
    return 0;
  }
  for (int y = 0; y < order && rhs.data != x.data; ++y) std::copy_n(rhs.row(y), x.cols, x.row(y));
  Dense<T>::solve(readOnly(factor), x, {});
  return 0;
}

template <typename T>
int solveSquare(const View<const T>& matrix, const Damper<T>& damper, const View<const T>& rhs,
                const View<T>& x) {
  const bool isSmall = matrix.cols <= (x.cols <= 1 + kProbes ? kLargestScalar : kLargestUnrolled);
  int status = isSmall ? solveScalar(matrix, damper, rhs, x) : -1;
  if (status < 0) status = solveInStrips(matrix, damper, rhs, x);
  for (int y = 0; y < x.rows && status != 0; ++y) std::fill_n(x.row(y), x.cols, T{0});
  return status;
}

// Returns kIllConditioned if the solution may be poor.
template <typename T>
int solveNormalEquations(View<const T> a, const Damper<T>& damper, View<const T> rhs, View<T> x) {
  const int order = a.cols;
  const int cols = order + x.cols + kProbes;
  cv::AutoBuffer<T> buffer(offsetOf(order, cols));
  const View<T> normal{buffer.data(), cols * sizeof(T), order, order};
  const View<T> sides{buffer.data() + order, normal.step, order, x.cols + kProbes};
  Dense<T>::crossProduct(a, a, normal);
  Dense<T>::crossProduct(a, rhs, {sides.data, sides.step, order, x.cols});
  for (int y = 0; y < order; ++y) {
    for (int probe = 0; probe < kProbes; ++probe)
      sides(y, x.cols + probe) = std::sqrt(damper(normal(y, y))) * probeEntry<T>(probe, y);
  }
  const int status = solveSquare(readOnly(normal), damper, readOnly(sides), sides);
  bool isGood = true;
  for (int y = 0; y < order; ++y) {
    const T diagonal = damper(normal(y, y));
    for (int col = 0; col < sides.cols; ++col) {
      isGood &= col < x.cols ? isInRange((x(y, col) = sides(y, col)) * diagonal, diagonal)
                             : allowsNormalEquations(sides(y, col), diagonal);
    }
  }
  return isGood || !hasQr(damper) ? status : kIllConditioned;
}

template <typename T>
int solveLeastSquares(View<const T> a, const Damper<T>& damper, View<const T> rhs, View<T> x) {
  int status = solveNormalEquations(a, damper, rhs, x);
  if (status == 0) return 0;
  const Systems<T> system{
      a, rhs, x, {&status, 0, 1, 1}, a.rows, true, {&damper.value, 0, 1, 1}, damper.isRelative};
  std::vector<std::vector<double>> memory;
  solveByQr(
      system, 0, 1, [&](size_t size) { return memory.emplace_back(size).data(); },
      [](const QrLevel<T>& level, int items) {
        detail::parallelFor(
            items, [&](int item) { QrPart<T, detail::ThreadGroup<32>>(level, item).run(); });
      });
  return status;
}

}  // namespace

template <typename T>
int solveSystem(const Systems<T>& systems, int index) {
  const View<const T> matrix = matrixOf(systems.matrices, index, systems.equations);
  const View<const T> rhs = matrixOf(systems.rhs, index, systems.equations);
  const View<T> x = matrixOf(systems.x, index, systems.order());
  return systems.isLeastSquares ? solveLeastSquares(matrix, systems.damperOf(index), rhs, x)
                                : solveSquare(matrix, systems.damperOf(index), rhs, x);
}

template <typename T>
int invertMatrix(View<const T> matrix, View<T> inverse) {
  return solveSquare<T>(matrix, {}, {}, inverse);
}

template <typename T>
int structureOf(View<const T> a) {
  // Tiles keep the columns of the upper triangle in the cache.
  constexpr int kTile = 32;
  int found = 0;
  for (int left = 0; left < a.cols; left += kTile) {
    for (int y = left; y < a.rows; ++y) {
      for (int x = left; x < std::min(left + kTile, y); ++x)
        found |= linalg::structureOf(a(y, x), a(x, y), a(y, y), a(x, x));
    }
  }
  return found;
}

template int structureOf(View<const float>);
template int structureOf(View<const double>);
template int solveSystem(const Systems<float>&, int);
template int solveSystem(const Systems<double>&, int);
template int invertMatrix(View<const float>, View<float>);
template int invertMatrix(View<const double>, View<double>);

}  // namespace annex::linalg::cpu
