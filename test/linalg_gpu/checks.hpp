#pragma once

#include <cfloat>

#include <annex/linalg_gpu.hpp>

#include "reference/cholesky.hpp"
#include "support/agreement.hpp"
#include "support/backend_test.hpp"
#include "support/matrices.hpp"

namespace annex::test {

using Method = CholeskyOptions::Method;

inline const std::vector<int> kTypes{CV_32F, CV_64F};

inline double epsilonOf(int type) { return type == CV_32F ? FLT_EPSILON : DBL_EPSILON; }

inline cv::Mat matrixAt(const cv::Mat& batch, int index, int order) {
  return batch.rowRange(index * order, (index + 1) * order);
}

inline cv::Mat randomMat(int rows, int cols, int type) {
  cv::Mat mat(rows, cols, type);
  cv::RNG(rows + cols).fill(mat, cv::RNG::UNIFORM, -1, 1);
  return mat;
}

inline cv::Mat symmetric(cv::Mat matrix) {
  cv::completeSymm(matrix, true);
  return matrix;
}

inline cv::Mat downloaded(const GpuMat& mat) {
  cv::Mat host;
  mat.download(host);
  return host;
}

// Each factor's residual may be twice that of Eigen's, or so many roundings where that is lucky.
inline void expectFactors(const cv::Mat& matrices, const cv::Mat& factors, int roundings = 2) {
  const int order = matrices.cols;
  ASSERT_EQ(factors.size(), matrices.size());
  for (int i = 0; i < matrices.rows / order; ++i) {
    const cv::Mat matrix = matrixAt(matrices, i, order);
    const double residual = reference::residual(matrix, matrixAt(factors, i, order));
    if (residual <= roundings * epsilonOf(matrix.type())) continue;
    ASSERT_LE(residual, 2 * reference::residual(matrix, reference::cholesky(matrix)))
        << cv::typeToString(matrix.type()) << ", matrix " << i << " of order " << order;
  }
}

inline void expectFactoring(cv::Mat matrices, const CholeskyOptions& options = {},
                            int roundings = 2) {
  spoilUpperTriangles(matrices);
  cv::Mat factors;
  cholesky(matrices, factors, cv::noArray(), options);
  expectFactors(matrices, factors, roundings);
}

}  // namespace annex::test
