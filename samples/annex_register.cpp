// Finds the rotation, scale and shift between two photographs, with no starting guess.
#include <iostream>

#include <opencv2/imgproc.hpp>

#include "common/images.hpp"
#include "common/program.hpp"
#include "register/objective.hpp"

namespace annex::samples {
namespace {

struct Options {
  Path first;
  Path second;
  Path picture;
  int seed = 0;
};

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

struct Fit {
  cv::Matx33d transform;
  double cost = HUGE_VAL;
};

double angleOf(const cv::Matx33d& m) { return std::atan2(m(1, 0), m(0, 0)); }
double scaleOf(const cv::Matx33d& m) { return std::hypot(m(0, 0), m(1, 0)); }
double sideOf(const cv::Mat& image) { return std::sqrt(image.total()); }

// Searches near `scale`, with both images brought to one resolution at which the wider view is
// `side` pixels across. It searches everywhere, or close to `start` if there is one.
Fit search(const cv::Mat& first, const cv::Mat& second, double scale, int side, const Fit* start,
           int seed) {
  const double factor = side / std::max(scale * sideOf(first), sideOf(second));
  const Level from(first, factor * scale);
  const Level to(second, factor);
  const int stride = std::max(
      1, cvRound(std::min(sideOf(from.grey), sideOf(to.grey)) / (start != nullptr ? 80 : 20)));
  const GpuMat samples(from.samples(stride));
  const GpuMat image(to.grey);
  const cv::Matx33d centred =
      cv::Matx33d(1, 0, -from.centre().x, 0, 1, -from.centre().y, 0, 0, 1) * from.fromImage;

  const cv::Ptr<GlobalOptimizer> optimizer = DifferentialEvolution::create();
  optimizer->setFunction(makeMismatch(samples, stride, image));
  optimizer->setTermCriteria({cv::TermCriteria::COUNT, 10000, 0});
  optimizer->setSeed(seed);
  if (start == nullptr) {
    optimizer->setBounds(cv::Vec4d(-3.3, -0.25, 0, 0),
                         cv::Vec4d(3.3, 0.25, to.grey.cols, to.grey.rows));
    optimizer->setRuns(12);
  } else {
    const cv::Matx33d m = to.fromImage * start->transform * centred.inv();
    const cv::Vec4d middle(angleOf(m), 0, m(0, 2), m(1, 2));
    const cv::Vec4d reach(0.05, 0.05, side / 40.0, side / 40.0);
    optimizer->setBounds(middle - reach, middle + reach);
  }
  std::vector<double> v;
  const double cost = optimizer->minimize(v);
  const double c = std::exp(v[1]) * std::cos(v[0]);
  const double s = std::exp(v[1]) * std::sin(v[0]);
  return {to.fromImage.inv() * cv::Matx33d(c, -s, v[2], s, c, v[3], 0, 0, 1) * centred, cost};
}

// Each range of zoom is searched on small images, and its best is refined and judged on larger
// ones.
Fit registration(const cv::Mat& first, const cv::Mat& second, int seed) {
  Fit best;
  for (const double zoom : {-0.8, -0.4, 0.0, 0.4, 0.8}) {
    const double scale = std::exp(zoom) * sideOf(second) / sideOf(first);
    const Fit rough = search(first, second, scale, 56, nullptr, seed);
    const Fit fine = search(first, second, scaleOf(rough.transform), 320, &rough, seed);
    if (fine.cost < best.cost) best = fine;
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

cv::Mat readPhotograph(const Path& path) {
  cv::Mat image = readImage(path).pixels;
  const auto [shorter, longer] = std::minmax(image.rows, image.cols);
  if (shorter < 16 || longer > 16 * shorter)
    throw std::runtime_error(
        path.string() +
        ": must be at least 16 pixels each way, and at most 16 times as long as wide");
  if (cv::countNonZero(image != image.at<uchar>(0, 0)) == 0)
    throw std::runtime_error(path.string() + ": is blank");
  return image;
}

void run(const Options& options) {
  checkOutputs({options.picture}, {options.first, options.second});
  const cv::Mat first = readPhotograph(options.first);
  const cv::Mat second = readPhotograph(options.second);
  announceBackend();
  const Stopwatch clock;
  const auto [m, cost] = registration(first, second, options.seed);
  std::cout << cv::format(
      "angle: %.2f\nscale: %.4f\nshift: %.1f %.1f\ncorrelation: %.3f\ntime: %.1f ms\n",
      angleOf(m) * 180 / CV_PI, scaleOf(m), m(0, 2), m(1, 2), 1 - cost, clock.milliseconds());
  if (!isConvincing({m, cost}, first.size(), second.size()))
    warn(
        "found nothing convincing; the images may show different scenes, or differ in perspective");
  if (options.picture.empty()) return;
  cv::Mat warped;
  cv::Mat overlay;
  cv::warpAffine(first, warped, m.get_minor<2, 3>(0, 0), second.size());
  cv::merge(std::vector{second, warped, second}, overlay);
  writePicture(options.picture, overlay);
}

}  // namespace
}  // namespace annex::samples

int main(int argc, char** argv) {
  using namespace annex::samples;
  Options options;
  const auto declare = [&](CLI::App& app) {
    app.add_option("A", options.first, "The image to move")->required();
    app.add_option("B", options.second, "The image to move it onto")->required();
    app.add_option("-o,--output", options.picture, "A in green over B in magenta");
    app.add_option("--seed", options.seed, "For the random numbers");
  };
  return runProgram("annex_register", "Registers two photographs", argc, argv, declare, [&] {
    run(options);
    return 0;
  });
}
