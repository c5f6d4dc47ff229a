#include "gaussians.hpp"

#include <algorithm>
#include <cmath>

#include <annex/detail/math/cholesky.hpp>

namespace annex::hmm {
namespace {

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
  // Transposed, the factorisation's inner loop runs along a row.
  cv::Mat_<double> upper(matrix.size(), 0);
  for (int y = 0; y < upper.rows; ++y) {
    for (int x = 0; x <= y; ++x) upper(x, y) = matrix.at<double>(y, x);
  }
  double* values = upper[0];
  const int order = upper.rows;
  const bool isFactored = detail::factorCholesky(
      detail::OneThread(), order, [=](int y, int x) -> double& { return values[x * order + y]; },
      [](int /*k*/, double rest) { return rest >= kLeastVariance ? rest : 0; });
  if (isFactored) cv::transpose(upper, upper);
  return isFactored ? upper : cv::Mat();
}

std::vector<double> varianceFloors(const Model& model, const Training& training, int dims) {
  std::vector<double> floors(dims, training.varianceFloor);
  for (int d = 0; training.floorIsRelative && d < dims; ++d) {
    const double spread = model.spreads.at<double>(d);
    floors[d] = std::clamp(floors[d] * spread * spread, kLeastVariance, kLargestVariance / 4);
  }
  return floors;
}

void applyFloor(const Model& model, const std::vector<double>& floors, cv::Mat covariance) {
  if (model.emission == Emission::Spherical) {
    const double floor = *std::min_element(floors.begin(), floors.end());
    covariance = std::clamp(cv::mean(covariance)[0], floor, kLargestVariance);
    return;
  }
  if (!model.isFull()) {
    auto* variances = covariance.ptr<double>();
    for (int d = 0; d < covariance.cols; ++d)
      variances[d] = std::clamp(variances[d], floors[d], kLargestVariance);
    return;
  }
  // A floor far below the largest variance would be lost to rounding without this share of each.
  constexpr double kMargin = 1e-9;
  const int dims = cvRound(std::sqrt(covariance.cols));
  cv::Mat matrix = covariance.reshape(1, dims);
  if (const double largest = cv::norm(matrix, cv::NORM_INF); largest > kLargestVariance / 2)
    matrix *= kLargestVariance / 2 / largest;
  cv::Mat lowered = matrix.clone();
  for (int d = 0; d < dims; ++d)
    lowered.at<double>(d, d) -= kMargin * matrix.at<double>(d, d) + floors[d];
  if (!choleskyFactor(lowered).empty()) return;
  // In these units the floor is 1 in every direction.
  cv::Mat units;
  cv::sqrt(cv::Mat(dims, 1, CV_64F, const_cast<double*>(floors.data())), units);
  units = units * units.t();
  cv::Mat values;
  cv::Mat vectors;
  cv::eigen(matrix / units, values, vectors);
  cv::multiply(vectors.t() * cv::Mat::diag(cv::max(values, 1)) * vectors, units, matrix);
  cv::completeSymm(matrix, true);
  matrix.diag() *= 1 + kMargin;
}

Prepared::Prepared(const Model& model)
    : family(model.family()), means(model.means), constants(model.weights.total()) {
  if (!model.hasMeans()) return;
  const int dims = model.dims();
  factors.create(model.components(), model.covarianceWidth(dims), CV_64F);
  forCovariances(model, model.components(), [&](int c) {
    auto* row = factors.ptr<double>(c);
    constants[c] = std::log(model.weights.ptr<double>()[c]);
    if (family == Family::Poisson) {
      for (int d = 0; d < dims; ++d) row[d] = std::log(means.at<double>(c, d));
      return;
    }
    if (family == Family::Full) {
      const cv::Mat lower = choleskyFactor(model.covariances.row(c).reshape(1, dims));
      std::copy_n(lower.ptr<double>(), lower.total(), row);
      detail::invertLower(dims, [&](int y, int x) -> double& { return row[y * dims + x]; });
    } else {
      const auto* variances = model.covariances.ptr<double>(c);
      for (int d = 0; d < dims; ++d) row[d] = 1 / std::sqrt(variances[d]);
    }
    constants[c] += logOfProduct(row, dims, model.isFull() ? dims + 1 : 1) - dims * kLogRootTwoPi;
  });
}

}  // namespace annex::hmm
