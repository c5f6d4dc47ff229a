#include "annex_register/registration.hpp"

#include <opencv2/imgproc.hpp>

#include "annex_register/objective.hpp"

namespace annex::apps {
namespace {

// An image shrunk by `factor`, with the uneven light taken out.
struct Level {
  Level(const cv::Mat& image, double factor)
      : fromImage(factor, 0, (factor - 1) / 2, 0, factor, (factor - 1) / 2, 0, 0, 1) {
    cv::Mat light;
    cv::resize(cv::Mat_<float>(image), grey, {}, factor, factor, cv::INTER_AREA);
    cv::GaussianBlur(grey, light, {}, 8);
    cv::GaussianBlur(grey - light, grey, {}, 1);
  }

  cv::Point2d centre() const { return {(grey.cols - 1) / 2.0, (grey.rows - 1) / 2.0}; }

  // About the centre.
  cv::Mat samples(int stride) const {
    cv::Mat_<float> rows;
    for (int y = 0; y < grey.rows; y += stride) {
      for (int x = 0; x < grey.cols; x += stride) {
        const cv::Point2f place = cv::Point2d(x, y) - centre();
        rows.push_back(cv::Mat_<float>(cv::Matx13f(place.x, place.y, grey.at<float>(y, x))));
      }
    }
    return rows;
  }

  cv::Matx33d fromImage;
  cv::Mat grey;
};

double sideOf(const cv::Mat& image) { return std::sqrt(image.total()); }

// How finely the images are compared, and for how long.
struct Effort {
  int narrowerSide;  // in pixels, at least
  int widerSide;
  int samplesAcross;
  int evaluations;
};
constexpr Effort kRough{18, 56, 20, 10000};
constexpr Effort kMiddle{48, 120, 32, 1500};
constexpr Effort kFine{160, 320, 80, 3000};

// Searches near `scale`, with both images brought to one resolution. It searches everywhere, or
// close to `start` if there is one.
Fit search(const cv::Mat& first, const cv::Mat& second, double scale, const Effort& effort,
           const Fit* start, int seed) {
  const auto [narrower, wider] = std::minmax({scale * sideOf(first), sideOf(second)});
  const double factor = std::max(effort.widerSide / wider, effort.narrowerSide / narrower);
  const Level from(first, factor * scale);
  const Level to(second, factor);
  const int stride = std::max(1, cvRound(factor * narrower / effort.samplesAcross));
  const GpuMat samples(from.samples(stride));
  const GpuMat image(to.grey);
  const cv::Matx33d centred =
      cv::Matx33d(1, 0, -from.centre().x, 0, 1, -from.centre().y, 0, 0, 1) * from.fromImage;

  const cv::Ptr<GlobalOptimizer> optimizer = DifferentialEvolution::create();
  optimizer->setFunction(makeMismatch(samples, stride, image));
  optimizer->setTermCriteria({cv::TermCriteria::COUNT, effort.evaluations, 0});
  optimizer->setSeed(seed);
  if (start == nullptr) {
    optimizer->setBounds(cv::Vec4d(-3.3, -0.25, 0, 0),
                         cv::Vec4d(3.3, 0.25, to.grey.cols, to.grey.rows));
    optimizer->setRuns(3);
  } else {
    const cv::Matx33d m = to.fromImage * start->transform * centred.inv();
    const cv::Vec4d middle(angleOf(m), 0, m(0, 2), m(1, 2));
    const double shift = factor * narrower / 16;
    const cv::Vec4d reach(0.1, 0.1, shift, shift);
    optimizer->setBounds(middle - reach, middle + reach);
  }
  std::vector<double> v;
  const double cost = optimizer->minimize(v);
  const double c = std::exp(v[1]) * std::cos(v[0]);
  const double s = std::exp(v[1]) * std::sin(v[0]);
  return {to.fromImage.inv() * cv::Matx33d(c, -s, v[2], s, c, v[3], 0, 0, 1) * centred, cost};
}

// Searches around `fit` again and again, until the correlation stops rising.
Fit refine(const cv::Mat& first, const cv::Mat& second, Fit fit, const Effort& effort, int seed) {
  constexpr int kMostRounds = 8;
  fit.cost = HUGE_VAL;
  for (int round = 0; round < kMostRounds; ++round) {
    const Fit next = search(first, second, scaleOf(fit.transform), effort, &fit, seed + round);
    const double gain = fit.cost - next.cost;
    if (gain > 0) fit = next;
    if (!(gain > 0.005)) break;
  }
  return fit;
}

// `zoom` is the logarithm of the first view's width over the second's. Samples are taken from the
// narrower view, so that all of them can land in the other.
Fit searchZoom(const cv::Mat& first, const cv::Mat& second, double zoom, int seed) {
  if (zoom > 0) {
    const Fit back = searchZoom(second, first, -zoom, seed);
    return {back.transform.inv(), back.cost};
  }
  const double scale = std::exp(zoom) * sideOf(second) / sideOf(first);
  // A narrow view has more places to lie in, and more false ones.
  const int candidates = std::max(4, cvRound(std::exp(-2 * zoom) * 0.6));
  Fit best;
  for (int i = 0; i < candidates; ++i) {
    const Fit rough = search(first, second, scale, kRough, nullptr, seed * candidates + i);
    if (!std::isfinite(rough.cost)) continue;
    const Fit refined = refine(first, second, rough, kMiddle, seed);
    if (refined.cost < best.cost) best = refined;
  }
  return std::isfinite(best.cost) ? refine(first, second, best, kFine, seed) : best;
}

}  // namespace

Fit registration(const cv::Mat& first, const cv::Mat& second, int seed) {
  constexpr double kCertain = 0.1;  // a cost that no wrong fit reaches
  Fit best{cv::Matx33d::eye()};
  for (const double zoom : {0.0, -0.4, 0.4, -0.8, 0.8, -1.2, 1.2, -1.6, 1.6}) {
    const Fit fit = searchZoom(first, second, zoom, seed);
    if (fit.cost < best.cost) best = fit;
    if (best.cost < kCertain) break;
  }
  return best;
}

// Unrelated photographs have some small overlap in which they correlate by about 0.4, so a small
// overlap must do better than a large one.
bool isConvincing(const Fit& fit, cv::Size first, cv::Size second) {
  cv::Mat covered;
  cv::warpAffine(cv::Mat::ones(first, CV_8U), covered, fit.transform.get_minor<2, 3>(0, 0), second);
  const double larger =
      std::max<double>(second.area(), first.area() * std::pow(scaleOf(fit.transform), 2));
  return 1 - fit.cost >= (cv::countNonZero(covered) > larger / 3 ? 0.4 : 0.6);
}

}  // namespace annex::apps
