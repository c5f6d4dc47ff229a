// The arithmetic of iterative refinement, for both back ends. The system is scaled to a unit
// diagonal, and each residual to a largest magnitude of 1, so that float's limited range never
// matters.
#pragma once

#include <cmath>

#include "items.hpp"

namespace annex::linalg {

struct Narrowing {
  View<const double> matrix;
  View<float> narrow;
  double* scales;
  double* rowSums;  // of the scaled magnitudes in the lower triangle

  ANNEX_HD void setScale(int y) const { scales[y] = 1 / sqrt(matrix(y, y)); }
  // Writes one scaled element as a float, and returns its magnitude.
  ANNEX_HD double convert(int y, int x) const {
    const double value = matrix(y, x) * scales[y] * scales[x];
    narrow(y, x) = static_cast<float>(value);
    return fabs(value);
  }
};

// The largest scaled magnitudes in a column. NaN counts as infinite.
struct Peaks {
  double residual = 0;
  double solution = 0;
};

struct Correction {
  const double* scales;
  View<const double> residual;
  View<double> solution;
  View<float> step;
  Peaks* peaks;

  ANNEX_HD void include(int y, int x, Peaks& found) const {
    const auto raise = [](double& peak, double value) {
      peak = value == value ? detail::greater(peak, fabs(value)) : HUGE_VAL;
    };
    raise(found.residual, residual(y, x) * scales[y]);
    raise(found.solution, solution(y, x) / scales[y]);
  }
  ANNEX_HD void setStep(int y, int x, double peak) const {
    step(y, x) = peak > 0 ? static_cast<float>(residual(y, x) * scales[y] / peak) : 0;
  }
  ANNEX_HD void apply(int y, int x) const {
    solution(y, x) += step(y, x) * peaks[x].residual * scales[y];
  }
};

}  // namespace annex::linalg
