// Measures how alike two sets of features are, and how well they match.
#pragma once

#include <vector>

#include <opencv2/core.hpp>

namespace annex::test {

struct Features {
  std::vector<cv::KeyPoint> keypoints;
  cv::Mat descriptors;
};

// For a pointer to any cv::Feature2D.
template <typename Extractor>
Features extract(const Extractor& extractor, cv::InputArray image,
                 cv::InputArray mask = cv::noArray()) {
  Features features;
  extractor->detectAndCompute(image, mask, features.keypoints, features.descriptors);
  return features;
}

struct Agreement {
  // The lower of the two sets' shares of keypoints that have a twin in the other: within 0.05 px,
  // 1% in size and 1 degree.
  double keypoints;
  // The share of twins whose descriptors are within 10 of each other; their norm is 512.
  double descriptors;
};

Agreement agreementOf(const Features& a, const Features& b);

bool sameBytes(const cv::Mat& a, const cv::Mat& b);
bool sameBytes(const Features& a, const Features& b);

// The matches that land within 3 px of where the homography sends their query.
int countCorrect(const Features& query, const Features& train,
                 const std::vector<cv::DMatch>& matches, const cv::Matx33d& homography);

}  // namespace annex::test
