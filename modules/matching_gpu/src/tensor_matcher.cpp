// annex::TensorMatcher as OpenCV sees it: creation, settings and storage.
#include <annex/detail/files.hpp>
#include <annex/detail/storage.hpp>

#include "matching.hpp"

namespace annex {
namespace {

constexpr const char* kName = "TensorMatcher";
constexpr int kFormatVersion = 1;

struct Settings {
  TensorMatcher::Technique technique = TensorMatcher::Technique::EqualClusters;
  TensorMatcher::Solver solver = TensorMatcher::Solver::Reweighted;
  int trianglesPerPoint = 200;
  int neighbours = 0;
  bool allowMirror = false;
  double minSupport = 0;
  int seed = 0;
};

template <typename S, typename Visit>
void forEachSetting(S& settings, Visit visit) {
  visit("technique", settings.technique);
  visit("solver", settings.solver);
  visit("trianglesPerPoint", settings.trianglesPerPoint);
  visit("neighbours", settings.neighbours);
  visit("allowMirror", settings.allowMirror);
  visit("minSupport", settings.minSupport);
  visit("seed", settings.seed);
}

Settings validated(const Settings& settings) {
  detail::requireRange(kName, "technique", static_cast<int>(settings.technique), 0,
                       static_cast<int>(TensorMatcher::Technique::Capped));
  detail::requireRange(kName, "solver", static_cast<int>(settings.solver), 0,
                       static_cast<int>(TensorMatcher::Solver::Thorough));
  detail::requireRange(kName, "trianglesPerPoint", settings.trianglesPerPoint, 1, 4096);
  detail::requireRange(kName, "neighbours", settings.neighbours, 0, 4096);
  detail::requireRange(kName, "minSupport", settings.minSupport, 0, 1);
  return settings;
}

class TensorMatcherImpl final : public TensorMatcher {
 public:
  using TensorMatcher::write;

  void matchPoints(cv::InputArray queryPoints, cv::InputArray trainPoints,
                   std::vector<cv::DMatch>& matches, cv::InputArray queryDescriptors,
                   cv::InputArray trainDescriptors, Stream& stream) const override {
    matches = tensor::matchPoints(*this, queryPoints, trainPoints, queryDescriptors,
                                  trainDescriptors, stream);
  }

  void match(const std::vector<cv::KeyPoint>& queryKeypoints, cv::InputArray queryDescriptors,
             const std::vector<cv::KeyPoint>& trainKeypoints, cv::InputArray trainDescriptors,
             std::vector<cv::DMatch>& matches, Stream& stream) const override {
    matches = tensor::matchImages(*this, queryKeypoints, queryDescriptors, trainKeypoints,
                                  trainDescriptors, stream);
  }

  // The host needs the counts and the extent of the keypoints; the descriptors stay where they are.
  void match(const GpuFeatures& query, const GpuFeatures& train, std::vector<cv::DMatch>& matches,
             Stream& stream) const override {
    std::vector<cv::KeyPoint> queryKeypoints;
    std::vector<cv::KeyPoint> trainKeypoints;
    query.download(queryKeypoints, cv::noArray(), stream);
    train.download(trainKeypoints, cv::noArray(), stream);
    match(queryKeypoints, query.descriptors.rowRange(0, static_cast<int>(queryKeypoints.size())),
          trainKeypoints, train.descriptors.rowRange(0, static_cast<int>(trainKeypoints.size())),
          matches, stream);
  }

  void setTechnique(Technique value) override { set(&Settings::technique, value); }
  Technique getTechnique() const override { return settings_.technique; }
  void setSolver(Solver value) override { set(&Settings::solver, value); }
  Solver getSolver() const override { return settings_.solver; }
  void setTrianglesPerPoint(int value) override { set(&Settings::trianglesPerPoint, value); }
  int getTrianglesPerPoint() const override { return settings_.trianglesPerPoint; }
  void setNeighbours(int value) override { set(&Settings::neighbours, value); }
  int getNeighbours() const override { return settings_.neighbours; }
  void setAllowMirror(bool value) override { set(&Settings::allowMirror, value); }
  bool getAllowMirror() const override { return settings_.allowMirror; }
  void setMinSupport(double value) override { set(&Settings::minSupport, value); }
  double getMinSupport() const override { return settings_.minSupport; }
  void setSeed(int value) override { set(&Settings::seed, value); }
  int getSeed() const override { return settings_.seed; }

  cv::String getDefaultName() const override { return "annex_TensorMatcher"; }

  void save(const cv::String& filename) const override {
    detail::saveUnderAnyName(*this, getDefaultName(), filename);
  }

  void write(cv::FileStorage& storage) const override {
    detail::writeSetting(storage, "formatVersion", kFormatVersion);
    forEachSetting(settings_,
                   [&](const char* key, auto value) { detail::writeSetting(storage, key, value); });
  }

  void read(const cv::FileNode& node) override {
    detail::requireFormatUpTo(node, kName, kFormatVersion);
    Settings next = settings_;
    forEachSetting(
        next, [&](const char* key, auto& value) { detail::readSetting(node, kName, key, value); });
    settings_ = validated(next);
  }

 private:
  template <typename T>
  void set(T Settings::* field, T value) {
    Settings next = settings_;
    next.*field = value;
    settings_ = validated(next);
  }

  Settings settings_;
};

}  // namespace

cv::Ptr<TensorMatcher> TensorMatcher::create() { return cv::makePtr<TensorMatcherImpl>(); }

}  // namespace annex
