/// @file
/// Passes Eigen's matrices, maps and blocks to this toolkit without a copy. The result refers to
/// the argument's memory and cannot be resized. Include Eigen yourself.
#pragma once

#include <type_traits>

#include <opencv2/core.hpp>

namespace annex {
namespace detail {

template <typename Matrix>
cv::Mat shareEigen(const Matrix& matrix, bool asRows) {
  using Scalar = typename Matrix::Scalar;
  static_assert(Matrix::IsVectorAtCompileTime || Matrix::InnerStrideAtCompileTime == 1,
                "the elements of a row must be neighbours");
  const auto rows = static_cast<int>(asRows ? matrix.rows() : matrix.cols());
  const auto cols = static_cast<int>(asRows ? matrix.cols() : matrix.rows());
  CV_Assert(cols <= 1 || (asRows ? matrix.colStride() : matrix.rowStride()) == 1);
  const size_t stride = asRows ? matrix.rowStride() : matrix.colStride();
  return {rows, cols, cv::traits::Type<Scalar>::value, const_cast<Scalar*>(matrix.data()),
          rows > 1 ? stride * sizeof(Scalar) : size_t{cv::Mat::AUTO_STEP}};
}

}  // namespace detail

/// A row-major matrix or a column vector.
template <typename Matrix>
cv::Mat asMat(const Matrix& matrix) {
  static_assert(Matrix::IsRowMajor || Matrix::ColsAtCompileTime == 1,
                "a column-major matrix can be shared only by asTransposedMat");
  return detail::shareEigen(matrix, true);
}

/// The transpose of a column-major matrix. So a factor appears in Eigen as the upper one, L^T.
template <typename Matrix>
cv::Mat asTransposedMat(const Matrix& matrix) {
  static_assert(!Matrix::IsRowMajor, "a row-major matrix can be shared only by asMat");
  return detail::shareEigen(matrix, false);
}

}  // namespace annex
