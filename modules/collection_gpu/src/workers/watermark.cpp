#include "workers/watermark.hpp"

#include <algorithm>

namespace annex::collection {
namespace {

constexpr double kShare = 0.7;
constexpr double kBorder = 0.1;  // diagonals

cv::Rect2d innerPartOf(cv::Size2d size) {
  const double border = kBorder * std::hypot(size.width, size.height);
  return {border, border, size.width - 2 * border, size.height - 2 * border};
}

float medianOf(std::vector<cv::Point2f>& points, float cv::Point2f::* axis) {
  const auto middle = points.begin() + static_cast<ptrdiff_t>(points.size() / 2);
  std::nth_element(points.begin(), middle, points.end(),
                   [&](cv::Point2f a, cv::Point2f b) { return a.*axis < b.*axis; });
  return (*middle).*axis;
}

}  // namespace

bool isWatermark(const PointsInFrame& first, const PointsInFrame& second,
                 const std::vector<cv::Vec2i>& matches, float threshold) {
  const cv::Rect2d firstInner = innerPartOf(first.size);
  const cv::Rect2d secondInner = innerPartOf(second.size);
  std::vector<cv::Point2f> shifts;
  for (const cv::Vec2i& match : matches) {
    const cv::Point2f p = first.points[match[0]];
    const cv::Point2f q = second.points[match[1]];
    if (!firstInner.contains(p) && !secondInner.contains(q)) shifts.push_back(q - p);
  }
  const double least = kShare * static_cast<double>(matches.size());
  if (shifts.empty() || static_cast<double>(shifts.size()) < least) return false;
  // If most share a shift, it is the median.
  const cv::Point2f common{medianOf(shifts, &cv::Point2f::x), medianOf(shifts, &cv::Point2f::y)};
  const auto fits = [&](cv::Point2f shift) { return cv::norm(shift - common) <= threshold; };
  return static_cast<double>(std::count_if(shifts.begin(), shifts.end(), fits)) >= least;
}

}  // namespace annex::collection
