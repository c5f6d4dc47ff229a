// Operations on one matrix in host memory. Large ones use all threads.
#pragma once

#include "items.hpp"

namespace annex::linalg::cpu {

template <typename T>
struct Dense {
  // In place. The upper triangle must be 0, and stays so. Returns 0 or the bad pivot.
  static int factor(View<T> matrix);
  static void solve(View<const T> factor, View<T> x, Passes passes);
  static void invert(View<const T> factor, View<T> inverse);
  // out = a^T b
  static void crossProduct(View<const T> a, View<const T> b, View<T> out);
};

}  // namespace annex::linalg::cpu
