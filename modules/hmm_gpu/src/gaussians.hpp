// The covariance arithmetic that both back ends need, in double precision on the host.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include <annex/detail/parallel_for.hpp>

#include "model.hpp"

namespace annex::hmm {

// L with L L^T = matrix. Empty unless every pivot is at least kLeastVariance.
cv::Mat choleskyFactor(const cv::Mat& matrix);

// The least variance of each feature. For a relative floor, the model must have its spreads.
std::vector<double> varianceFloors(const Model& model, const Training& training, int dims);

// Raises the variances in one row of `covariances` to the floors, in every direction. Spherical
// ones are averaged first.
void applyFloor(const Model& model, const std::vector<double>& floors, cv::Mat covariance);

// Calls body(i) for i below `count`, in parallel if each call has a large covariance to factor.
template <typename Body>
void forCovariances(const Model& model, int count, Body body) {
  constexpr double kProductsPerThread = 1 << 17;
  const double products = model.isFull() ? count * std::pow(model.dims(), 3) : 0;
  detail::parallelFor(count, body,
                      static_cast<int>(std::min<double>(1 + products / kProductsPerThread, count)));
}

// Holds the arrays of a model's Components.
struct Prepared {
  explicit Prepared(const Model& model);

  Components view() const {
    return {family, means.cols, constants.data(), reinterpret_cast<const double*>(means.data),
            reinterpret_cast<const double*>(factors.data)};
  }

  Family family;
  cv::Mat means;
  std::vector<double> constants;
  cv::Mat factors;
};

}  // namespace annex::hmm
