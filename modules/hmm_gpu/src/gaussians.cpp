#include "gaussians.hpp"

#include <algorithm>
#include <cmath>

namespace annex::hmm {
namespace {

void invertLower(const cv::Mat_<double>& lower, cv::Mat_<double> inverse) {
  inverse = 0;
  for (int y = 0; y < lower.rows; ++y) {
    inverse(y, y) = 1;
    for (int k = 0; k < y; ++k) {
      for (int x = 0; x <= k; ++x) inverse(y, x) -= lower(y, k) * inverse(k, x);
    }
    for (int x = 0; x <= y; ++x) inverse(y, x) /= lower(y, y);
  }
}

// One logarithm for many factors.
double logOfProduct(const double* factors, int count, int stride) {
  double logarithm = 0;
  double product = 1;
  for (int i = 0; i < count; ++i, factors += stride) {
    product *= *factors;
    if (product > 1e-200 && product < 1e200) continue;
    logarithm += std::log(product);
    product = 1;
  }
  return logarithm + std::log(product);
}

}  // namespace

cv::Mat choleskyFactor(const cv::Mat& matrix) {
  cv::Mat_<double> lower(matrix.size(), 0);
  for (int y = 0; y < lower.rows; ++y) {
    for (int x = 0; x <= y; ++x) {
      double rest = matrix.at<double>(y, x);
      for (int k = 0; k < x; ++k) rest -= lower(y, k) * lower(x, k);
      if (x == y && !(rest >= kLeastVariance)) return {};
      lower(y, x) = x == y ? std::sqrt(rest) : rest / lower(x, x);
    }
  }
  return lower;
}

void applyFloor(const Model& model, double floor, cv::Mat covariance) {
  if (model.emission != Emission::Full) {
    auto* variances = covariance.ptr<double>();
    for (int d = 0; d < covariance.cols; ++d)
      variances[d] = std::clamp(variances[d], floor, kLargestVariance);
    return;
  }
  // A floor far below the largest variance would be lost to rounding without this share of each.
  constexpr double kMargin = 1e-9;
  const int dims = cvRound(std::sqrt(covariance.cols));
  cv::Mat matrix = covariance.reshape(1, dims);
  if (const double largest = cv::norm(matrix, cv::NORM_INF); largest > kLargestVariance / 2)
    matrix *= kLargestVariance / 2 / largest;
  cv::Mat lowered = matrix.clone();
  lowered.diag() -= kMargin * matrix.diag() + floor;
  if (!choleskyFactor(lowered).empty()) return;
  cv::Mat values;
  cv::Mat vectors;
  cv::eigen(matrix, values, vectors);
  cv::Mat(vectors.t() * cv::Mat::diag(cv::max(values, floor)) * vectors).copyTo(matrix);
  cv::completeSymm(matrix, true);
  matrix.diag() *= 1 + kMargin;
}

Whitened::Whitened(const Model& model)
    : constants(model.components()), whitening(model.covariances.size(), CV_64F) {
  const int dims = model.dims();
  const bool full = model.emission == Emission::Full;
  for (int c = 0; c < model.components(); ++c) {
    auto* row = whitening.ptr<double>(c);
    if (full) {
      invertLower(choleskyFactor(model.covariances.row(c).reshape(1, dims)),
                  cv::Mat_<double>(dims, dims, row));
    } else {
      const auto* variances = model.covariances.ptr<double>(c);
      for (int d = 0; d < dims; ++d) row[d] = 1 / std::sqrt(variances[d]);
    }
    constants[c] = std::log(model.weights.ptr<double>()[c]) - 0.5 * dims * std::log(2 * CV_PI) +
                   logOfProduct(row, dims, full ? dims + 1 : 1);
  }
}

}  // namespace annex::hmm
