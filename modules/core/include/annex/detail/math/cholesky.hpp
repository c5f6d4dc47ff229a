// Cholesky for the small matrices inside other algorithms, on both back ends. A matrix is given by
// at(row, col), a reference to an element of its lower triangle, so any layout serves.
#pragma once

#include <annex/detail/math/matrix.hpp>

namespace annex::detail {

// Stands in for a group of threads where one thread has a matrix to itself.
struct OneThread {
  ANNEX_HD static int rank() { return 0; }
  ANNEX_HD static int size() { return 1; }
  ANNEX_HD static void sync() {}
  template <typename Body>
  ANNEX_HD static void forTeams(int count, Body body) {
    for (int i = 0; i < count; ++i) body(OneThread(), i);
  }
};

// Replaces the matrix by its factor L. pivotOf(k, what is left of diagonal element k) gives the
// pivot to use; one that is not positive ends the work and gives false. The group's forTeams() must
// end with a barrier.
template <typename Group, typename At, typename PivotOf>
ANNEX_HD bool factorCholesky(Group&& group, int order, At at, PivotOf pivotOf) {
  for (int k = 0; k < order; ++k) {
    const auto pivot = pivotOf(k, at(k, k));
    if (!(pivot > 0)) return false;
    group.forTeams(order - 1 - k, [&](auto team, int i) {
      const int col = k + 1 + i;
      const auto multiple = at(col, k) / pivot;
      for (int row = col + team.rank(); row < order; row += team.size())
        at(row, col) -= multiple * at(row, k);
    });
  }
  group.forTeams(order, [&](auto team, int col) {
    const auto pivot = pivotOf(col, at(col, col));
    const auto scale = 1 / std::sqrt(pivot);
    team.sync();
    for (int row = col + team.rank(); row < order; row += team.size())
      at(row, col) = (row == col ? pivot : at(row, col)) * scale;
  });
  return true;
}

// Replaces a lower triangular matrix by its inverse.
template <typename At>
ANNEX_HD void invertLower(int order, At at) {
  for (int row = 0; row < order; ++row) {
    at(row, row) = 1 / at(row, row);
    for (int col = 0; col < row; ++col) {
      auto sum = at(row, col) * at(col, col);
      for (int k = col + 1; k < row; ++k) sum += at(row, k) * at(k, col);
      at(row, col) = -sum * at(row, row);
    }
  }
}

// Replaces b by the solution of (A + damping I) x = b, and overwrites A. No pivot falls below
// `damping`. It is unrolled and takes no square root, so a small system stays in a GPU's registers.
template <typename T, int N, typename At>
ANNEX_HD void solveDamped(At at, T damping, T (&b)[N]) {
  ANNEX_UNROLL
  for (int k = 0; k < N; ++k) {
    const T inverse = 1 / greater(at(k, k) + damping, damping);
    ANNEX_UNROLL
    for (int i = N - 1; i > 0; --i) {
      if (i <= k) continue;
      const T factor = at(i, k) * inverse;
      b[i] -= factor * b[k];
      ANNEX_UNROLL
      for (int j = 1; j < N; ++j) {
        if (j > k && j <= i) at(i, j) -= factor * at(j, k);
      }
      at(i, k) = factor;
    }
    b[k] *= inverse;
  }
  ANNEX_UNROLL
  for (int k = N - 2; k >= 0; --k) {
    ANNEX_UNROLL
    for (int i = 1; i < N; ++i) {
      if (i > k) b[k] -= at(i, k) * b[i];
    }
  }
}

}  // namespace annex::detail
