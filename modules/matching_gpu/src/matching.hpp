// TensorMatcher's two kinds of matching: each checks its input and runs an Engine.
#pragma once

#include <vector>

#include <annex/matching_gpu.hpp>

namespace annex::tensor {

std::vector<cv::DMatch> matchPoints(const TensorMatcher& settings, cv::InputArray queryPoints,
                                    cv::InputArray trainPoints, cv::InputArray queryDescriptors,
                                    cv::InputArray trainDescriptors, Stream& stream);

std::vector<cv::DMatch> matchImages(const TensorMatcher& settings,
                                    const std::vector<cv::KeyPoint>& queryKeypoints,
                                    cv::InputArray queryDescriptors,
                                    const std::vector<cv::KeyPoint>& trainKeypoints,
                                    cv::InputArray trainDescriptors, Stream& stream);

}  // namespace annex::tensor
