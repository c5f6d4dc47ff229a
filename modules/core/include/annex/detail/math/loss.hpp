// Robust losses. Each takes a squared error and the squared scale at which it departs from least
// squares.
#pragma once

#include <cmath>

#include <annex/detail/view.hpp>

namespace annex::detail {

template <typename T>
struct Weighed {
  T cost;    // which for a small error is the squared error
  T weight;  // for reweighted least squares: the cost's derivative by the squared error
};

template <typename T>
ANNEX_HD Weighed<T> huber(T squared, T scale) {
  if (squared <= scale) return {squared, 1};
  const T root = std::sqrt(squared * scale);
  return {2 * root - scale, scale / root};
}

template <typename T>
ANNEX_HD Weighed<T> cauchy(T squared, T scale) {
  return {scale * std::log1p(squared / scale), scale / (scale + squared)};
}

// Geman and McClure's loss is the squared error times this share, and its weight is the share's
// square. `perScale` is 1 / scale, which callers compute outside their loops.
template <typename T>
ANNEX_HD T gemanMcClureShare(T squared, T perScale) {
  return 1 / (1 + squared * perScale);
}

}  // namespace annex::detail
