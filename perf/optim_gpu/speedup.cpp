// The GPU against one CPU thread, for 50 populations' worth of evaluations of Rastrigin's function
// in float. Prints the figures, and draws them into the picture named.
#include <future>
#include <iostream>

#include <opencv2/imgcodecs.hpp>

#include "common/chart.hpp"
#include "support/optimizers.hpp"
#include "support/timing.hpp"

namespace annex::perf {
namespace {

// Dimensions and population. The first five vary the one, and the last five the other.
const std::vector<cv::Point> kSizes{{2, 16384},  {8, 16384},   {32, 16384},
                                    {96, 16384}, {256, 16384}, {256, 4096},
                                    {256, 1024}, {256, 256},   {256, 64}};

std::vector<double> secondsOf(const std::string& name, Backend backend) {
  Stream stream(backend);
  std::vector<double> seconds;
  for (const cv::Point& size : kSizes) {
    const auto optimizer =
        test::optimizerFor(name, test::Kind::Rastrigin, size.x, 50 * size.y, CV_32F);
    optimizer->setPopulationSize(size.y);
    // On the GPU the first call warms up.
    seconds.emplace_back();
    for (int call = 0; call < (backend == Backend::CUDA ? 2 : 1); ++call)
      seconds.back() = timeByClock([&] { optimizer->minimize(cv::noArray(), stream); });
  }
  return seconds;
}

void run(const std::string& picture) {
  const std::vector<std::string> names(test::kOptimizers.begin(), test::kOptimizers.begin() + 4);
  std::vector<std::vector<double>> onGpu;
  std::vector<std::future<std::vector<double>>> onCpu;
  cv::setNumThreads(1);
  onGpu.reserve(names.size());
  onCpu.reserve(names.size());
  for (const std::string& name : names) onGpu.push_back(secondsOf(name, Backend::CUDA));
  for (const std::string& name : names)
    onCpu.push_back(std::async(std::launch::async, secondsOf, name, Backend::CPU));
  std::vector<samples::Curve> byDims;
  std::vector<samples::Curve> byPopulation;
  for (size_t n = 0; n < names.size(); ++n) {
    const std::vector<double> cpu = onCpu[n].get();
    byDims.push_back({names[n], {}});
    byPopulation.push_back({names[n], {}});
    std::cout << names[n];
    for (size_t i = 0; i < kSizes.size(); ++i) {
      const double gain = cpu[i] / onGpu[n][i];
      std::cout << cv::format("  %dx%d: %.0f", kSizes[i].y, kSizes[i].x, gain);
      if (i <= 4) byDims[n].points.emplace_back(kSizes[i].x, gain);
      if (i >= 4) byPopulation[n].points.emplace_back(kSizes[i].y, gain);
    }
    std::cout << '\n';
  }
  const std::string title =
      "Speed-up over one CPU thread, " + Stream(Backend::CUDA).deviceInfo().name;
  cv::Mat both;
  cv::hconcat(samples::drawChart(byDims, title, "dimensions, at a population of 16384"),
              samples::drawChart(byPopulation, title, "population, at 256 dimensions"), both);
  check(cv::imwrite(picture, both), "cannot write " + picture);
}

}  // namespace
}  // namespace annex::perf

int main(int argc, char** argv) {
  try {
    annex::perf::check(argc == 2, "usage: perf_optim_speedup PICTURE.png");
    annex::perf::run(argv[1]);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
