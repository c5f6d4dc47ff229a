#pragma once

#include <vector>

#include <opencv2/core.hpp>

namespace annex::collection {

struct PointsInFrame {
  const std::vector<cv::Point2f>& points;
  cv::Size2d size;
};

// COLMAP's test for a logo or a time stamp: most matches lie near the border of both images, and
// fit one shift within `threshold` pixels.
bool isWatermark(const PointsInFrame& first, const PointsInFrame& second,
                 const std::vector<cv::Vec2i>& matches, float threshold);

}  // namespace annex::collection
