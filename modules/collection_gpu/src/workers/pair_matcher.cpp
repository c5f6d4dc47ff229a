// Geometry is fitted in working pixels: those of the photograph reduced to kWorkingSide. So one
// threshold serves all sizes, and grows with them as the error from unknown lens distortion does.
#include "workers/pair_matcher.hpp"

#include <annex/detail/arrays.hpp>
#include <annex/matching_gpu.hpp>

#include "workers/coherence.hpp"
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

// A match that moves less than kStill pixels stands still, and one that moves over kMoving does
// not.
constexpr float kStill = 1;
constexpr float kMoving = 3;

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

bool isStrong(int inliers, size_t matches, int least, double share) {
  return inliers >= kSureInliers ||
         (inliers >= least && inliers >= share * static_cast<double>(matches));
}

bool isCalibrated(const Camera& camera) { return camera.hasKnownFocalLength && camera.isValid(); }

cv::Matx33d scaling(double scale) { return cv::Matx33d::diag({scale, scale, 1}); }

PairGeometry toColmap(const TwoViewGeometry& fit, double firstScale, double secondScale) {
  const PairGeometry::Kind kind =
      fit.verdict == TwoViewVerdict::Calibrated     ? PairGeometry::Kind::Calibrated
      : fit.verdict == TwoViewVerdict::Uncalibrated ? PairGeometry::Kind::Uncalibrated
                                                    : PairGeometry::Kind::PlanarOrPanoramic;
  return {kind, scaling(secondScale) * fit.F * scaling(firstScale), fit.E,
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
  cv::Size sizeOf(size_t pair, int side) const {
    return task.images[task.pairs[pair][side]].camera.size;
  }
  bool reaches(size_t pair, int inliers, double share) const {
    return results[pair].geometry.kind != PairGeometry::Kind::Watermark &&
           isStrong(fits[pair].inliers, results[pair].matches.size(), inliers, share);
  }

  // Infinite if the images differ in size.
  float motionOf(size_t pair, const cv::Vec2i& match) const {
    if (sizeOf(pair, 0) != sizeOf(pair, 1)) return INFINITY;
    const cv::Point2f shift = image(pair, 0).points[match[0]] - image(pair, 1).points[match[1]];
    return std::sqrt(shift.dot(shift));
  }

  // The matches that move, if the pair also has a backdrop that stands still. In a scene that is
  // seen from two places, more matches move a little than not at all.
  std::vector<cv::Vec2i> movingPart(size_t pair, int& still) const {
    constexpr int kLeastStill = 8;
    std::vector<cv::Vec2i> moving;
    still = 0;
    for (const cv::Vec2i& match : results[pair].matches) {
      const float motion = motionOf(pair, match);
      still += motion < kStill ? 1 : 0;
      if (motion > kMoving) moving.push_back(match);
    }
    const size_t between = results[pair].matches.size() - moving.size() - still;
    if (still < kLeastStill || static_cast<size_t>(still) < 2 * between) still = 0;
    return still > 0 && moving.size() >= kLeastMatches ? moving : std::vector<cv::Vec2i>();
  }

  // Those of `more` that use no inlier's keypoint, and are no part of a backdrop.
  std::vector<cv::Vec2i> freeAmong(size_t pair, std::vector<cv::Vec2i> more) const {
    const UsedKeypoints taken(results[pair].inliers);
    const auto isUnfit = [&](const cv::Vec2i& match) {
      return taken.touch(match) ||
             (results[pair].stillness.isBackdrop && motionOf(pair, match) <= kMoving);
    };
    more.erase(std::remove_if(more.begin(), more.end(), isUnfit), more.end());
    return more;
  }

  // Takes a fit to `matches`, unless it is too weak. isInlier has an entry for each of them.
  bool adopt(size_t pair, const TwoViewGeometry& fit, const std::vector<cv::Vec2i>& matches,
             const uchar* isInlier) {
    if (!isStrong(fit.inliers, matches.size(), kLeastMatches, kLeastShare)) return false;
    fits[pair] = fit;
    PairResult& result = results[pair];
    result.matches = matches;
    result.inliers.clear();
    for (size_t i = 0; i < matches.size(); ++i) {
      if (isInlier[i] != 0) result.inliers.push_back(matches[i]);
    }
    const auto viewOf = [&](int side) {
      return PointsInFrame{image(pair, side).points,
                           cv::Size2d(sizeOf(pair, side)) * image(pair, side).scale};
    };
    result.geometry = toColmap(fit, image(pair, 0).scale, image(pair, 1).scale);
    if (isWatermark(viewOf(0), viewOf(1), result.inliers, kTransferThreshold))
      result.geometry.kind = PairGeometry::Kind::Watermark;
    return true;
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
  if (isCalibrated(image.camera)) image.camera.undistort(cached.points);
  for (cv::Point2f& point : cached.points) point *= cached.scale;
  cached.onDevice.keypoints.upload(detail::columnOf(cached.points), stream_);
}

std::vector<TwoViewGeometry> PairMatcher::verify(const Batch& batch, cv::InputArray pairs,
                                                 cv::InputArray matches, GpuMat& mask) {
  std::vector<GpuMat> keypoints;
  std::vector<cv::Matx33d> cameras;
  for (size_t i = 0; i < batch.images.size(); ++i) {
    keypoints.push_back(batch.features[i].keypoints);
    const Camera& camera = batch.task.images[i].camera;
    cameras.push_back(isCalibrated(camera) ? scaling(batch.images[i]->scale) * camera.matrix()
                                           : cv::Matx33d());
  }
  TwoViewOptions verification{TwoViewModel::Auto, kEpipolarThreshold, kTransferThreshold};
  verification.minInliers = kLeastMatches;
  GpuMat geometries;
  estimateTwoViewsAsync(keypoints, pairs, matches, detail::columnOf(cameras), geometries, mask,
                        verification, stream_);
  return convertTwoViews(geometries, stream_);
}

void PairMatcher::matchAndVerify(Batch& batch) {
  GpuMatches found;
  matcher_->ratioMatchPairsAsync(batch.features, batch.task.pairs, found, kFirstTests, stream_);
  GpuMat mask;
  const std::vector<TwoViewGeometry> fits = verify(batch, found.pairs, found.matches, mask);
  const HostMatches matches(found, stream_);
  const cv::Mat isInlier = detail::onHost(mask.rowRange(0, matches.rows.rows), stream_);
  batch.fits.resize(fits.size());
  batch.results.resize(fits.size());
  for (size_t pair = 0; pair < fits.size(); ++pair) {
    std::vector<cv::Vec2i> own = matches.of(pair);
    if (own.size() >= kLeastMatches &&
        !batch.adopt(pair, fits[pair], own, isInlier.ptr(matches.firstRowOf(pair))))
      batch.results[pair].matches = std::move(own);
  }
}

// A turntable's backdrop, a time stamp or a car's bonnet fits a model perfectly, and would win.
void PairMatcher::fitMovingMatches(Batch& batch) {
  std::vector<size_t> chosen;
  std::vector<cv::Vec4i> pairs;
  std::vector<cv::Vec2i> rows;
  for (size_t pair = 0; pair < batch.results.size(); ++pair) {
    const std::vector<cv::Vec2i> moving =
        batch.movingPart(pair, batch.results[pair].stillness.count);
    if (moving.empty()) continue;
    chosen.push_back(pair);
    pairs.emplace_back(batch.task.pairs[pair][0], batch.task.pairs[pair][1],
                       static_cast<int>(rows.size()), static_cast<int>(moving.size()));
    rows.insert(rows.end(), moving.begin(), moving.end());
  }
  if (!chosen.empty()) {
    GpuMat mask;
    const std::vector<TwoViewGeometry> fits =
        verify(batch, detail::columnOf(pairs), detail::columnOf(rows), mask);
    const cv::Mat isInlier = detail::onHost(mask, stream_);
    for (size_t i = 0; i < chosen.size(); ++i) {
      const auto first = rows.begin() + pairs[i][2];
      batch.results[chosen[i]].stillness.isBackdrop =
          batch.adopt(chosen[i], fits[i], {first, first + pairs[i][3]}, isInlier.ptr(pairs[i][2]));
    }
  }
  for (PairResult& result : batch.results) {
    const bool isVerifiedByStill =
        !result.inliers.empty() &&
        2 * static_cast<size_t>(result.stillness.count) > result.inliers.size();
    if (!result.stillness.isBackdrop && !isVerifiedByStill) result.stillness = {};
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
    batch.results[pair].accept(batch.freeAmong(pair, agreeing));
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
  for (size_t i = 0; i < chosen.size(); ++i) {
    PairResult& result = batch.results[chosen[i]];
    result.candidates = batch.freeAmong(chosen[i], matches.of(i));
    keepCoherent(batch.image(chosen[i], 0).points, batch.image(chosen[i], 1).points, result.inliers,
                 result.candidates);
  }
}

std::vector<PairResult> PairMatcher::match(const MatchTask& task, const FeatureSource& source) {
  Batch batch{task};
  for (const Image& image : task.images) {
    CachedImage& cached = *batch.images.emplace_back(cache_.entryOf(image.name));
    std::call_once(cached.prepared, [&] { prepare(image, source, cached); });
    batch.features.push_back(cached.onDevice);
  }
  matchAndVerify(batch);
  fitMovingMatches(batch);
  if (options_.tensor) addTensorMatches(batch);
  if (options_.guided) {
    addGuidedMatches(batch, MatchGuide::Kind::Epipolar);
    addGuidedMatches(batch, MatchGuide::Kind::Homography);
  }
  return std::move(batch.results);
}

}  // namespace annex::collection
