// cuBLAS and cuSOLVER, on row-major views. Those libraries are column-major, so they see each view
// as its transpose.
#pragma once

#include <annex/detail/context.hpp>

#include "cuda/kernels.hpp"

namespace annex::linalg::cuda {

template <typename T>
struct Libraries {
  // target -= panel * (its first target.cols rows)^T, at least on and below the diagonal. The views
  // are of the first of `count` matrices, `order` rows apart.
  static void update(detail::Context& context, View<const T> panel, View<T> target, int count,
                     int order);
  static void solve(detail::Context& context, View<const T> factor, View<T> x, Passes passes);
  // out = a^T b for each of `count` matrices.
  static void crossProduct(detail::Context& context, View<const T> a, View<const T> b, View<T> out,
                           int count);
  // residual -= a x, from the lower triangle of a.
  static void subtractProduct(detail::Context& context, View<const T> a, View<const T> x,
                              View<T> residual);
  // Factors in place from the upper triangles, which is the faster of cuSOLVER's two fill modes.
  static void factorUpper(detail::Context& context, View<T> batch, int* info);
};

}  // namespace annex::linalg::cuda
