// Searches for the similarity between two grey images.
#pragma once

#include <opencv2/core.hpp>

namespace annex::apps {

struct Fit {
  cv::Matx33d transform;
  double cost = HUGE_VAL;
};

inline double angleOf(const cv::Matx33d& m) { return std::atan2(m(1, 0), m(0, 0)); }
inline double scaleOf(const cv::Matx33d& m) { return std::hypot(m(0, 0), m(1, 0)); }

Fit registration(const cv::Mat& first, const cv::Mat& second, int seed);

bool isConvincing(const Fit& fit, cv::Size first, cv::Size second);

}  // namespace annex::apps
