// Batches of matrices and of systems, as both back ends see them.
#pragma once

#include <annex/detail/pivots.hpp>
#include <annex/detail/view.hpp>

namespace annex::linalg {

using detail::View;

template <typename T>
ANNEX_HD View<const T> readOnly(View<T> view) {
  return {view.data, view.step, view.rows, view.cols};
}

// Matrix `index` of a batch of this order.
template <typename T>
ANNEX_HD View<T> matrixOf(View<T> batch, int index, int order) {
  return batch.rowRange(index * order, order);
}

// Which triangles a solve goes through: L, and then its transpose.
struct Passes {
  bool forward = true;
  bool backward = true;
};

// Gives a diagonal entry of the damped matrix.
template <typename T>
struct Damper {
  T value = 0;
  bool isRelative = false;

  ANNEX_HD T operator()(T diagonal) const {
    return diagonal + (isRelative ? value * diagonal : value);
  }
};

// A system whose status is not 0 gets the solution 0. x may be the matrices or the right-hand
// sides, except in least squares.
template <typename T>
struct Systems {
  View<const T> matrices;
  View<const T> rhs;
  View<T> x;
  View<int> status;
  int equations = 0;  // the rows of each matrix
  bool isLeastSquares = false;
  View<const T> damping = {};  // no row, one for all, or one for each
  bool isDampingRelative = false;

  ANNEX_HD int order() const { return matrices.cols; }
  ANNEX_HD int count() const { return status.rows; }
  ANNEX_HD Damper<T> damperOf(int index) const {
    return {damping.rows == 0 ? 0 : damping(damping.rows > 1 ? index : 0, 0), isDampingRelative};
  }
};

}  // namespace annex::linalg
