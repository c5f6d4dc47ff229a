#pragma once

#include <opencv2/core.hpp>

namespace annex::apps {

// |A - L L^T| / |A| in the Frobenius norm, in double precision.
double residualOf(const cv::Mat_<double>& matrix, const cv::Mat_<double>& factor);

}  // namespace annex::apps
