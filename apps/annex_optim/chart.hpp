#pragma once

#include <string>
#include <vector>

#include <opencv2/core.hpp>

namespace annex::apps {

struct Curve {
  std::string name;
  std::vector<cv::Point2d> points;  // positive and finite
};

// Up to four curves on logarithmic axes.
cv::Mat drawChart(const std::vector<Curve>& curves, const std::string& title,
                  const std::string& xLabel);

}  // namespace annex::apps
