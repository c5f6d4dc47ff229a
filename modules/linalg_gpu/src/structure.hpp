// Which triangles of a matrix are filled, and whether it is symmetric, for both back ends.
#pragma once

#include <cmath>

#include "items.hpp"

namespace annex::linalg {

// These have the values of MatrixStructure.
constexpr int kHasLower = 1;
constexpr int kHasUpper = 2;
constexpr int kAsymmetric = 4;

// What one pair of entries across the diagonal says. They count as equal if they differ by the
// rounding of a product such as A B A^T, which is measured against the diagonal, since an entry may
// itself be the result of cancellation.
template <typename T>
ANNEX_HD int structureOf(T lower, T upper, T rowDiagonal, T columnDiagonal) {
  const int filled = (lower != 0 ? kHasLower : 0) | (upper != 0 ? kHasUpper : 0);
  if (lower == upper) return filled;
  const T share = sizeof(T) == sizeof(float) ? T(1e-5) : T(1e-10);
  const T bound = share * std::sqrt(std::abs(rowDiagonal)) * std::sqrt(std::abs(columnDiagonal));
  // NaN in the lower triangle is left for the factorisation to report.
  return filled | (std::abs(lower - upper) <= bound || std::isnan(lower) ? 0 : kAsymmetric);
}

}  // namespace annex::linalg
