// Extracts SIFT features from an image, a folder of images or a video.
#include <algorithm>
#include <iostream>
#include <set>
#include <stdexcept>
#include <utility>

#include <opencv2/imgcodecs.hpp>

#include "annex_sift/feature_files.hpp"
#include "common/images.hpp"
#include "common/program.hpp"
#include "common/sift_options.hpp"
#include "common/video.hpp"

namespace annex::apps {
namespace {

namespace fs = std::filesystem;

struct Options {
  std::string input;
  std::string output;
  std::string picture;
  std::string format;
  bool bytes = false;
  SiftOptions sift;
};

bool hasImageName(const Path& path) {
  static const std::set<std::string> kExtensions{".avif", ".bmp", ".jp2",  ".jpe", ".jpeg",
                                                 ".jpg",  ".pbm", ".pgm",  ".png", ".pnm",
                                                 ".ppm",  ".tif", ".tiff", ".webp"};
  return kExtensions.count(extensionOf(path)) > 0;
}

int runImage(const Options& options, SIFT& sift) {
  const Image image = readImage(options.input);
  if (!options.output.empty()) requireFeaturesName(options.output, options.format);
  checkOutputs({options.output, options.picture}, {options.input});
  announceBackend();
  FrameFeatures features;
  features.imageSize = image.pixels.size();
  const Stopwatch clock;
  sift.detectAndCompute(image.pixels, image.visible, features.keypoints, features.descriptors);
  std::cout << features.keypoints.size()
            << cv::format(" keypoints in %.1f ms, start-up included\n", clock.milliseconds());
  if (!options.output.empty()) writeFeatures(options.output, features);
  if (!options.picture.empty()) {
    cv::Mat picture;
    cv::drawKeypoints(image.pixels, features.keypoints, picture, cv::Scalar::all(-1),
                      cv::DrawMatchesFlags::DRAW_RICH_KEYPOINTS);
    writePicture(options.picture, picture);
  }
  return 0;
}

// Saves and counts the results of a folder or a video.
class Collector {
 public:
  Collector(const Options& options, const std::string& unit, size_t total)
      : folder_(options.output),
        extension_("." + (options.format.empty() ? "yml" : options.format)),
        unit_(unit),
        progress_(unit, total) {
    if (!options.picture.empty()) throw std::runtime_error("--draw needs a single image");
    if (!fs::is_directory(folder_) && (fs::exists(folder_) || hasFeaturesName(folder_))) {
      throw std::runtime_error(options.output +
                               ": names a file, but for a folder or a video -o names a folder");
    }
    if (!folder_.empty()) fs::create_directories(folder_);
    announceBackend();
  }

  void note(const std::string& message) const {
    progress_.clear();
    warn(message);
  }

  bool take(FrameFeatures& frame, const std::string& name) {
    keypoints_ += frame.keypoints.size();
    if (!frame.error.empty()) {
      ++failed_;
      note("skipped " + name + " (" + frame.error + ")");
    } else if (!folder_.empty()) {
      writers_.write(folder_ / (name + extension_), std::move(frame));
    }
    progress_.show(++done_);
    return true;
  }

  int finish() {
    writers_.finish();
    progress_.clear();
    std::cout << done_ - failed_ << ' ' << unit_ << ", " << keypoints_ << " keypoints, " << failed_
              << cv::format(" skipped, in %.2f s\n", clock_.milliseconds() / 1000);
    return failed_ == 0 ? 0 : 1;
  }

 private:
  Path folder_;
  std::string extension_;
  std::string unit_;
  FeatureWriters writers_;
  Progress progress_;
  Stopwatch clock_;
  size_t done_ = 0;
  size_t failed_ = 0;
  size_t keypoints_ = 0;
};

// What a mask would do, which the pipeline does not take.
void keepVisible(FrameFeatures& frame, const cv::Mat& visible) {
  std::vector<cv::KeyPoint> keypoints;
  cv::Mat descriptors;
  for (int i = 0; i < frame.descriptors.rows; ++i) {
    if (visible.at<uchar>(cv::Point(frame.keypoints[i].pt)) == 0) continue;
    keypoints.push_back(frame.keypoints[i]);
    descriptors.push_back(frame.descriptors.row(i));
  }
  frame.keypoints = keypoints;
  frame.descriptors = descriptors;
}

int runFolder(const Options& options, SiftPipeline& pipeline) {
  std::vector<Path> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(options.input)) {
    const Path& path = entry.path();
    if (entry.is_directory() || entry.is_other() || path.filename().string()[0] == '.') continue;
    if (hasImageName(path) || cv::haveImageReader(path.string())) files.push_back(path);
  }
  if (files.empty()) throw std::runtime_error(options.input + ": the folder has no images");
  std::sort(files.begin(), files.end());

  Collector collector(options, "images", files.size());
  std::vector<Image> images(files.size());
  pipeline.runCollection(
      files.size(),
      [&](size_t index) {
        images[index] = readImageQuietly(files[index]);
        return std::exchange(images[index].pixels, {});
      },
      [&](FrameFeatures& frame) {
        const Image image = std::move(images[frame.index]);
        for (const std::string& note : image.notes) collector.note(note);
        if (!image.visible.empty()) keepVisible(frame, image.visible);
        return collector.take(frame, files[frame.index].filename());
      });
  return collector.finish();
}

int runVideo(const Options& options, SiftPipeline& pipeline) {
  const Video video = openVideo(options.input, "an image");
  cv::Mat first;
  if (!video.read(first)) {
    throw std::runtime_error(options.input +
                             ": is damaged, or is not an image or a video that OpenCV can read");
  }

  Collector collector(options, "frames", video.frames);
  size_t frames = 0;
  pipeline.runSequence(
      [&](cv::Mat& frame) {
        cv::swap(frame, first);
        return !frame.empty() || video.read(frame);
      },
      [&](FrameFeatures& frame) {
        return collector.take(frame, cv::format("frame-%06zu", frames++));
      });
  const int status = collector.finish();
  if (const std::string damage = video.damage(); !damage.empty())
    throw std::runtime_error(options.input + ": is damaged or cut short (" + damage + ")");
  // Many containers have only a duration, from which the number of frames is estimated.
  constexpr size_t kEstimateSlack = 2;
  if (frames + kEstimateSlack < video.frames) {
    warn(options.input +
         cv::format(": may be cut short; it has %zu frames, and its header says %zu", frames,
                    video.frames));
  }
  return status;
}

int run(const Options& options) {
  const cv::Ptr<SIFT> sift = options.sift.create(options.bytes ? CV_8U : CV_32F);
  const Path input = options.input;
  if (fs::is_directory(input)) return runFolder(options, *SiftPipeline::create(sift));
  if (!fs::exists(input) || hasImageName(input) || cv::haveImageReader(options.input))
    return runImage(options, *sift);
  return runVideo(options, *SiftPipeline::create(sift));
}

}  // namespace
}  // namespace annex::apps

int main(int argc, char** argv) {
  annex::apps::Options options;
  const auto declare = [&](CLI::App& app) {
    app.add_option("input", options.input, "An image, a folder of images or a video")->required();
    app.add_option(
        "-o,--output", options.output,
        "Features of an image (.npz, .yml, .xml or .json); otherwise a folder that gets a "
        "file per image");
    app.add_option(
           "--format", options.format,
           "The files in that folder: yml by default, or npz, which NumPy opens and which is "
           "far quicker to write")
        ->check(CLI::IsMember({"yml", "npz"}));
    app.add_option("--draw", options.picture, "A picture of one image's keypoints");
    app.add_flag("--bytes", options.bytes, "Store descriptors as bytes instead of floats");
    options.sift.declare(app);
  };
  return annex::apps::runProgram("annex_sift", "Extracts SIFT keypoints and descriptors.", argc,
                                 argv, declare, [&] { return annex::apps::run(options); });
}
