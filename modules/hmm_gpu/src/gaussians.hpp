// The covariance arithmetic that both back ends need, in double precision on the host.
#pragma once

#include <vector>

#include "model.hpp"

namespace annex::hmm {

// L with L L^T = matrix. Empty unless every pivot is at least kLeastVariance.
cv::Mat choleskyFactor(const cv::Mat& matrix);

// Raises the variances in one row of `covariances` to the floor, in every direction.
void applyFloor(const Model& model, double floor, cv::Mat covariance);

// log(weight * density) = constant - |whitening (x - mean)|^2 / 2
struct Whitened {
  Whitened() = default;
  explicit Whitened(const Model& model);

  std::vector<double> constants;
  cv::Mat whitening;  // shaped like the covariances: 1 / deviation, or the inverse of L
};

}  // namespace annex::hmm
