// Eigen's own Cholesky, and residuals in higher precision. Only lower triangles are read.
#pragma once

#include <opencv2/core.hpp>

namespace annex::reference {

// In the matrix's own precision, with zeros above the diagonal.
cv::Mat cholesky(const cv::Mat& matrix);

// |A - L L^T| / |A| in the Frobenius norm, for all of `factor`. Above order 200 it is estimated
// from products with random vectors.
double residual(const cv::Mat& matrix, const cv::Mat& factor);

// |B - A X| / (|A| |X|)
double solveError(const cv::Mat& matrix, const cv::Mat& x, const cv::Mat& rhs);

}  // namespace annex::reference
