#include "reference/cholesky.hpp"

#include <Eigen/Cholesky>

namespace annex::reference {
namespace {

using Wide = long double;
using Vector = std::vector<Wide>;

Wide at(const cv::Mat& mat, int y, int x) {
  return mat.depth() == CV_32F ? mat.at<float>(y, x) : mat.at<double>(y, x);
}

template <typename T>
cv::Mat factorIn(const cv::Mat& matrix) {
  using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>;
  cv::Mat factor = matrix.clone();
  Eigen::Map<Matrix> transposed(factor.ptr<T>(), factor.rows, factor.rows);
  transposed = Eigen::LLT<Matrix, Eigen::Upper>(transposed).matrixU();
  return factor;
}

Vector symmetricTimes(const cv::Mat& matrix, const Vector& v) {
  Vector product(v.size());
  for (int y = 0; y < matrix.rows; ++y) {
    for (int x = 0; x < y; ++x) {
      product[y] += at(matrix, y, x) * v[x];
      product[x] += at(matrix, y, x) * v[y];
    }
    product[y] += at(matrix, y, y) * v[y];
  }
  return product;
}

Wide symmetricNorm(const cv::Mat& matrix) {
  Wide sum = 0;
  for (int y = 0; y < matrix.rows; ++y) {
    for (int x = 0; x <= y; ++x) sum += (x < y ? 2 : 1) * at(matrix, y, x) * at(matrix, y, x);
  }
  return std::sqrt(sum);
}

Wide exactSquares(const cv::Mat& matrix, const cv::Mat& factor) {
  Wide squares = 0;
  for (int y = 0; y < matrix.rows; ++y) {
    for (int x = 0; x <= y; ++x) {
      Wide rest = at(matrix, y, x);
      for (int k = 0; k <= x; ++k) rest -= at(factor, y, k) * at(factor, x, k);
      squares += (x < y ? 2 : 1) * rest * rest;
    }
  }
  return squares;
}

// For random signs v, the mean of |R v|^2 is the squared Frobenius norm of R.
Wide probedSquares(const cv::Mat& matrix, const cv::Mat& factor, cv::RNG& rng) {
  Vector v(matrix.rows);
  for (Wide& value : v) value = rng.uniform(0, 2) * 2 - 1;
  Vector half(v.size());
  for (int y = 0; y < matrix.rows; ++y) {
    for (int x = 0; x <= y; ++x) half[x] += at(factor, y, x) * v[y];
  }
  const Vector whole = symmetricTimes(matrix, v);
  Wide squares = 0;
  for (int y = 0; y < matrix.rows; ++y) {
    Wide rest = whole[y];
    for (int x = 0; x <= y; ++x) rest -= at(factor, y, x) * half[x];
    squares += rest * rest;
  }
  return squares;
}

}  // namespace

cv::Mat cholesky(const cv::Mat& matrix) {
  return matrix.depth() == CV_32F ? factorIn<float>(matrix) : factorIn<double>(matrix);
}

double residual(const cv::Mat& matrix, const cv::Mat& factor) {
  for (int y = 0; y + 1 < factor.rows; ++y) {
    if (cv::norm(factor.row(y).colRange(y + 1, factor.cols), cv::NORM_L1) != 0) return HUGE_VAL;
  }
  Wide squares = 0;
  if (matrix.rows <= 200) {
    squares = exactSquares(matrix, factor);
  } else {
    const int probes = matrix.rows <= 4000 ? 4 : 1;
    cv::RNG rng(12345);
    for (int i = 0; i < probes; ++i) squares += probedSquares(matrix, factor, rng) / probes;
  }
  return static_cast<double>(std::sqrt(squares) / symmetricNorm(matrix));
}

double solveError(const cv::Mat& matrix, const cv::Mat& x, const cv::Mat& rhs) {
  Wide squares = 0;
  Vector column(x.rows);
  for (int c = 0; c < x.cols; ++c) {
    for (int y = 0; y < x.rows; ++y) column[y] = at(x, y, c);
    const Vector product = symmetricTimes(matrix, column);
    for (int y = 0; y < x.rows; ++y) squares += std::pow(at(rhs, y, c) - product[y], 2);
  }
  return static_cast<double>(std::sqrt(squares) / (symmetricNorm(matrix) * cv::norm(x)));
}

}  // namespace annex::reference
