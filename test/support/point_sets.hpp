// Point sets whose true matching is known.
#pragma once

#include <functional>
#include <vector>

#include <opencv2/core.hpp>

namespace annex::test {

struct PointPair {
  std::vector<cv::Point2f> query;
  std::vector<cv::Point2f> train;  // shuffled, so that ties cannot pass for success
  std::vector<int> truth;          // for the first query points; the rest are outliers

  double accuracyOf(const std::vector<cv::DMatch>& matches) const;
};

// Unit Gaussian points, seen again with noise under any rotation and a scale from 0.5 to 2.
PointPair makePointPair(int inliers, int queryOutliers, int trainOutliers, double noise,
                        uint64_t seed);

bool hasHouse();
// The first `points` landmarks of a frame of the CMU house against all 30 of a later one.
PointPair housePair(int frame, int baseline, int points);
// The usual protocol over all 560 pairs: the mean of the means of ten baselines. A `stride`
// above 1 takes only some of each baseline's pairs.
double houseAccuracy(int points,
                     const std::function<std::vector<cv::DMatch>(const PointPair&)>& match,
                     int stride = 1);

}  // namespace annex::test
