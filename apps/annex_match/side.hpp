#pragma once

#include <vector>

#include <annex/core.hpp>

namespace annex::apps {

using Matches = std::vector<cv::DMatch>;

// One input of annex_match. A point set has no image, keypoints or descriptors.
struct Side {
  cv::Mat image;
  std::vector<cv::KeyPoint> keypoints;
  GpuMat descriptors;
  std::vector<cv::Point2d> points;
  cv::Mat visible;  // empty unless the image has transparent pixels
};

}  // namespace annex::apps
