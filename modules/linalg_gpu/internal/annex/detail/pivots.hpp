// When a positive pivot still means that a matrix is singular.
#pragma once

#include <cfloat>
#include <cmath>

#include <annex/detail/view.hpp>

namespace annex::detail {

// A pivot, the square of the factor's diagonal entry, is what `row` subtractions leave of the
// matrix's diagonal entry. Their rounding errors add up like a random walk, so a pivot within that
// distance of 0 has no correct digit. Also true if the pivot is negative or not finite.
template <typename T>
ANNEX_HD bool isNoise(T pivot, T diagonal, int row) {
  constexpr T kEpsilon = sizeof(T) == sizeof(float) ? FLT_EPSILON : DBL_EPSILON;
  const T noise = diagonal * (kEpsilon * (2 + 2 * sqrtf(static_cast<float>(row + 1))));
  return !(pivot > noise && pivot > 0);
}

}  // namespace annex::detail
