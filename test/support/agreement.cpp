#include "support/agreement.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>

namespace annex::test {
namespace {

constexpr float kPixels = 0.05F;

bool areTwins(const cv::KeyPoint& a, const cv::KeyPoint& b) {
  return cv::norm(a.pt - b.pt) <= kPixels && std::abs(a.size - b.size) <= 0.01F * b.size &&
         std::abs(std::remainder(a.angle - b.angle, 360.0F)) <= 1;
}

// For each keypoint of `from`, the index of its twin in `to`, or -1.
std::vector<int> twinsOf(const Features& from, const Features& to) {
  std::multimap<float, int> byX;
  for (size_t i = 0; i < to.keypoints.size(); ++i) byX.emplace(to.keypoints[i].pt.x, i);
  std::vector<int> twins;
  for (const cv::KeyPoint& point : from.keypoints) {
    const auto end = byX.upper_bound(point.pt.x + kPixels);
    const auto twin = std::find_if(
        byX.lower_bound(point.pt.x - kPixels), end,
        [&](const auto& entry) { return areTwins(point, to.keypoints[entry.second]); });
    twins.push_back(twin == end ? -1 : twin->second);
  }
  return twins;
}

double shareFound(const std::vector<int>& twins) {
  const auto missing = static_cast<double>(std::count(twins.begin(), twins.end(), -1));
  return twins.empty() ? 1 : 1 - missing / static_cast<double>(twins.size());
}

}  // namespace

Agreement agreementOf(const Features& a, const Features& b) {
  const std::vector<int> twins = twinsOf(a, b);
  int pairs = 0;
  int close = 0;
  for (int i = 0; i < a.descriptors.rows; ++i) {
    if (twins[i] < 0) continue;
    ++pairs;
    if (cv::norm(a.descriptors.row(i), b.descriptors.row(twins[i])) <= 10) ++close;
  }
  return {std::min(shareFound(twins), shareFound(twinsOf(b, a))),
          pairs == 0 ? 1 : static_cast<double>(close) / pairs};
}

bool sameBytes(const cv::Mat& a, const cv::Mat& b) {
  if (a.empty() || b.empty()) return a.empty() == b.empty();
  if (a.size() != b.size() || a.type() != b.type()) return false;
  for (int y = 0; y < a.rows; ++y) {
    if (std::memcmp(a.ptr(y), b.ptr(y), a.cols * a.elemSize()) != 0) return false;
  }
  return true;
}

bool sameBytes(const Features& a, const Features& b) {
  const auto bytesOf = [](const std::vector<cv::KeyPoint>& points) {
    return cv::Mat(static_cast<int>(points.size()), sizeof(cv::KeyPoint), CV_8U,
                   const_cast<cv::KeyPoint*>(points.data()));
  };
  return sameBytes(bytesOf(a.keypoints), bytesOf(b.keypoints)) &&
         sameBytes(a.descriptors, b.descriptors);
}

int countCorrect(const Features& query, const Features& train,
                 const std::vector<cv::DMatch>& matches, const cv::Matx33d& homography) {
  return static_cast<int>(
      std::count_if(matches.begin(), matches.end(), [&](const cv::DMatch& match) {
        const cv::Point3d sent = homography * cv::Point2d(query.keypoints[match.queryIdx].pt);
        const cv::Point2d found = train.keypoints[match.trainIdx].pt;
        return cv::norm(cv::Point2d(sent.x, sent.y) / sent.z - found) <= 3;
      }));
}

}  // namespace annex::test
