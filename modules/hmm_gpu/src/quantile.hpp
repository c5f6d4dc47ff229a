#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

namespace annex::hmm {

// The value below which that share of them lies. Reorders the values, which must not be empty.
inline double quantileOf(std::vector<double>& values, double share) {
  const auto place =
      values.begin() + static_cast<ptrdiff_t>(share * static_cast<double>(values.size() - 1));
  std::nth_element(values.begin(), place, values.end());
  return *place;
}

}  // namespace annex::hmm
