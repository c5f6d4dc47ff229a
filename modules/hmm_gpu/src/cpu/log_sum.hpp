#pragma once

#include <algorithm>
#include <cmath>

namespace annex::hmm::cpu {

// Skips the slow way to results that could not matter beside 1.
inline double expOrZero(double x) { return x > -300 ? std::exp(x) : 0; }

// The logarithm of the sum of exp(term(i)).
template <typename Term>
double logSum(int first, int end, Term term) {
  double peak = -HUGE_VAL;
  for (int i = first; i < end; ++i) peak = std::max(peak, term(i));
  if (peak == -HUGE_VAL || end - first == 1) return peak;
  double sum = 0;
  for (int i = first; i < end; ++i) sum += expOrZero(term(i) - peak);
  return peak + std::log(sum);
}

}  // namespace annex::hmm::cpu
