// How well an extractor's features match on the Oxford pairs.
#pragma once

#include <algorithm>
#include <vector>

#include <opencv2/calib3d.hpp>

#include <annex/features2d_gpu.hpp>

#include "support/agreement.hpp"
#include "support/oxford.hpp"

namespace annex::test {

// Whether RANSAC's homography sends the image's corners, on average, within 5 px of where the
// true one does. The true ones are themselves off by a pixel or two there.
inline bool findsHomography(const Features& query, const Features& train,
                            const std::vector<cv::DMatch>& matches, const cv::Matx33d& truth,
                            cv::Size2f size) {
  std::vector<cv::Point2f> from;
  std::vector<cv::Point2f> to;
  for (const cv::DMatch& match : matches) {
    from.push_back(query.keypoints[match.queryIdx].pt);
    to.push_back(train.keypoints[match.trainIdx].pt);
  }
  const cv::Mat found =
      matches.size() < 4 ? cv::Mat() : cv::findHomography(from, to, cv::RANSAC, 3);
  if (found.empty()) return false;
  const std::vector<cv::Point2f> corners{
      {0, 0}, {size.width, 0}, {size.width, size.height}, {0, size.height}};
  cv::perspectiveTransform(corners, from, found);
  cv::perspectiveTransform(corners, to, truth);
  double error = 0;
  for (size_t i = 0; i < corners.size(); ++i) error += cv::norm(from[i] - to[i]) / 4;
  return error <= 5;
}

struct Quality {
  int correct = 0;
  std::vector<bool> solved;  // per pair

  double correctShareOf(const Quality& exact) const {
    return static_cast<double>(correct) / exact.correct;
  }
  // Among the pairs that `exact` solves.
  double solvedShareOf(const Quality& exact) const {
    double both = 0;
    for (size_t i = 0; i < solved.size(); ++i) both += solved[i] && exact.solved[i] ? 1 : 0;
    return both / static_cast<double>(std::count(exact.solved.begin(), exact.solved.end(), true));
  }
};

inline Quality measureQuality(const cv::Ptr<SIFT>& sift) {
  Quality quality;
  for (const std::string& sequence : kOxfordSequences) {
    const cv::Mat image = oxfordView(sequence, 1);
    const Features first = extract(sift, image);
    for (int view = 2; view <= kOxfordViews; ++view) {
      const Features other = extract(sift, oxfordView(sequence, view));
      const cv::Matx33d truth = oxfordHomography(sequence, view);
      std::vector<cv::DMatch> matches;
      BFMatcher::create()->ratioMatch(first.descriptors, other.descriptors, matches);
      quality.correct += countCorrect(first, other, matches, truth);
      quality.solved.push_back(findsHomography(first, other, matches, truth, image.size()));
    }
  }
  return quality;
}

}  // namespace annex::test
