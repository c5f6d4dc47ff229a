// Extracts SIFT features from an image, a folder of images or a video.
#include <dlfcn.h>

#include <algorithm>
#include <iostream>
#include <set>
#include <stdexcept>

#include <opencv2/imgcodecs.hpp>

#include "common/files.hpp"
#include "common/program.hpp"
#include "common/sift_options.hpp"
#include "video/reader.hpp"

namespace annex::samples {
namespace {

namespace fs = std::filesystem;

constexpr int kFormatVersion = 1;

struct Options {
  std::string input;
  std::string output;
  std::string picture;
  bool bytes = false;
  SiftOptions sift;
};

void writeFeatures(const Path& path, const FrameFeatures& features) {
  writeStorage(path, [&](cv::FileStorage& storage) {
    storage << "formatVersion" << kFormatVersion << "imageSize" << features.imageSize;
    storage << "keypoints" << features.keypoints << "descriptors" << features.descriptors;
  });
}

bool hasImageName(const Path& path) {
  static const std::set<std::string> kExtensions{".avif", ".bmp", ".jp2",  ".jpe", ".jpeg",
                                                 ".jpg",  ".pbm", ".pgm",  ".png", ".pnm",
                                                 ".ppm",  ".tif", ".tiff", ".webp"};
  return kExtensions.count(extensionOf(path)) > 0;
}

int runImage(const Options& options, SIFT& sift) {
  const cv::Mat image = readImage(options.input);
  checkOutputs({options.output, options.picture}, {options.input});
  announceBackend();
  FrameFeatures features;
  features.imageSize = image.size();
  const Stopwatch clock;
  sift.detectAndCompute(image, cv::noArray(), features.keypoints, features.descriptors);
  std::cout << features.keypoints.size()
            << cv::format(" keypoints in %.1f ms, start-up included\n", clock.milliseconds());
  if (!options.output.empty()) writeFeatures(options.output, features);
  if (!options.picture.empty()) {
    cv::Mat picture;
    cv::drawKeypoints(image, features.keypoints, picture, cv::Scalar::all(-1),
                      cv::DrawMatchesFlags::DRAW_RICH_KEYPOINTS);
    writePicture(options.picture, picture);
  }
  return 0;
}

// Saves and counts the results of a folder or a video.
class Collector {
 public:
  Collector(const Options& options, const std::string& unit, size_t total)
      : folder_(options.output), unit_(unit), progress_(unit, total) {
    if (!options.picture.empty()) throw std::runtime_error("--draw needs a single image");
    if (!fs::is_directory(folder_) && (fs::exists(folder_) || hasStorageName(folder_))) {
      throw std::runtime_error(options.output +
                               ": names a file, but for a folder or a video -o names a folder");
    }
    if (!folder_.empty()) fs::create_directories(folder_);
    announceBackend();
  }

  bool take(const FrameFeatures& frame, const std::string& name) {
    if (!frame.error.empty()) {
      ++failed_;
      progress_.clear();
      std::cerr << "annex_sift: skipped " << printable(name + " (" + frame.error + ")") << '\n';
    } else if (!folder_.empty()) {
      writeFeatures(folder_ / (name + ".yml"), frame);
    }
    keypoints_ += frame.keypoints.size();
    progress_.show(++done_);
    return true;
  }

  int finish() const {
    progress_.clear();
    std::cout << done_ - failed_ << ' ' << unit_ << ", " << keypoints_ << " keypoints, " << failed_
              << cv::format(" skipped, in %.2f s\n", clock_.milliseconds() / 1000);
    return failed_ == 0 ? 0 : 1;
  }

 private:
  Path folder_;
  std::string unit_;
  Progress progress_;
  Stopwatch clock_;
  size_t done_ = 0;
  size_t failed_ = 0;
  size_t keypoints_ = 0;
};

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
  pipeline.runCollection(
      files.size(), [&](size_t index) { return readImage(files[index]); },
      [&](const FrameFeatures& frame) {
        return collector.take(frame, files[frame.index].filename());
      });
  return collector.finish();
}

int runVideo(const Options& options, SiftPipeline& pipeline) {
  void* plugin = dlopen("libannex_video.so", RTLD_LAZY);
  if (plugin == nullptr) {
    throw std::runtime_error(
        options.input + ": is not an image, and this build cannot read video (" + dlerror() + ")");
  }
  Video video;
  // An absolute path cannot be taken for a URL or a GStreamer pipeline.
  reinterpret_cast<decltype(&annexOpenVideo)>(dlsym(plugin, "annexOpenVideo"))(
      fs::absolute(options.input).c_str(), video);
  cv::Mat first;
  if (!video.read(first)) {
    throw std::runtime_error(options.input + ": is not an image or a video that OpenCV can read");
  }

  Collector collector(options, "frames", video.frames);
  pipeline.runSequence(
      [&](cv::Mat& frame) {
        cv::swap(frame, first);
        return !frame.empty() || video.read(frame);
      },
      [&](const FrameFeatures& frame) {
        return collector.take(frame, cv::format("frame-%06zu", frame.index));
      });
  return collector.finish();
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
}  // namespace annex::samples

int main(int argc, char** argv) {
  annex::samples::Options options;
  const auto declare = [&](CLI::App& app) {
    app.add_option("input", options.input, "An image, a folder of images or a video")->required();
    app.add_option("-o,--output", options.output,
                   "Features of an image (.yml, .xml or .json); otherwise a folder that gets a "
                   "file per image");
    app.add_option("--draw", options.picture, "A picture of one image's keypoints");
    app.add_flag("--bytes", options.bytes, "Store descriptors as bytes instead of floats");
    options.sift.declare(app);
  };
  return annex::samples::runProgram("annex_sift", "Extracts SIFT keypoints and descriptors.", argc,
                                    argv, declare, [&] { return annex::samples::run(options); });
}
