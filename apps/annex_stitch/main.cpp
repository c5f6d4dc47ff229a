// Makes a panorama with cv::Stitcher, on this toolkit's features and matches.
#include <iostream>

#include <opencv2/imgproc.hpp>

#include <annex/stitching.hpp>

#include "annex_stitch/visible_warper.hpp"
#include "common/images.hpp"
#include "common/program.hpp"
#include "common/sift_options.hpp"

namespace annex::apps {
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

struct Photographs {
  std::vector<cv::Mat> pixels;
  std::vector<cv::Mat> visible;

  template <typename Change>
  void change(int index, Change apply) {
    apply(pixels[index]);
    apply(visible[index]);
  }
};

// Whether the cameras' directions spread more along the images' height than along their width.
bool sweepsVertically(const std::vector<cv::detail::CameraParams>& cameras) {
  double across = 0;
  double along = 0;
  for (const auto& from : cameras) {
    for (const auto& to : cameras) {
      const cv::Matx33d turn = cv::Mat_<double>(from.R.t() * to.R);
      across += turn(0, 2) * turn(0, 2);
      along += turn(1, 2) * turn(1, 2);
    }
  }
  return along > 2 * across;
}

// OpenCV's warper for scans assumes that all have one scale, so they are brought to the middle one.
// Returns false if they have it.
bool equalizeZoom(Photographs& photographs, const cv::Stitcher& stitcher) {
  std::vector<double> scales;
  for (const auto& camera : stitcher.cameras())
    scales.push_back(std::sqrt(std::abs(cv::determinant(camera.R))));
  std::vector<double> sorted = scales;
  std::sort(sorted.begin(), sorted.end());
  constexpr double kSameZoom = 1.002;
  if (sorted.back() <= kSameZoom * sorted.front()) return false;
  for (size_t i = 0; i < scales.size(); ++i) {
    const double factor = sorted[sorted.size() / 2] / scales[i];
    photographs.change(stitcher.component()[i], [&](cv::Mat& image) {
      cv::resize(image, image, {}, factor, factor, factor < 1 ? cv::INTER_AREA : cv::INTER_CUBIC);
    });
  }
  return true;
}

cv::Ptr<cv::Stitcher> align(const Options& options, const Photographs& photographs) {
  const cv::Stitcher::Mode mode = options.scans ? cv::Stitcher::SCANS : cv::Stitcher::PANORAMA;
  cv::Ptr<cv::Stitcher> stitcher = cv::Stitcher::create(mode);
  stitcher->setFeaturesFinder(options.sift.create(CV_32F));
  stitcher->setFeaturesMatcher(options.method == "tensor"
                                   ? makeStitchingMatcher(mode, TensorMatcher::create())
                                   : makeStitchingMatcher(mode));
  const auto status = stitcher->estimateTransform(photographs.pixels, photographs.visible);
  if (status != cv::Stitcher::OK) throw std::runtime_error(causeOf(status));
  return stitcher;
}

void run(const Options& options) {
  checkOutputs({options.output}, options.images);
  requirePictureName(options.output);
  Photographs photographs;
  for (const Path& path : options.images) {
    const Image image = readImage(path, Colours::Bgr);
    photographs.pixels.push_back(image.pixels);
    photographs.visible.push_back(image.visible.empty() ? cv::Mat(image.pixels.size(), CV_8U, 255)
                                                        : image.visible);
  }
  announceBackend();

  const Stopwatch clock;
  cv::Ptr<cv::Stitcher> stitcher = align(options, photographs);
  // The projection keeps a horizontal sweep straight, so a vertical one is stitched on its side.
  const bool isTurned = !options.scans && sweepsVertically(stitcher->cameras());
  for (int i = 0; isTurned && i < static_cast<int>(options.images.size()); ++i)
    photographs.change(i,
                       [](cv::Mat& image) { cv::rotate(image, image, cv::ROTATE_90_CLOCKWISE); });
  if (isTurned || (options.scans && equalizeZoom(photographs, *stitcher)))
    stitcher = align(options, photographs);
  const std::vector<int> used = stitcher->component();
  std::vector<cv::Mat> masks;
  masks.reserve(used.size());
  for (const int index : used) masks.push_back(photographs.visible[index]);
  stitcher->setWarper(cv::makePtr<VisibleWarperCreator>(stitcher->warper(), masks));
  cv::Mat panorama;
  if (const auto status = stitcher->composePanorama(panorama); status != cv::Stitcher::OK)
    throw std::runtime_error(causeOf(status));
  if (isTurned) cv::rotate(panorama, panorama, cv::ROTATE_90_COUNTERCLOCKWISE);

  for (int i = 0; i < static_cast<int>(options.images.size()); ++i) {
    if (std::find(used.begin(), used.end(), i) == used.end())
      std::cout << "left out, as it joins none of those used: " << printable(options.images[i])
                << '\n';
  }
  std::cout << cv::format("panorama: %dx%d from %zu images in %.0f ms\n", panorama.cols,
                          panorama.rows, used.size(), clock.milliseconds());
  writePicture(options.output, panorama);
}

}  // namespace
}  // namespace annex::apps

int main(int argc, char** argv) {
  using namespace annex::apps;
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
