// Makes a panorama with cv::Stitcher, on this toolkit's features and matches.
#include <iostream>

#include <annex/stitching.hpp>

#include "common/files.hpp"
#include "common/program.hpp"
#include "common/sift_options.hpp"

namespace annex::samples {
namespace {

struct Options {
  std::vector<Path> images;
  Path output;
  std::string method = "ratio";
  bool scans = false;
  SiftOptions sift;
};

const char* causeOf(cv::Stitcher::Status status) {
  return status == cv::Stitcher::ERR_NEED_MORE_IMGS
             ? "no two of the images overlap enough without being duplicates; for a repeated "
               "pattern try --method tensor"
             : "the images do not fit one turning camera; for a flat subject try --scans";
}

void run(const Options& options) {
  checkOutputs({options.output}, options.images);
  requirePictureName(options.output);
  std::vector<cv::Mat> images;
  images.reserve(options.images.size());
  for (const Path& path : options.images) images.push_back(readImage(path, Colours::Bgr));
  announceBackend();

  const cv::Stitcher::Mode mode = options.scans ? cv::Stitcher::SCANS : cv::Stitcher::PANORAMA;
  const cv::Ptr<cv::Stitcher> stitcher = cv::Stitcher::create(mode);
  stitcher->setFeaturesFinder(options.sift.create(CV_32F));
  stitcher->setFeaturesMatcher(options.method == "tensor"
                                   ? makeStitchingMatcher(mode, TensorMatcher::create())
                                   : makeStitchingMatcher(mode));
  const Stopwatch clock;
  cv::Mat panorama;
  const cv::Stitcher::Status status = stitcher->stitch(images, panorama);
  if (status != cv::Stitcher::OK) throw std::runtime_error(causeOf(status));

  const std::vector<int> used = stitcher->component();
  for (int i = 0; i < static_cast<int>(images.size()); ++i) {
    if (std::find(used.begin(), used.end(), i) == used.end())
      std::cout << "left out, as it joins none of those used: " << printable(options.images[i])
                << '\n';
  }
  std::cout << cv::format("panorama: %dx%d from %zu images in %.0f ms\n", panorama.cols,
                          panorama.rows, used.size(), clock.milliseconds());
  writePicture(options.output, panorama);
}

}  // namespace
}  // namespace annex::samples

int main(int argc, char** argv) {
  using namespace annex::samples;
  Options options;
  const auto declare = [&](CLI::App& app) {
    app.add_option("images", options.images, "Overlapping photographs, in any order")
        ->required()
        ->expected(2, -1);
    app.add_option("-o,--output", options.output, "The panorama")->required();
    app.add_option("--method", options.method,
                   "The ratio test, or tensor matching for repeated patterns")
        ->capture_default_str()
        ->check(CLI::IsMember({"ratio", "tensor"}));
    app.add_flag("--scans", options.scans, "The subject is flat and the camera moved along it");
    options.sift.declare(app);
  };
  return runProgram("annex_stitch", "Stitches a panorama", argc, argv, declare, [&] {
    run(options);
    return 0;
  });
}
