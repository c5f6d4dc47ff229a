// Measures speed against quality over SIFT's two scale knobs on the default back end. Prints
// CSV.
#include <algorithm>
#include <iostream>

#include "support/sift_quality.hpp"
#include "support/timing.hpp"

namespace annex::perf {
namespace {

constexpr int kMaxFeatures = 2000;

// At 1080p with every keypoint described, as in the sift/fast benchmark.
double medianMilliseconds(SIFT& sift, const GpuMat& image, int& keypoints) {
  GpuFeatures features;
  std::vector<double> times(getDefaultBackend() == Backend::CUDA ? 51 : 3);
  for (double& time : times) {
    time = timeOnStream(Stream::Null(), [&] {
      sift.detectAndComputeAsync(image, cv::noArray(), features, 200000);
    });
  }
  std::vector<cv::KeyPoint> points;
  features.download(points);
  keypoints = static_cast<int>(points.size());
  std::sort(times.begin(), times.end());
  return 1000 * times[times.size() / 2];
}

void measureCurves() {
  const GpuMat image(test::oxfordImage("mosaic-1080p.png"));
  const test::Quality exact = test::measureQuality(SIFT::create(kMaxFeatures));
  std::cout << "imageScale,filterScale,isPreset,ms,keypoints,correct,homographies\n";
  const auto preset = SIFT::createFast();
  for (const double imageScale : {0.75, 1.0, 1.25, 1.5, 2.0}) {
    for (const double filterScale : {0.6, 0.7, 0.8, 0.9, 1.0}) {
      const auto sift = SIFT::create();
      sift->setImageScale(imageScale);
      sift->setFilterScale(filterScale);
      int keypoints = 0;
      const double time = medianMilliseconds(*sift, image, keypoints);
      sift->setNFeatures(kMaxFeatures);
      const test::Quality quality = test::measureQuality(sift);
      const bool isPreset =
          imageScale == preset->getImageScale() && filterScale == preset->getFilterScale();
      std::cout << cv::format("%.2f,%.1f,%d,%.3f,%d,%.3f,%.3f\n", imageScale, filterScale,
                              isPreset ? 1 : 0, time, keypoints, quality.correctShareOf(exact),
                              quality.solvedShareOf(exact));
    }
  }
}

}  // namespace
}  // namespace annex::perf

int main() try {
  annex::perf::measureCurves();
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
