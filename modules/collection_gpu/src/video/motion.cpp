// Each tile is followed by correlation, so a turning subject before a still backdrop counts as
// motion too. Velocities are averaged over a few frames, in which the shaking of a hand cancels.
#include "video/motion.hpp"

#include <numeric>
#include <optional>
#include <utility>

#include <opencv2/imgproc.hpp>

namespace annex::collection {
namespace {

constexpr int kTileSide = 64;
constexpr int kSketchSide = 4 * kTileSide;

// Nothing if the tiles show different things.
std::optional<cv::Point2d> shiftBetween(const cv::Mat& before, const cv::Mat& after) {
  constexpr double kLeastPeak = 0.2;
  cv::Mat_<float> surface;
  cv::Mat product;
  cv::mulSpectrums(after, before, product, 0, true);
  cv::idft(product, surface, cv::DFT_REAL_OUTPUT | cv::DFT_SCALE);
  double peak = 0;
  cv::Point at;
  cv::minMaxLoc(surface, nullptr, &peak, nullptr, &at);
  if (!(peak > kLeastPeak)) return std::nullopt;
  const auto valueAt = [&](cv::Point p) {
    return surface((p.y + kTileSide) % kTileSide, (p.x + kTileSide) % kTileSide);
  };
  const auto along = [&](int whole, cv::Point step) {
    const double low = valueAt(at - step);
    const double high = valueAt(at + step);
    return (whole + kTileSide / 2) % kTileSide - kTileSide / 2.0 +
           (high - low) / std::max(2 * (2 * peak - low - high), 1e-9);
  };
  return cv::Point2d(along(at.x, {1, 0}), along(at.y, {0, 1}));
}

}  // namespace

FrameSketch::FrameSketch(const cv::Mat& frame) {
  constexpr int kSharpnessSide = 960;
  constexpr double kLeastDetail = 0.5;  // grey levels
  cv::Mat grey = frame;
  if (frame.channels() > 1) cv::cvtColor(frame, grey, cv::COLOR_BGR2GRAY);
  while (std::max(grey.cols, grey.rows) > kSharpnessSide) cv::pyrDown(grey, grey);
  cv::Mat edges;
  cv::Laplacian(grey, edges, CV_16S);
  sharpness = cv::norm(edges, cv::NORM_L2SQR);

  const double scale = 1.0 * kSketchSide / std::max(grey.cols, grey.rows);
  cv::Mat small;
  cv::resize(grey, small,
             {std::max(cvRound(grey.cols * scale), kTileSide),
              std::max(cvRound(grey.rows * scale), kTileSide)},
             0, 0, cv::INTER_AREA);
  small.convertTo(small, CV_32F);
  cv::Mat fine;
  cv::Mat coarse;
  cv::GaussianBlur(small, fine, {}, 0.8);
  cv::GaussianBlur(small, coarse, {}, 2.5);
  const cv::Mat detail = fine - coarse;
  cv::Mat window;
  cv::createHanningWindow(window, {kTileSide, kTileSide}, CV_32F);
  const cv::Size tiles((small.cols + kTileSide - 1) / kTileSide,
                       (small.rows + kTileSide - 1) / kTileSide);
  for (int i = 0; i < tiles.area(); ++i) {
    const cv::Point corner(
        i % tiles.width * (small.cols - kTileSide) / std::max(tiles.width - 1, 1),
        i / tiles.width * (small.rows - kTileSide) / std::max(tiles.height - 1, 1));
    const cv::Mat tile = detail({corner, window.size()}).mul(window);
    cv::Mat& spectrum = spectra.emplace_back();
    if (const double norm = cv::norm(tile); norm > kLeastDetail * kTileSide)
      cv::dft(tile / norm, spectrum);
  }
}

double MotionMeter::advanceTo(const FrameSketch& frame) {
  constexpr double kSmoothing = 0.3;
  constexpr double kLost = kTileSide / 4.0;  // the speed of a tile that could not be followed
  if (last_.size() != frame.spectra.size()) {
    const bool isFirst = std::exchange(last_, frame.spectra).empty();
    velocities_.assign(last_.size(), {});
    return isFirst ? 0 : 1;
  }
  std::vector<double> speeds;
  size_t lost = 0;
  for (size_t i = 0; i < last_.size(); ++i) {
    if (last_[i].empty() || frame.spectra[i].empty()) continue;
    const std::optional<cv::Point2d> shift = shiftBetween(last_[i], frame.spectra[i]);
    lost += shift ? 0 : 1;
    if (shift) speeds.push_back(cv::norm(velocities_[i] += kSmoothing * (*shift - velocities_[i])));
  }
  last_ = frame.spectra;
  if (lost > speeds.size()) return kLost / kSketchSide;
  if (speeds.empty()) return 0;
  std::sort(speeds.rbegin(), speeds.rend());
  speeds.resize((speeds.size() + 2) / 3);
  return std::accumulate(speeds.begin(), speeds.end(), 0.0) / static_cast<double>(speeds.size()) /
         kSketchSide;
}

}  // namespace annex::collection
