// The GPU against one CPU thread, for 50 populations' worth of evaluations of Rastrigin's function
// in float. Prints CSV.
#include <future>
#include <iostream>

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

void run() {
  const std::vector<std::string> names(test::kOptimizers.begin(), test::kOptimizers.begin() + 4);
  std::vector<std::vector<double>> onGpu;
  std::vector<std::future<std::vector<double>>> onCpu;
  cv::setNumThreads(1);
  onGpu.reserve(names.size());
  onCpu.reserve(names.size());
  for (const std::string& name : names) onGpu.push_back(secondsOf(name, Backend::CUDA));
  for (const std::string& name : names)
    onCpu.push_back(std::async(std::launch::async, secondsOf, name, Backend::CPU));
  std::cout << "optimiser,dims,population,gain\n";
  for (size_t n = 0; n < names.size(); ++n) {
    const std::vector<double> cpu = onCpu[n].get();
    for (size_t i = 0; i < kSizes.size(); ++i)
      std::cout << cv::format("%s,%d,%d,%.1f\n", names[n].c_str(), kSizes[i].x, kSizes[i].y,
                              cpu[i] / onGpu[n][i]);
  }
}

}  // namespace
}  // namespace annex::perf

int main() try {
  annex::perf::run();
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
