// cuBLAS and cuSOLVER, on row-major views. To them each view is its own transpose.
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
  static void solve(detail::Context& context, View<const T> factor, View<T> x);
  static void crossProduct(detail::Context& context, View<const T> a, View<const T> b, View<T> out);
  // residual -= a x, from the lower triangle of a.
  static void subtractProduct(detail::Context& context, View<const T> a, View<const T> x,
                              View<T> residual);
  // From the upper triangles, in place: cuSOLVER's faster mode.
  static void factorUpper(detail::Context& context, View<T> batch, int* info);
};

}  // namespace annex::linalg::cuda
