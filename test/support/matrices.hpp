// Positive definite matrices.
#pragma once

#include <string>

#include <opencv2/core.hpp>

namespace annex::test {

// Random and well conditioned, one below the other. Only the lower triangles are meant.
cv::Mat randomSpd(int order, int type, int count = 1, int seed = 1);

// exp(-|i - j| / length), with rows and columns scaled over `decades` powers of ten. All terms of
// its sums have one sign, so biased rounding shows. Unscaled, its condition is about 4 length^2.
cv::Mat kernelSpd(int order, int type, double length, double decades = 0);

// With singular values spread evenly in the logarithm.
cv::Mat conditionedSpd(int order, int type, double condition);

// A symmetric coordinate file of the public data; empty if it is absent.
cv::Mat publicSpd(const std::string& name, int type);

void spoilUpperTriangles(cv::Mat& batch);

}  // namespace annex::test
