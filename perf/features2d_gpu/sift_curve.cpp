// Measures speed against quality over SIFT's two scale knobs on the default back end. Prints a
// table and, given a path, draws it there as SVG.
#include <algorithm>
#include <cmath>
#include <fstream>
#include <iostream>

#include "support/sift_quality.hpp"
#include "support/timing.hpp"

namespace annex::perf {
namespace {

constexpr int kMaxFeatures = 2000;

struct Setting {
  double imageScale;
  double filterScale;
  double milliseconds;
  double correctShare;
};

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

std::vector<std::vector<Setting>> measureCurves() {
  const GpuMat image(test::oxfordImage("mosaic-1080p.png"));
  const test::Quality exact = test::measureQuality(SIFT::create(kMaxFeatures));
  std::cout << "imageScale filterScale ms keypoints correct homographies\n";
  std::vector<std::vector<Setting>> curves;
  for (const double imageScale : {0.75, 1.0, 1.25, 1.5, 2.0}) {
    curves.emplace_back();
    for (const double filterScale : {0.6, 0.7, 0.8, 0.9, 1.0}) {
      const auto sift = SIFT::create();
      sift->setImageScale(imageScale);
      sift->setFilterScale(filterScale);
      int keypoints = 0;
      const double time = medianMilliseconds(*sift, image, keypoints);
      sift->setNFeatures(kMaxFeatures);
      const test::Quality quality = test::measureQuality(sift);
      curves.back().push_back({imageScale, filterScale, time, quality.correctShareOf(exact)});
      std::cout << cv::format("%.2f %.1f %.3f %d %.3f %.3f\n", imageScale, filterScale, time,
                              keypoints, quality.correctShareOf(exact),
                              quality.solvedShareOf(exact));
    }
  }
  return curves;
}

void drawCurves(const std::vector<std::vector<Setting>>& curves, std::ostream& svg) {
  double slowest = 0;
  for (const auto& curve : curves) {
    for (const Setting& setting : curve) slowest = std::max(slowest, setting.milliseconds);
  }
  const double tick = std::pow(10, std::floor(std::log10(slowest / 1.2)));
  const auto xOf = [&](double time) { return 70 + 620 * time / slowest; };
  const auto yOf = [](double share) { return 390 - 280 * share; };
  const auto text = [&](double x, double y, const std::string& words, const char* colour = "#333") {
    svg << cv::format("<text x='%.0f' y='%.0f' fill='%s'>%s</text>\n", x, y, colour, words.c_str());
  };

  svg << "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 740 440' font-family='sans-serif' "
         "font-size='12' text-anchor='middle'>\n<rect width='740' height='440' fill='white'/>\n";
  text(370, 20,
       "Correct matches as a share of exact mode's (along a line: filterScale in steps of 0.1)");
  text(370, 430, "ms at 1080p on " + Stream::Null().deviceInfo().name);
  for (int percent = 0; percent <= 120; percent += 20) {
    svg << cv::format("<path d='M70 %.0f H720' stroke='#ddd'/>\n", yOf(percent / 100.0));
    text(45, yOf(percent / 100.0) + 4, cv::format("%d%%", percent));
  }
  for (int i = 0; i * tick <= slowest; ++i) text(xOf(i * tick), 408, cv::format("%g", i * tick));

  const std::vector<const char*> colours{"#cc79a7", "#e69f00", "#009e73", "#0072b2", "#d55e00"};
  const auto preset = SIFT::createFast();
  for (size_t i = 0; i < curves.size(); ++i) {
    std::string points;
    for (const Setting& setting : curves[i]) {
      const double x = xOf(setting.milliseconds);
      const double y = yOf(setting.correctShare);
      const bool isPreset = setting.imageScale == preset->getImageScale() &&
                            setting.filterScale == preset->getFilterScale();
      points += cv::format("%.0f,%.0f ", x, y);
      svg << cv::format("<circle cx='%.0f' cy='%.0f' r='%d' fill='%s'/>\n", x, y, isPreset ? 7 : 3,
                        colours[i]);
      if (isPreset) text(x, y - 13, cv::format("fast preset: %g", setting.filterScale), colours[i]);
      if (&setting == &curves[i].front())
        text(x + 4, y + 16, cv::format("%g", setting.filterScale), colours[i]);
      if (&setting == &curves[i].back())
        text(x - 10, y + 4, cv::format("%g", setting.filterScale), colours[i]);
    }
    svg << "<polyline fill='none' stroke='" << colours[i] << "' points='" << points << "'/>\n";
    text(650, 300 + 18.0 * static_cast<double>(i),
         cv::format("imageScale %g", curves[i][0].imageScale), colours[i]);
  }
  svg << "</svg>\n";
}

}  // namespace
}  // namespace annex::perf

int main(int argc, char** argv) {
  try {
    const auto curves = annex::perf::measureCurves();
    if (argc > 1) {
      std::ofstream svg(argv[1]);
      annex::perf::drawCurves(curves, svg);
      annex::perf::check(static_cast<bool>(svg.flush()), "cannot write the plot");
    }
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "perf_sift_curve: " << error.what() << '\n';
    return 1;
  }
}
