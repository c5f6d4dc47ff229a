// Whether a match moves as the matches around it do. A wrong one on the right epipolar line seldom
// does.
#pragma once

#include <vector>

#include <opencv2/core.hpp>

namespace annex::collection {

// Keeps those of `candidates` that agree with some of the `inliers` near them. Both index the
// points.
void keepCoherent(const std::vector<cv::Point2f>& first, const std::vector<cv::Point2f>& second,
                  const std::vector<cv::Vec2i>& inliers, std::vector<cv::Vec2i>& candidates);

}  // namespace annex::collection
