// Geometry is fitted in working pixels: those of the photograph reduced to kWorkingSide. So one
// threshold serves all sizes, and grows with them as the error from unknown lens distortion does.
#include "workers/pair_matcher.hpp"

#include <annex/detail/arrays.hpp>
#include <annex/matching_gpu.hpp>

#include "workers/watermark.hpp"

namespace annex::collection {
namespace {

constexpr int kWorkingSide = 1600;
constexpr float kEpipolarThreshold = 2;
constexpr float kTransferThreshold = 4;
constexpr float kDescriptorNorm = 512;
// COLMAP's tests with a ratio a little above its 0.8, which lets more distant views verify.
constexpr MatchOptions kFirstTests{0.825F, true, true, 0.7F * kDescriptorNorm};
// Among a few dozen candidates a wrong one often passes the ratio test, so it must also be near.
constexpr MatchOptions kGuidedTests{0.8F, true, true, 0.5F * kDescriptorNorm};

// Repeated windows and bricks can give a wrong geometry a few dozen inliers. They are then a small
// share of the pair's matches, so below kSureInliers the share decides.
constexpr int kSureInliers = 100;
constexpr double kLeastShare = 0.25;
// A second search would only confirm a wrong geometry, so it asks for more.
constexpr int kLeastToGuide = 30;
constexpr double kLeastShareToGuide = 0.6;

// The part of GpuMatches that is in use.
struct HostMatches {
  HostMatches(const GpuMatches& found, Stream& stream)
      : pairs(detail::onHost(found.pairs, stream)) {
    const cv::Vec4i last = pairs(pairs.rows - 1);
    rows = detail::onHost(found.matches.rowRange(0, last[2] + last[3]), stream);
  }

  int firstRowOf(size_t pair) const { return pairs(static_cast<int>(pair))[2]; }
  std::vector<cv::Vec2i> of(size_t pair) const {
    std::vector<cv::Vec2i> list(pairs(static_cast<int>(pair))[3]);
    for (size_t i = 0; i < list.size(); ++i) list[i] = rows(firstRowOf(pair) + static_cast<int>(i));
    return list;
  }

  cv::Mat_<cv::Vec4i> pairs;
  cv::Mat_<cv::Vec2i> rows;
};

cv::Matx33d scaling(double scale) { return cv::Matx33d::diag({scale, scale, 1}); }

PairGeometry toColmap(const TwoViewGeometry& fit, double firstScale, double secondScale) {
  const Configuration configuration =
      fit.verdict == TwoViewVerdict::Calibrated     ? Configuration::Calibrated
      : fit.verdict == TwoViewVerdict::Uncalibrated ? Configuration::Uncalibrated
                                                    : Configuration::PlanarOrPanoramic;
  return {configuration, scaling(secondScale) * fit.F * scaling(firstScale), fit.E,
          scaling(1 / secondScale) * fit.H * scaling(firstScale)};
}

bool agrees(const TwoViewGeometry& fit, cv::Point2f first, cv::Point2f second) {
  const cv::Vec3d p(first.x, first.y, 1);
  const cv::Vec3d q(second.x, second.y, 1);
  if (fit.model != TwoViewModel::Homography)
    return cv::sampsonDistance(p, q, fit.F) < kEpipolarThreshold * kEpipolarThreshold;
  const cv::Vec3d mapped = fit.H * p;
  return cv::norm(mapped / mapped[2] - q) < kTransferThreshold;
}

std::vector<cv::KeyPoint> keypointsOf(const CachedImage& image) {
  std::vector<cv::KeyPoint> points;
  points.reserve(image.points.size());
  for (int i = 0; i < image.keypoints.rows; ++i) {
    const cv::Vec6f& row = *image.keypoints.ptr<cv::Vec6f>(i);
    points.emplace_back(image.points[i], 2 * image.scale * std::hypot(row[2], row[4]),
                        cv::fastAtan2(row[4], row[2]));
  }
  return points;
}

}  // namespace

struct PairMatcher::Batch {
  const CachedImage& image(size_t pair, int side) const { return *images[task.pairs[pair][side]]; }
  bool reaches(size_t pair, int inliers, double share) const {
    const int found = fits[pair].inliers;
    return results[pair].geometry.configuration != Configuration::Watermark &&
           (found >= kSureInliers ||
            (found >= inliers &&
             found >= share * static_cast<double>(results[pair].matches.size())));
  }

  // Adds those matches whose keypoints are both still free.
  void addInliers(size_t pair, const std::vector<cv::Vec2i>& more) {
    std::vector<cv::Vec2i>& inliers = results[pair].inliers;
    std::vector<char> first(image(pair, 0).points.size());
    std::vector<char> second(image(pair, 1).points.size());
    for (const cv::Vec2i& match : inliers) first[match[0]] = second[match[1]] = 1;
    for (const cv::Vec2i& match : more) {
      if (first[match[0]] == 0 && second[match[1]] == 0) inliers.push_back(match);
    }
  }

  const MatchTask& task;
  std::vector<std::shared_ptr<CachedImage>> images{};
  std::vector<GpuFeatures> features{};
  std::vector<TwoViewGeometry> fits{};  // in working pixels
  std::vector<PairResult> results{};
};

PairMatcher::PairMatcher(const CollectionOptions& options, Stream stream, FeatureCache& cache)
    : options_(options), stream_(std::move(stream)), cache_(cache) {}

void PairMatcher::prepare(const Image& image, const FeatureSource& source, CachedImage& cached) {
  if (cached.keypoints.cols == 0) {
    const Features stored = source(image);
    cached.onDevice.descriptors.upload(stored.descriptors, stream_);
    cached.keypoints = stored.keypoints;
  }
  const int side = std::max(image.camera.size.width, image.camera.size.height);
  cached.scale = std::min(1.0, 1.0 * std::min(kWorkingSide, options_.maxImageSize) / side);
  cached.points.resize(cached.keypoints.rows);
  for (int i = 0; i < cached.keypoints.rows; ++i)
    cached.points[i] = *cached.keypoints.ptr<cv::Point2f>(i);
  image.camera.undistort(cached.points);
  for (cv::Point2f& point : cached.points) point *= cached.scale;
  cached.onDevice.keypoints.upload(detail::columnOf(cached.points), stream_);
}

void PairMatcher::matchAndVerify(Batch& batch) {
  std::vector<GpuMat> keypoints;
  std::vector<cv::Matx33d> cameras;
  for (size_t i = 0; i < batch.images.size(); ++i) {
    keypoints.push_back(batch.features[i].keypoints);
    cameras.push_back(scaling(batch.images[i]->scale) * batch.task.images[i].camera.matrix());
  }
  GpuMatches found;
  matcher_->ratioMatchPairsAsync(batch.features, batch.task.pairs, found, kFirstTests, stream_);
  TwoViewOptions verification{TwoViewModel::Auto, kEpipolarThreshold, kTransferThreshold};
  verification.minInliers = kLeastMatches;
  GpuMat geometries;
  GpuMat mask;
  estimateTwoViewsAsync(keypoints, found.pairs, found.matches, detail::columnOf(cameras),
                        geometries, mask, verification, stream_);

  batch.fits = convertTwoViews(geometries, stream_);
  const HostMatches matches(found, stream_);
  const cv::Mat_<uchar> isInlier = detail::onHost(mask.rowRange(0, matches.rows.rows), stream_);
  for (size_t pair = 0; pair < batch.fits.size(); ++pair) {
    PairResult& result = batch.results.emplace_back(PairResult{matches.of(pair), {}, {}});
    if (result.matches.size() < kLeastMatches) result.matches.clear();
    if (!batch.reaches(pair, kLeastMatches, kLeastShare)) continue;
    for (size_t i = 0; i < result.matches.size(); ++i) {
      if (isInlier(matches.firstRowOf(pair) + static_cast<int>(i)) != 0)
        result.inliers.push_back(result.matches[i]);
    }
    const auto viewOf = [&](int side) {
      const CachedImage& image = batch.image(pair, side);
      const cv::Size2d size = batch.task.images[batch.task.pairs[pair][side]].camera.size;
      return PointsInFrame{image.points, size * image.scale};
    };
    result.geometry =
        toColmap(batch.fits[pair], batch.image(pair, 0).scale, batch.image(pair, 1).scale);
    if (isWatermark(viewOf(0), viewOf(1), result.inliers, kTransferThreshold))
      result.geometry.configuration = Configuration::Watermark;
  }
}

void PairMatcher::addTensorMatches(Batch& batch) {
  const cv::Ptr<TensorMatcher> matcher = TensorMatcher::create();
  for (size_t pair = 0; pair < batch.fits.size(); ++pair) {
    if (!batch.reaches(pair, kSureInliers, 0)) continue;
    const CachedImage& first = batch.image(pair, 0);
    const CachedImage& second = batch.image(pair, 1);
    std::vector<cv::DMatch> found;
    matcher->match(keypointsOf(first), first.onDevice.descriptors, keypointsOf(second),
                   second.onDevice.descriptors, found, stream_);
    std::vector<cv::Vec2i> agreeing;
    for (const cv::DMatch& match : found) {
      if (agrees(batch.fits[pair], first.points[match.queryIdx], second.points[match.trainIdx]))
        agreeing.emplace_back(match.queryIdx, match.trainIdx);
    }
    batch.addInliers(pair, agreeing);
  }
}

void PairMatcher::addGuidedMatches(Batch& batch, MatchGuide::Kind kind) {
  const bool isPlanar = kind == MatchGuide::Kind::Homography;
  std::vector<size_t> chosen;
  std::vector<cv::Vec2i> pairs;
  std::vector<cv::Matx33d> models;
  for (size_t pair = 0; pair < batch.fits.size(); ++pair) {
    const TwoViewGeometry& fit = batch.fits[pair];
    if (!batch.reaches(pair, kLeastToGuide, kLeastShareToGuide) ||
        (fit.model == TwoViewModel::Homography) != isPlanar)
      continue;
    chosen.push_back(pair);
    pairs.push_back(batch.task.pairs[pair]);
    models.push_back(isPlanar ? fit.H : fit.F);
  }
  if (chosen.empty()) return;
  const MatchGuide guide{kind, GpuMat(detail::columnOf(models), stream_),
                         isPlanar ? kTransferThreshold : kEpipolarThreshold};
  GpuMatches found;
  matcher_->guidedMatchPairsAsync(batch.features, pairs, guide, found, kGuidedTests, stream_);
  const HostMatches matches(found, stream_);
  for (size_t i = 0; i < chosen.size(); ++i) batch.addInliers(chosen[i], matches.of(i));
}

std::vector<PairResult> PairMatcher::match(const MatchTask& task, const FeatureSource& source) {
  Batch batch{task};
  for (const Image& image : task.images) {
    CachedImage& cached = *batch.images.emplace_back(cache_.entryOf(image.name));
    std::call_once(cached.prepared, [&] { prepare(image, source, cached); });
    batch.features.push_back(cached.onDevice);
  }
  matchAndVerify(batch);
  if (options_.tensor) addTensorMatches(batch);
  if (options_.guided) {
    addGuidedMatches(batch, MatchGuide::Kind::Epipolar);
    addGuidedMatches(batch, MatchGuide::Kind::Homography);
  }
  return std::move(batch.results);
}

}  // namespace annex::collection
