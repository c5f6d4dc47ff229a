// Finds the rotation, scale and shift between two photographs, with no starting guess.
#include <iostream>

#include <opencv2/imgproc.hpp>

#include "annex_register/registration.hpp"
#include "common/images.hpp"
#include "common/program.hpp"

namespace annex::apps {
namespace {

struct Options {
  Path first;
  Path second;
  Path picture;
  int seed = 0;
};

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
}  // namespace annex::apps

int main(int argc, char** argv) {
  using namespace annex::apps;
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
