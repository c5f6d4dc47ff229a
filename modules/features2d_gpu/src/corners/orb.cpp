// annex::ORB as OpenCV sees it: creation, parameters and storage.
#include <mutex>

#include <annex/detail/error.hpp>
#include <annex/detail/files.hpp>
#include <annex/detail/storage.hpp>

#include "corners/orb_extractor.hpp"

namespace annex {
namespace {

using corners::OrbSettings;

// The keys are OpenCV's, so that either class reads the other's files.
template <typename Settings, typename Visit>
void forEachOrbSetting(Settings& settings, Visit visit) {
  visit("nfeatures", settings.features);
  visit("scaleFactor", settings.scaleFactor);
  visit("nlevels", settings.levels);
  visit("edgeThreshold", settings.edge);
  visit("firstLevel", settings.firstLevel);
  visit("wta_k", settings.samplesPerTest);
  visit("scoreType", settings.score);
  visit("patchSize", settings.patchSize);
  visit("fastThreshold", settings.threshold);
}

class OrbImpl final : public ORB {
 public:
  explicit OrbImpl(const OrbSettings& settings) : extractor_(settings) {}

  using ORB::compute;
  using ORB::detectAndComputeAsync;
  using ORB::read;
  using ORB::write;

  void detectAndCompute(cv::InputArray image, cv::InputArray mask,
                        std::vector<cv::KeyPoint>& keypoints, cv::OutputArray descriptors,
                        bool useProvidedKeypoints) override {
    detectAndCompute(image, mask, keypoints, descriptors, useProvidedKeypoints, Stream::Null());
  }

  void detectAndCompute(cv::InputArray image, cv::InputArray mask,
                        std::vector<cv::KeyPoint>& keypoints, cv::OutputArray descriptors,
                        bool useProvidedKeypoints, Stream& stream) override {
    const std::scoped_lock lock(mutex_);
    useProvidedKeypoints ? extractor_.describe(image, keypoints, descriptors, stream)
                         : extractor_.detect(image, mask, keypoints, descriptors, stream);
  }

  // The inherited one cannot release a GpuMat.
  void compute(cv::InputArray image, std::vector<cv::KeyPoint>& keypoints,
               cv::OutputArray descriptors) override {
    detectAndCompute(image, cv::noArray(), keypoints, descriptors, true);
  }

  void detectAndComputeAsync(cv::InputArray image, cv::InputArray mask, GpuFeatures& features,
                             Stream& stream) override {
    const std::scoped_lock lock(mutex_);
    extractor_.detectAsync({image}, {mask}, &features, stream);
  }

  void detectAndComputeAsync(const std::vector<GpuMat>& images, const std::vector<GpuMat>& masks,
                             std::vector<GpuFeatures>& features, Stream& stream) override {
    detail::require(masks.empty() || masks.size() == images.size(), "ORB: there are ", masks.size(),
                    " masks for ", images.size(), " images");
    std::vector<cv::_InputArray> allowed(masks.begin(), masks.end());
    allowed.resize(images.size());
    features.resize(images.size());
    const std::scoped_lock lock(mutex_);
    extractor_.detectAsync({images.begin(), images.end()}, allowed, features.data(), stream);
  }

  bool empty() const override { return false; }
  int descriptorSize() const override { return corners::kOrbBytes; }
  int descriptorType() const override { return CV_8U; }
  int defaultNorm() const override {
    return getWTA_K() == 2 ? cv::NORM_HAMMING : cv::NORM_HAMMING2;
  }

  void setMaxFeatures(int value) override { set(&OrbSettings::features, value); }
  int getMaxFeatures() const override { return settings().features; }
  void setScaleFactor(double value) override { set(&OrbSettings::scaleFactor, value); }
  double getScaleFactor() const override { return settings().scaleFactor; }
  void setNLevels(int value) override { set(&OrbSettings::levels, value); }
  int getNLevels() const override { return settings().levels; }
  void setEdgeThreshold(int value) override { set(&OrbSettings::edge, value); }
  int getEdgeThreshold() const override { return settings().edge; }
  void setFirstLevel(int value) override { set(&OrbSettings::firstLevel, value); }
  int getFirstLevel() const override { return settings().firstLevel; }
  void setWTA_K(int value) override { set(&OrbSettings::samplesPerTest, value); }
  int getWTA_K() const override { return settings().samplesPerTest; }
  void setScoreType(ScoreType value) override { set(&OrbSettings::score, value); }
  ScoreType getScoreType() const override { return settings().score; }
  void setPatchSize(int value) override { set(&OrbSettings::patchSize, value); }
  int getPatchSize() const override { return settings().patchSize; }
  void setFastThreshold(int value) override { set(&OrbSettings::threshold, value); }
  int getFastThreshold() const override { return settings().threshold; }

  // The inherited one fails, because OpenCV's name for ORB is not a valid key.
  void save(const cv::String& filename) const override {
    detail::saveUnderAnyName(*this, "annex_ORB", filename);
  }

  void write(cv::FileStorage& storage) const override {
    detail::writeSetting(storage, "formatVersion", 1);
    const OrbSettings current = settings();
    forEachOrbSetting(
        current, [&](const char* key, auto value) { detail::writeSetting(storage, key, value); });
  }

  void read(const cv::FileNode& node) override {
    detail::requireFormatUpTo(node, "ORB", 1);
    OrbSettings next = settings();
    forEachOrbSetting(
        next, [&](const char* key, auto& value) { detail::readSetting(node, "ORB", key, value); });
    const std::scoped_lock lock(mutex_);
    extractor_ = corners::OrbExtractor(next);
  }

 private:
  OrbSettings settings() const {
    const std::scoped_lock lock(mutex_);
    return extractor_.settings();
  }

  // A rejected value leaves the object as it was.
  template <typename T>
  void set(T OrbSettings::* field, T value) {
    const std::scoped_lock lock(mutex_);
    OrbSettings next = extractor_.settings();
    next.*field = value;
    extractor_ = corners::OrbExtractor(next);
  }

  mutable std::mutex mutex_;
  corners::OrbExtractor extractor_;
};

}  // namespace

cv::Ptr<ORB> ORB::create(int nfeatures, float scaleFactor, int nlevels, int edgeThreshold,
                         int firstLevel, int WTA_K, ScoreType scoreType, int patchSize,
                         int fastThreshold) {
  return cv::makePtr<OrbImpl>(OrbSettings{nfeatures, scaleFactor, nlevels, edgeThreshold,
                                          firstLevel, WTA_K, scoreType, patchSize, fastThreshold});
}

}  // namespace annex
