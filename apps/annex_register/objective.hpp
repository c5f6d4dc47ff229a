#pragma once

#include <annex/optim_gpu.hpp>

namespace annex::apps {

// The variables are an angle, the logarithm of a scale, and the x and y of the place in `image`
// where the origin of the samples lands. The cost is low where the two correlate and overlap well.
//
// `samples` has a row of x, y and grey for each, `stride` pixels apart; `image` is grey. Both are
// CV_32F, and must outlive the result.
cv::Ptr<cv::MinProblemSolver::Function> makeMismatch(const GpuMat& samples, int stride,
                                                     const GpuMat& image);

}  // namespace annex::apps
