#include "annex_match/drawing.hpp"

#include <set>

#include <opencv2/features2d.hpp>
#include <opencv2/imgproc.hpp>

namespace annex::apps {
namespace {

// The side's image with its keypoints, or a blank one with its points fitted into it.
Side drawable(Side side) {
  if (!side.image.empty()) return side;
  const cv::Mat points = cv::Mat(side.points).reshape(1, static_cast<int>(side.points.size()));
  cv::Mat_<double> low;
  cv::Mat_<double> high;
  cv::reduce(points, low, 0, cv::REDUCE_MIN);
  cv::reduce(points, high, 0, cv::REDUCE_MAX);
  const double scale = 560 / cv::norm(high - low, cv::NORM_INF);
  side.image = cv::Mat(600, 600, CV_8U, cv::Scalar(255));
  for (const cv::Point2d& point : side.points)
    side.keypoints.emplace_back((point - cv::Point2d(low(0), low(1))) * scale + cv::Point2d(20, 20),
                                1);
  return side;
}

// The line a x + b y + c = 0, across the whole picture.
void drawLine(cv::Mat& picture, const cv::Vec3d& line, cv::Point2d near, const cv::Scalar& colour,
              int width) {
  const cv::Point2d normal(line[0], line[1]);
  if (!(cv::norm(normal) > 0)) return;
  const cv::Point2d foot = near - normal * ((normal.dot(near) + line[2]) / normal.dot(normal));
  const cv::Point2d along =
      cv::Point2d(-normal.y, normal.x) * ((picture.cols + picture.rows) / cv::norm(normal));
  cv::line(picture, foot - along, foot + along, colour, width, cv::LINE_AA);
}

}  // namespace

cv::Mat drawLines(const Side& query, const Side& train, const Matches& matches,
                  const std::vector<uchar>& shown) {
  const Side a = drawable(query);
  const Side b = drawable(train);
  cv::Mat picture;
  cv::drawMatches(a.image, a.keypoints, b.image, b.keypoints, matches, picture, cv::Scalar::all(-1),
                  cv::Scalar::all(-1), std::vector<char>(shown.begin(), shown.end()),
                  cv::DrawMatchesFlags::NOT_DRAW_SINGLE_POINTS);
  return picture;
}

cv::Mat drawEpipolarLines(const Side& query, const Side& train, const Matches& matches,
                          const Verified& fit) {
  constexpr int kCellsPerSide = 6;  // one line for each cell of A
  cv::Mat picture(std::max(query.image.rows, train.image.rows), query.image.cols + train.image.cols,
                  CV_8UC3, cv::Scalar::all(0));
  cv::Mat left = picture(cv::Rect({0, 0}, query.image.size()));
  cv::Mat right = picture(cv::Rect({query.image.cols, 0}, train.image.size()));
  cv::cvtColor(query.image, left, cv::COLOR_GRAY2BGR);
  cv::cvtColor(train.image, right, cv::COLOR_GRAY2BGR);
  const int width = 1 + picture.cols / 2000;
  std::set<std::pair<int, int>> cells;
  cv::RNG colours(1);
  for (size_t i = 0; i < matches.size(); ++i) {
    if (fit.agrees[i] == 0) continue;
    const cv::Point2d p = query.points[matches[i].queryIdx];
    const cv::Point2d q = train.points[matches[i].trainIdx];
    cv::Scalar colour(0, 220, 0);
    const bool hasLines = cells
                              .emplace(cvFloor(p.x * kCellsPerSide / left.cols),
                                       cvFloor(p.y * kCellsPerSide / left.rows))
                              .second;
    if (hasLines) {
      for (int channel = 0; channel < 3; ++channel) colour[channel] = 127 * colours.uniform(0, 3);
      drawLine(left, fit.geometry.F.t() * cv::Vec3d(q.x, q.y, 1), p, colour, width);
      drawLine(right, fit.geometry.F * cv::Vec3d(p.x, p.y, 1), q, colour, width);
    }
    cv::circle(left, p, (hasLines ? 5 : 1) * width, colour, cv::FILLED, cv::LINE_AA);
    cv::circle(right, q, (hasLines ? 5 : 1) * width, colour, cv::FILLED, cv::LINE_AA);
  }
  return picture;
}

cv::Mat drawVerdicts(const std::string& title, const Side& query, const Matches& matches,
                     const Verified& fit) {
  cv::Mat picture;
  cv::cvtColor(query.image / 2 + 127, picture, cv::COLOR_GRAY2BGR);
  for (size_t i = 0; i < matches.size(); ++i) {
    cv::circle(picture, query.points[matches[i].queryIdx], 2,
               fit.agrees[i] != 0 ? cv::Scalar(178, 90, 0) : cv::Scalar(0, 110, 240), cv::FILLED,
               cv::LINE_AA);
  }
  cv::copyMakeBorder(picture, picture, 30, 0, 0, 4, cv::BORDER_CONSTANT, cv::Scalar::all(255));
  cv::putText(
      picture,
      cv::format("%s: %d of %zu agree", title.c_str(), fit.geometry.inliers, matches.size()),
      {6, 20}, cv::FONT_HERSHEY_SIMPLEX, 0.55, cv::Scalar::all(0), 1, cv::LINE_AA);
  return picture;
}

}  // namespace annex::apps
