#include <map>

#include <opencv2/features2d.hpp>

#include "features2d_gpu/benchmarks.hpp"
#include "support/oxford.hpp"
#include "support/timing.hpp"

const annex::perf::Photograph& annex::perf::photograph(const std::string& name) {
  static std::map<std::string, Photograph> loaded;
  if (loaded.count(name) == 0) {
    const cv::Mat image = test::oxfordImage(name);
    loaded[name] = {image, test::extract(cv::SIFT::create(), image)};
  }
  return loaded[name];
}

int main(int argc, char** argv) {
  annex::perf::addSiftBenchmarks();
  annex::perf::addMatcherBenchmarks();
  return annex::perf::runBenchmarks(argc, argv);
}
