// The log-density and the moments of one frame under one component, in double precision, for both
// back ends. `Doubles` is a pointer, or anything else that indexes doubles.
#pragma once

#include <climits>
#include <cmath>

#include <annex/detail/math/cholesky.hpp>
#include <annex/detail/view.hpp>

#ifdef ANNEX_HMM_SIMD
#define ANNEX_VECTOR_SUM _Pragma("omp simd reduction(+ : sum)")
#else
#define ANNEX_VECTOR_SUM
#endif

namespace annex::hmm {

// Emissions that are evaluated alike.
enum class Family { Categorical, Supplied, Diagonal, Full, Poisson };

constexpr double kLogRootTwoPi = 0.918938533204672742;
// Even the most frames allowed add up to less than the least count that the M-step uses.
constexpr double kNegligibleShare = 1e-20;

ANNEX_HD bool isMissing(float value) { return std::isnan(value); }

ANNEX_HD bool isAllowed(Family family, float value) {
  if (family == Family::Supplied) return value < INFINITY;
  if (isMissing(value)) return true;
  return fabsf(value) < INFINITY &&
         (family != Family::Poisson || (value >= 0 && value == floorf(value)));
}

// A symbol's row in a table whose last row stands for a missing one. -1 if it is not allowed.
ANNEX_HD int symbolRowOf(int symbol, int count) {
  return symbol == INT_MIN ? count : symbol >= 0 && symbol < count ? symbol : -1;
}

// For an element of a corpus of any family. A symbol is the float's bits.
ANNEX_HD bool isRefused(Family family, float element, int symbolCount) {
  return family == Family::Categorical
             ? symbolRowOf(static_cast<int>(detail::bitsOf(element)), symbolCount) < 0
             : !isAllowed(family, element);
}

// The part of a value's log-density that is the same for all components.
ANNEX_HD double commonTermOf(Family family, float value) {
  if (family != Family::Poisson || !(value > 1)) return 0;
#ifdef __CUDA_ARCH__
  return -lgamma(value + 1.0);
#else
  int sign = 0;
  return -lgamma_r(value + 1.0, &sign);
#endif
}

// The arrays have a row per component.
struct Components {
  Family family;
  int dims;
  const double* constants;  // log(weight), and for a Gaussian the logarithm of its peak
  const double* means;
  const double* factors;  // 1 / deviation, the inverse of the Cholesky factor, or log(rate)

  ANNEX_HD int factorCount() const { return family == Family::Full ? dims * dims : dims; }
  // The doubles of work space for a frame with so many missing values.
  ANNEX_HD size_t workFor(int missing) const {
    return family == Family::Full ? dims + detail::offsetOf(missing, missing + 2) : 0;
  }
};

// A Gaussian with full covariance, given the known values of a frame. With P the inverse of the
// covariance, the missing values have the covariance inverse(P_mm), and their expectation is where
// the density peaks.
template <typename Doubles>
class ConditionalGaussian {
 public:
  ANNEX_HD ConditionalGaussian(const Components& all, int component, const float* x, int missing,
                               Doubles work)
      : whitening_(all.factors + detail::offsetOf(component, all.factorCount())),
        dims_(all.dims),
        missing_(missing),
        work_(work) {
    const double* mean = all.means + detail::offsetOf(component, dims_);
    for (int d = 0; d < dims_; ++d) work_[d] = isMissing(x[d]) ? 0 : x[d] - mean[d];
    if (missing == 0) return;
    for (int d = 0, i = 0; d < dims_; ++d) {
      if (isMissing(x[d])) work_[dims_ + i++] = d;
    }
    invertPrecision();
    fillIn();
  }

  // The log-density of the known values, less the constant.
  ANNEX_HD double term() const {
    double squares = 0;
    for (int row = 0; row < dims_; ++row) {
      const double y = whitened(row);
      squares += y * y;
    }
    double term = -0.5 * squares;
    for (int i = 0; i < missing_; ++i) term += kLogRootTwoPi + log(root(i, i));
    return term;
  }

  ANNEX_HD void addMoments(double share, Doubles sums, Doubles squares) const {
    for (int row = 0; row < dims_; ++row) {
      const double distance = work_[row];
      sums[row] += share * distance;
      for (int d = 0; d < dims_; ++d) squares[row * dims_ + d] += share * (distance * work_[d]);
    }
    for (int i = 0; i < missing_; ++i) {
      for (int j = 0; j < missing_; ++j)
        squares[dimOf(i) * dims_ + dimOf(j)] += share * covariance(i, j);
    }
  }

 private:
  ANNEX_HD int dimOf(int i) const { return static_cast<int>(work_[dims_ + i]); }
  ANNEX_HD double& slope(int i) const { return work_[dims_ + missing_ + i]; }
  // The lower triangular R for which R^T R is the covariance of the missing values.
  ANNEX_HD double& root(int y, int x) const { return work_[dims_ + (2 + y) * missing_ + x]; }

  ANNEX_HD double covariance(int i, int j) const {
    double sum = 0;
    for (int k = detail::greater(i, j); k < missing_; ++k) sum += root(k, i) * root(k, j);
    return sum;
  }

  ANNEX_HD double whitened(int row) const {
    const double* factors = whitening_ + row * dims_;
    double sum = 0;
    ANNEX_VECTOR_SUM
    for (int d = 0; d <= row; ++d) sum += factors[d] * work_[d];
    return sum;
  }

  // Cholesky's factor of P_mm, and then its inverse in the same place.
  ANNEX_HD void invertPrecision() {
    constexpr double kLeastPivotShare = 1e-15;
    for (int y = 0; y < missing_; ++y) {
      for (int x = 0; x <= y; ++x) {
        const double* first = whitening_ + dimOf(y);
        const double* second = whitening_ + dimOf(x);
        double precision = 0;
        for (int row = dimOf(y); row < dims_; ++row)
          precision += first[row * dims_] * second[row * dims_];
        root(y, x) = precision;
      }
      slope(y) = kLeastPivotShare * root(y, y);  // the least pivot, until fillIn() needs the space
    }
    const auto at = [this](int y, int x) -> double& { return root(y, x); };
    detail::factorCholesky(detail::OneThread(), missing_, at,
                           [this](int k, double rest) { return fmax(rest, slope(k)); });
    detail::invertLower(missing_, at);
  }

  // One Newton step from the mean, which is exact for a quadratic.
  ANNEX_HD void fillIn() {
    for (int i = 0; i < missing_; ++i) slope(i) = 0;
    for (int row = dimOf(0); row < dims_; ++row) {
      const double y = whitened(row);
      for (int i = 0; i < missing_; ++i) slope(i) += whitening_[row * dims_ + dimOf(i)] * y;
    }
    for (int y = 0; y < missing_; ++y) {
      double sum = 0;
      for (int x = 0; x <= y; ++x) sum += root(y, x) * slope(x);
      for (int x = 0; x <= y; ++x) work_[dimOf(x)] -= root(y, x) * sum;
    }
  }

  const double* whitening_;
  int dims_;
  int missing_;
  Doubles work_;  // x - mean; then the missing values' dimensions, slopes and root
};

ANNEX_HD int countMissing(const float* x, int dims) {
  int count = 0;
  for (int d = 0; d < dims; ++d) count += isMissing(x[d]) ? 1 : 0;
  return count;
}

// log(weight * density) of the known values, less their common terms. A supplied log-likelihood is
// its own term.
template <typename Doubles>
ANNEX_HD double termOf(const Components& all, int component, const float* x, int missing,
                       Doubles work) {
  if (all.family == Family::Supplied) return x[component];
  const double constant = all.constants[component];
  if (all.family == Family::Full)
    return constant + ConditionalGaussian<Doubles>(all, component, x, missing, work).term();
  const double* mean = all.means + detail::offsetOf(component, all.dims);
  const double* factors = all.factors + detail::offsetOf(component, all.dims);
  double sum = 0;
  if (all.family == Family::Poisson) {
    for (int d = 0; d < all.dims; ++d) sum += isMissing(x[d]) ? 0 : x[d] * factors[d] - mean[d];
    return constant + sum;
  }
  if (missing > 0) {
    for (int d = 0; d < all.dims; ++d) {
      const double y = factors[d] * (x[d] - mean[d]);
      sum += isMissing(x[d]) ? 2 * (log(factors[d]) - kLogRootTwoPi) : y * y;
    }
  } else {
    ANNEX_VECTOR_SUM
    for (int d = 0; d < all.dims; ++d) {
      const double y = factors[d] * (x[d] - mean[d]);
      sum += y * y;
    }
  }
  return constant - 0.5 * sum;
}

// Adds the expectations of d = x - mean, and of d^2 or d d^T, times `share`. Counts have no
// squares.
template <typename Doubles>
ANNEX_HD void addMoments(const Components& all, int component, const float* x, int missing,
                         double share, Doubles work, Doubles sums, Doubles squares) {
  if (all.family == Family::Full) {
    ConditionalGaussian<Doubles>(all, component, x, missing, work).addMoments(share, sums, squares);
    return;
  }
  const double* mean = all.means + detail::offsetOf(component, all.dims);
  const double* factors = all.factors + detail::offsetOf(component, all.dims);
  for (int d = 0; d < all.dims; ++d) {
    const bool isKnown = missing == 0 || !isMissing(x[d]);
    const double distance = isKnown ? x[d] - mean[d] : 0;
    sums[d] += share * distance;
    if (all.family == Family::Diagonal)
      squares[d] += share * (isKnown ? distance * distance : 1 / (factors[d] * factors[d]));
  }
}

}  // namespace annex::hmm

#undef ANNEX_VECTOR_SUM
