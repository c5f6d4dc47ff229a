#include "annex_optim/chart.hpp"

#include <opencv2/imgproc.hpp>

namespace annex::apps {
namespace {

// From one power of ten to another, over some pixels.
struct Axis {
  int from;
  int to;
  int low = 999;
  int high = -999;

  void include(double value) {
    low = std::min(low, cvFloor(std::log10(value)));
    high = std::max({high, cvCeil(std::log10(value)), low + 1});
  }
  int pixelOf(double power) const {
    return from + cvRound((to - from) * (power - low) / (high - low));
  }
  int step() const { return (high - low) / 9 + 1; }
};

void write(cv::Mat& picture, const std::string& text, cv::Point centre,
           const cv::Scalar& colour = {40, 40, 40}) {
  constexpr double kScale = 0.45;
  const cv::Size size = cv::getTextSize(text, cv::FONT_HERSHEY_SIMPLEX, kScale, 1, nullptr);
  cv::putText(picture, text, centre + cv::Point(-size.width, size.height) / 2,
              cv::FONT_HERSHEY_SIMPLEX, kScale, colour, 1, cv::LINE_AA);
}

std::string labelOf(int power) { return cv::format("%g", std::pow(10, power)); }

}  // namespace

cv::Mat drawChart(const std::vector<Curve>& curves, const std::string& title,
                  const std::string& xLabel) {
  const cv::Scalar grid(225, 225, 225);
  const cv::Scalar colours[] = {
      {178, 114, 0}, {0, 94, 213}, {115, 158, 0}, {167, 121, 204}, {60, 60, 60}};
  cv::Mat picture(440, 620, CV_8UC3, cv::Scalar::all(255));
  Axis x{70, 585};
  Axis y{385, 60};
  for (const Curve& curve : curves) {
    for (const cv::Point2d& point : curve.points) {
      x.include(point.x);
      y.include(point.y);
    }
  }
  for (int power = x.low; power <= x.high; power += x.step()) {
    cv::line(picture, {x.pixelOf(power), y.from}, {x.pixelOf(power), y.to}, grid);
    write(picture, labelOf(power), {x.pixelOf(power), y.from + 14});
  }
  for (int power = y.low; power <= y.high; power += y.step()) {
    cv::line(picture, {x.from, y.pixelOf(power)}, {x.to, y.pixelOf(power)}, grid);
    write(picture, labelOf(power), {x.from - 34, y.pixelOf(power)});
  }
  write(picture, title, {(x.from + x.to) / 2, 16});
  write(picture, xLabel, {(x.from + x.to) / 2, y.from + 38});
  for (int i = 0; i < static_cast<int>(curves.size()); ++i) {
    std::vector<cv::Point> line;
    for (const cv::Point2d& point : curves[i].points)
      line.emplace_back(x.pixelOf(std::log10(point.x)), y.pixelOf(std::log10(point.y)));
    cv::polylines(picture, line, false, colours[i % std::size(colours)], 2, cv::LINE_AA);
    write(picture, curves[i].name, {x.from + 45 + 118 * i, 42}, colours[i % std::size(colours)]);
  }
  return picture;
}

}  // namespace annex::apps
