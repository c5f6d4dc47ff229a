// estimateTwoViewsAsync(): checks the arrays, and enqueues the fits and the verdicts.
#include <algorithm>
#include <cstring>

#include <annex/detail/arrays.hpp>
#include <annex/detail/device_array.hpp>
#include <annex/detail/error.hpp>
#include <annex/detail/point_rows.hpp>
#include <annex/geometry_gpu.hpp>

#include "rows.hpp"

namespace annex {
namespace geometry {
namespace {

using detail::require;

constexpr const char* kOwner = "estimateTwoViews";
constexpr int kGeometryColumns = sizeof(Geometry) / sizeof(double);
static_assert(sizeof(Geometry) == sizeof(TwoViewGeometry) &&
              offsetof(TwoViewGeometry, F) == 2 * sizeof(double) &&
              offsetof(TwoViewGeometry, H) == 20 * sizeof(double));

void validate(const TwoViewOptions& options) {
  constexpr double kLeastThreshold = 1e-12;
  constexpr double kMostThreshold = 1e12;
  detail::requireRange(kOwner, "options.model", static_cast<int>(options.model), 0,
                       static_cast<int>(Kind::Essential));
  detail::requireRange(kOwner, "options.epipolarThreshold", options.epipolarThreshold,
                       kLeastThreshold, kMostThreshold);
  detail::requireRange(kOwner, "options.transferThreshold", options.transferThreshold,
                       kLeastThreshold, kMostThreshold);
  detail::requireRange(kOwner, "options.confidence", options.confidence, 0, 1);
  detail::requireRange(kOwner, "options.maxIterations", options.maxIterations, 1, INT_MAX);
  detail::requireRange(kOwner, "options.minInliers", options.minInliers, 0, INT_MAX);
}

// `matches` may be null.
void validateIndices(View<const PairRow> pairs, View<const MatchRow> matches, int matchCount,
                     const std::vector<ImagePoints>& images) {
  const auto imageCount = static_cast<int>(images.size());
  std::vector<std::pair<int, int>> spans;
  for (int i = 0; i < pairs.rows; ++i) {
    const PairRow& pair = pairs(i, 0);
    require(
        std::min(pair.imageA, pair.imageB) >= 0 && std::max(pair.imageA, pair.imageB) < imageCount,
        kOwner, ": pair ", i, " names the images ", pair.imageA, " and ", pair.imageB,
        " but there are ", imageCount);
    require(pair.firstMatch >= 0 && pair.count >= 0 && pair.count <= matchCount - pair.firstMatch,
            kOwner, ": pair ", i, " has ", pair.count, " matches from row ", pair.firstMatch,
            " on but there are ", matchCount, " rows");
    if (pair.count > 0) spans.emplace_back(pair.firstMatch, pair.firstMatch + pair.count);
    const int pointsA = images[pair.imageA].rows;
    const int pointsB = images[pair.imageB].rows;
    for (int j = 0; j < pair.count && matches.data != nullptr; ++j) {
      const MatchRow& match = matches(pair.firstMatch + j, 0);
      require(std::min(match.pointA, match.pointB) >= 0 && match.pointA < pointsA &&
                  match.pointB < pointsB,
              kOwner, ": a match of pair ", i, " joins the keypoints ", match.pointA, " and ",
              match.pointB, " but the images have ", pointsA, " and ", pointsB);
    }
  }
  std::sort(spans.begin(), spans.end());
  for (size_t i = 1; i < spans.size(); ++i)
    require(spans[i - 1].second <= spans[i].first, kOwner, ": two pairs share row ", spans[i].first,
            " of matches");
}

std::vector<ImagePoints> listImages(const std::vector<GpuMat>& keypoints, Stream& stream) {
  std::vector<ImagePoints> images(keypoints.size());
  for (size_t i = 0; i < keypoints.size(); ++i) {
    const GpuMat points = detail::acquireInput(keypoints[i], stream, "estimateTwoViews: keypoints");
    if (points.empty()) continue;
    images[i] = detail::pointRowsOf(points);
    require(images[i].data != nullptr, kOwner, ": the keypoints of image ", i,
            " must be CV_32F, with x and y at the start of each row");
  }
  return images;
}

// The epipolar fits come first, since they tell the homography's search how good it must be.
void enqueue(const Batch& batch, const TwoViewOptions& options, View<Geometry> geometries,
             detail::Context& context) {
  const auto asked = static_cast<Kind>(options.model);
  const size_t pairs = batch.pairs.rows;
  const detail::Array<Fit> fits(context, 3 * pairs);
  VerdictJob verdict{batch,   asked,     options.epipolarThreshold, fits.data(), nullptr,
                     nullptr, geometries};
  FitJob job{};
  job.batch = batch;
  job.keepsOtherBits = true;
  job.settings = {options.epipolarThreshold, options.confidence,     options.maxIterations,
                  options.minInliers,        options.seed,           options.sorted,
                  /*verifies=*/true,         /*lineDistance=*/false, /*refines=*/true,
                  /*thorough=*/true,         /*redraws=*/false};
  const auto fit = [&](Kind kind, uint8_t maskBit, size_t slot) {
    job.kind = kind;
    job.maskBit = maskBit;
    job.fits = fits.data() + slot * pairs;
    run(context, job);
    return job.fits;
  };
  if (asked == Kind::Any || asked == Kind::Fundamental)
    verdict.fundamental = fit(Kind::Fundamental, kFundamentalBit, 1);
  if ((asked == Kind::Any && batch.cameras.data != nullptr) || asked == Kind::Essential)
    verdict.essential = fit(Kind::Essential, kEssentialBit, 2);
  job.epipolar = verdict.fundamental != nullptr ? verdict.fundamental : verdict.essential;
  job.standsAlone = asked == Kind::Any;
  job.settings.threshold = options.transferThreshold;
  fit(job.epipolar != nullptr ? Kind::Homography : asked, kPlanarBit, 0);
  run(context, verdict);
}

}  // namespace
}  // namespace geometry

void estimateTwoViewsAsync(const std::vector<GpuMat>& keypoints, cv::InputArray pairs,
                           cv::InputArray matches, cv::InputArray cameras,
                           cv::OutputArray geometries, cv::OutputArray mask,
                           const TwoViewOptions& options, Stream& stream) {
  using namespace geometry;
  validate(options);
  const std::vector<ImagePoints> images = listImages(keypoints, stream);
  const Rows<PairRow> pairRows(pairs, CV_32S, kOwner, "pairs", stream);
  const Rows<MatchRow> matchRows(matches, CV_32S, kOwner, "matches", stream);
  const Rows<Camera> cameraRows(cameras, CV_64F, kOwner, "cameras", stream);
  require(cameras.empty() || cameraRows.view.rows == static_cast<int>(images.size()), kOwner,
          ": there are ", cameraRows.view.rows, " cameras for ", images.size(), " images");
  require(!cameras.empty() || pairs.empty() || options.model != TwoViewModel::Essential, kOwner,
          ": the model Essential needs cameras");
  validateIndices(pairRows.onHost, matchRows.onHost, matchRows.view.rows, images);
  validateCameras(cameraRows.onHost, kOwner);

  // The kernels need a mask even if the caller does not.
  GpuMat ownMask;
  const cv::_OutputArray usedMask = mask.needed() ? mask : cv::_OutputArray(ownMask);
  detail::Output masks(usedMask, {1, matchRows.view.rows}, CV_8U, stream, "estimateTwoViews: mask");
  detail::Output results(geometries, {kGeometryColumns, pairRows.view.rows}, CV_64F, stream,
                         "estimateTwoViews: geometries");
  masks.mat().setTo(0, stream);
  if (pairRows.view.rows > 0) {
    detail::Context& context = detail::contextOf(stream);
    const detail::Array<ImagePoints> table(context, images);
    const Batch batch{table.data(),    static_cast<int>(images.size()),
                      pairRows.view,   matchRows.view,
                      cameraRows.view, detail::viewOf<uint8_t>(masks.mat())};
    enqueue(batch, options, detail::viewOf<Geometry>(results.mat()), context);
  }
  masks.finish();
  if (geometries.needed()) results.finish();
}

std::vector<TwoViewGeometry> convertTwoViews(cv::InputArray geometries, Stream& stream) {
  const cv::Mat rows = detail::onHost(geometries, stream);
  detail::require(
      rows.empty() || (rows.type() == CV_64F && rows.cols == geometry::kGeometryColumns),
      "convertTwoViews: geometries must come from estimateTwoViewsAsync");
  std::vector<TwoViewGeometry> list(rows.rows);
  for (int i = 0; i < rows.rows; ++i)
    std::memcpy(static_cast<void*>(&list[i]), rows.ptr(i), sizeof(TwoViewGeometry));
  return list;
}

}  // namespace annex
