// The linear system of one Gauss-Newton step in N parameters.
#pragma once

#include <annex/detail/math/cholesky.hpp>

namespace annex::detail {

template <typename T, int N>
struct NormalEquations {
  static constexpr int kTriangle = N * (N + 1) / 2;
  static constexpr int kSums = kTriangle + N + 1;
  // The lower triangle of J^T J, then J^T r, then the caller's gain. One array, to be summed at
  // once.
  T sums[kSums] = {};

  ANNEX_HD T& matrix(int i, int j) {
    return sums[greater(i, j) * (greater(i, j) + 1) / 2 + lesser(i, j)];
  }
  ANNEX_HD T& gradient(int i) { return sums[kTriangle + i]; }
  ANNEX_HD T& gain() { return sums[kTriangle + N]; }

  // Adds a row of J. Bit i of NonZero is clear where the row is always 0.
  template <unsigned NonZero = ~0U>
  ANNEX_HD void add(const T (&row)[N], T residual, T weight) {
    ANNEX_UNROLL
    for (int i = 0; i < N; ++i) {
      if ((NonZero >> i & 1) == 0) continue;
      const T weighted = weight * row[i];
      gradient(i) += weighted * residual;
      ANNEX_UNROLL
      for (int j = 0; j < N; ++j) {
        if (j <= i && (NonZero >> j & 1) != 0) matrix(i, j) += weighted * row[j];
      }
    }
  }

  ANNEX_HD T meanDiagonal() {
    T trace = 0;
    ANNEX_UNROLL
    for (int i = 0; i < N; ++i) trace += matrix(i, i);
    return trace / N;
  }

  // Keeps the step at right angles to the unit vector `normal`, by projecting the system.
  ANNEX_HD void forbid(const T (&normal)[N]) {
    T product[N] = {};
    T slope = 0;
    T curvature = meanDiagonal();  // what the direction keeps, so that the system stays regular
    ANNEX_UNROLL
    for (int i = 0; i < N; ++i) {
      ANNEX_UNROLL
      for (int j = 0; j < N; ++j) product[i] += matrix(i, j) * normal[j];
      slope += gradient(i) * normal[i];
      curvature += product[i] * normal[i];
    }
    ANNEX_UNROLL
    for (int i = 0; i < N; ++i) {
      gradient(i) -= slope * normal[i];
      ANNEX_UNROLL
      for (int j = 0; j < N; ++j) {
        if (j <= i)
          matrix(i, j) += (curvature * normal[i] - product[i]) * normal[j] - normal[i] * product[j];
      }
    }
  }

  // Gives the step downhill, and overwrites the matrix. The damping is just above the
  // rounding of T, so it holds back only the directions that the data leaves open.
  ANNEX_HD void solve(T (&step)[N]) {
    const T damping = meanDiagonal() * (sizeof(T) == sizeof(float) ? T(1e-6) : T(1e-12));
    ANNEX_UNROLL
    for (int i = 0; i < N; ++i) step[i] = -gradient(i);
    solveDamped([this](int i, int j) -> T& { return matrix(i, j); }, damping, step);
  }
};

}  // namespace annex::detail
