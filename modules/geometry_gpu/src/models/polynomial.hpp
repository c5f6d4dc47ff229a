// Polynomials of a fixed degree in one variable, and their real roots.
#pragma once

#include <cstdint>

#include "math.hpp"

namespace annex::geometry {

template <int Degree>
struct Polynomial {
  float at[Degree + 1];  // from the constant upwards

  ANNEX_HD float operator()(float x) const {
    float value = at[Degree];
    ANNEX_UNROLL
    for (int i = Degree - 1; i >= 0; --i) value = value * x + at[i];
    return value;
  }

  template <int Other>
  ANNEX_HD Polynomial<Degree + Other> operator*(const Polynomial<Other>& p) const {
    Polynomial<Degree + Other> product{};
    ANNEX_UNROLL
    for (int i = 0; i <= Degree; ++i) {
      ANNEX_UNROLL
      for (int j = 0; j <= Other; ++j) product.at[i + j] += at[i] * p.at[j];
    }
    return product;
  }

  ANNEX_HD Polynomial operator-(Polynomial p) const {
    ANNEX_UNROLL
    for (int i = 0; i <= Degree; ++i) p.at[i] = at[i] - p.at[i];
    return p;
  }

  // The polynomial whose roots are the reciprocals of this one's, if `reverse`.
  ANNEX_HD Polynomial reversedIf(bool reverse) const {
    Polynomial result{};
    ANNEX_UNROLL
    for (int i = 0; i <= Degree; ++i) result.at[i] = reverse ? at[Degree - i] : at[i];
    return result;
  }
};

// Finds real roots as changes of sign on a grid, over x from -1 to 1 and over 1 / x from -1 to 1.
// That takes no branches, unlike a Sturm sequence, and stays accurate in float. It misses two roots
// in one cell, but those come from samples that determine their model badly anyway.
template <int Degree, int Cells>
class RootFinder {
  static_assert(Cells <= 32);
  static constexpr float kCell = 2.0F / Cells;

 public:
  ANNEX_HD explicit RootFinder(const Polynomial<Degree>& p)
      : p_(p), changes_(signChanges(p) | signChanges(p.reversedIf(true)) << 32) {}

  ANNEX_HD bool hasNext() const { return changes_ != 0; }

  ANNEX_HD float next() {
#ifdef __CUDA_ARCH__
    const int cell = __ffsll(static_cast<long long>(changes_)) - 1;
#else
    const int cell = __builtin_ctzll(changes_);
#endif
    changes_ &= changes_ - 1;
    const float root =
        rootFrom(p_.reversedIf(cell >= 32), static_cast<float>(cell % 32) * kCell - 1);
    return cell >= 32 ? 1 / root : root;
  }

 private:
  // Bit i is set if the sign changes in cell i.
  ANNEX_HD static uint64_t signChanges(const Polynomial<Degree>& p) {
    float values[Cells];
    for (int i = 0; i < Cells; ++i) values[i] = p(static_cast<float>(i) * kCell - 1);
    uint64_t negative = uint64_t{p(1) < 0} << Cells;
    for (int i = 0; i < Cells; ++i) negative |= uint64_t{values[i] < 0} << i;
    return (negative ^ negative >> 1) & ((uint64_t{1} << Cells) - 1);
  }

  // Newton's method from the secant's root, with a bisection wherever it would leave the bracket.
  ANNEX_HD static float rootFrom(const Polynomial<Degree>& p, float low) {
    constexpr int kSteps = Degree <= 3 ? 2 : 4;
    float high = low + kCell;
    const float atLow = p(low);
    const bool rises = atLow < 0;
    float x = low + kCell * clamped(quotient(atLow, atLow - p(high)), 0.0F, 1.0F);
    for (int step = 0; step < kSteps; ++step) {
      float value = p.at[Degree];
      float slope = 0;
      ANNEX_UNROLL
      for (int i = Degree - 1; i >= 0; --i) {
        slope = slope * x + value;
        value = value * x + p.at[i];
      }
      const bool isBelow = (value < 0) == rises;
      low = isBelow ? x : low;
      high = isBelow ? high : x;
      const float newton = x - quotient(value, slope);
      x = newton >= low && newton <= high ? newton : (low + high) / 2;
    }
    return x;
  }

  Polynomial<Degree> p_;
  uint64_t changes_;
};

}  // namespace annex::geometry
