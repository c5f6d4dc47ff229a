#include "annex_sift/feature_files.hpp"

#include "annex_sift/npz.hpp"

namespace annex::apps {
namespace {

constexpr int kFormatVersion = 1;

std::string npzOf(const FrameFeatures& features) {
  const auto count = static_cast<int>(features.keypoints.size());
  cv::Mat_<float> keypoints(count, 5);
  cv::Mat_<int> octaves(count, 1);
  for (int i = 0; i < count; ++i) {
    const cv::KeyPoint& point = features.keypoints[i];
    *keypoints.ptr<cv::Vec<float, 5>>(i) = {point.pt.x, point.pt.y, point.size, point.angle,
                                            point.response};
    octaves(i) = point.octave;
  }
  Npz npz;
  npz.add("formatVersion", cv::Mat(1, 1, CV_32S, kFormatVersion), {});
  npz.add("imageSize", cv::Mat(cv::Vec2i(features.imageSize.width, features.imageSize.height)),
          {2});
  npz.add("keypoints", keypoints, {count, keypoints.cols});
  npz.add("octaves", octaves, {count});
  npz.add("descriptors", features.descriptors, {count, 128});
  return npz.finish();
}

}  // namespace

bool hasFeaturesName(const Path& path) {
  return extensionOf(path) == ".npz" || hasStorageName(path);
}

void requireFeaturesName(const Path& path, const std::string& format) {
  if (!hasFeaturesName(path))
    throw std::runtime_error(path.string() +
                             ": the name must end in .yml, .yaml, .xml, .json or .npz");
  if (!format.empty() && extensionOf(path) != "." + format)
    throw std::runtime_error(path.string() + ": with --format " + format +
                             " the name must end in ." + format);
}

void writeFeatures(const Path& path, const FrameFeatures& features) {
  if (extensionOf(path) == ".npz") return writeFile(path, npzOf(features));
  writeStorage(path, [&](cv::FileStorage& storage) {
    storage << "formatVersion" << kFormatVersion << "imageSize" << features.imageSize;
    storage << "keypoints" << features.keypoints << "descriptors" << features.descriptors;
  });
}

void FeatureWriters::write(const Path& path, FrameFeatures features) {
  constexpr int kMostThreads = 16;
  waitUntilAtMost(std::clamp(cv::getNumberOfCPUs(), 1, kMostThreads) - 1);
  running_.push_back(std::async(std::launch::async, writeFeatures, path, std::move(features)));
}

void FeatureWriters::waitUntilAtMost(size_t count) {
  for (; running_.size() > count; running_.pop_front()) running_.front().get();
}

}  // namespace annex::apps
