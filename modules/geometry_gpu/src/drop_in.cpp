// The estimators with OpenCV's signatures.
#include <algorithm>
#include <functional>

#include <annex/detail/arrays.hpp>
#include <annex/detail/error.hpp>

#include "one_pair.hpp"
#include "sampler.hpp"

namespace annex {
namespace {

using geometry::Kind;
using geometry::PointLists;
using geometry::Settings;

// A call in terms of OpenCV's arguments.
struct Request {
  Request(int flag, double pixels, double probability, double iterations)
      : method(flag),
        threshold(pixels),
        confidence(probability),
        maxSamples(static_cast<int>(std::clamp<double>(iterations, 1, INT_MAX))) {}

  explicit Request(const cv::UsacParams& params)
      : Request(params.sampler == cv::SAMPLING_PROSAC ? cv::USAC_PROSAC : cv::USAC_DEFAULT,
                params.threshold, params.confidence, params.maxIterations) {
    seed = params.randomGeneratorState;
  }

  bool isOurs() const {
    return method == cv::RANSAC || (method >= cv::USAC_DEFAULT && method <= cv::USAC_MAGSAC);
  }

  int method;
  double threshold;
  double confidence;
  int maxSamples;
  uint32_t seed = 0;
  bool refines = true;
};

int sampleSizeOf(Kind kind) {
  if (kind == Kind::Similarity) return 2;
  if (kind == Kind::Affine) return 3;
  if (kind == Kind::Homography) return 4;
  return kind == Kind::Essential ? 5 : 7;
}

// OpenCV would answer these with the text of a failed assertion.
void requireOpenCvTakes(Kind kind, const Request& request, const char* owner) {
  const int method = request.method;
  const bool isKnown =
      method == cv::LMEDS || (kind == Kind::Homography && (method == 0 || method == cv::RHO)) ||
      kind == Kind::Fundamental || kind == Kind::Essential;  // which take any other for LMEDS
  detail::require(isKnown, owner, ": method is ", method, " but must be ",
                  kind == Kind::Homography ? "0, RHO, " : "", "RANSAC, LMEDS or a USAC flag");
  detail::require(method == 0 || (request.confidence > 0 && request.confidence < 1), owner,
                  ": the confidence is ", request.confidence, " but must be between 0 and 1");
}

// A few samples on the host settle a pair whose matches are nearly all right, sooner than the GPU
// could answer or the CPU finish a round. Empty if the pair is too large for that, or turns out
// harder.
cv::Mat fitEasyPair(Kind kind, const PointLists& points, Settings settings,
                    const cv::Matx33d& camera, cv::Mat& inliers, const Stream& stream) {
  constexpr int kMostPoints = 200;
  const int samples = kind == Kind::Essential ? 4 : 24;
  if (points.count() > (stream.backend() == Backend::CUDA ? kMostPoints : 10 * kMostPoints) ||
      settings.thorough || settings.sorted || !detail::mayStayOnHost(stream))
    return {};
  settings.maxSamples = std::min(settings.maxSamples, samples / 2);
  settings.hasSmallRounds = true;
  Stream host(Backend::CPU);
  const cv::Mat model = geometry::fitOnePair(points, kind, settings, camera, inliers, host);
  // A sample's own points always fit, so few inliers say little.
  const int support = model.empty() ? 0 : cv::countNonZero(inliers);
  const bool isSettled =
      support >= 2 * sampleSizeOf(kind) &&
      geometry::samplesNeeded(static_cast<float>(support), points.count(), sampleSizeOf(kind),
                              settings.confidence) <= static_cast<float>(samples);
  return isSettled || support == points.count() ? model : cv::Mat();
}

// Runs OpenCV's function on two lists of points, and sets the last argument to the mask.
using OpenCvFit = std::function<cv::Mat(const cv::Mat&, const cv::Mat&, cv::Mat&)>;

// The median point, if a float would lose the digits of the others beside it; else 0.
cv::Vec2d distantCentreOf(const cv::Mat& points) {
  constexpr double kFar = 1 << 16;
  if (!(cv::norm(points, cv::NORM_INF) > kFar)) return {};
  cv::Mat_<double> sorted = points.reshape(1).clone();
  sorted.setTo(0, ~(cv::abs(sorted) < HUGE_VAL));
  cv::sort(sorted, sorted, cv::SORT_EVERY_COLUMN);
  const cv::Vec2d median(sorted[sorted.rows / 2]);
  return cv::norm(median) > kFar ? median : cv::Vec2d();
}

// OpenCV rounds the points to floats, except for E, so map coordinates are centred first.
cv::Mat fitByOpenCv(Kind kind, const PointLists& points, const OpenCvFit& fit, cv::Mat& inliers) {
  if (kind == Kind::Essential) return fit(points.first, points.second, inliers);
  const cv::Vec2d from = distantCentreOf(points.first);
  const cv::Vec2d to = distantCentreOf(points.second);
  if (from == cv::Vec2d() && to == cv::Vec2d()) return fit(points.first, points.second, inliers);
  cv::Mat models = fit(points.first - cv::Scalar(from[0], from[1]),
                       points.second - cv::Scalar(to[0], to[1]), inliers);
  if (models.rows == 2) models.push_back(cv::Mat(cv::Matx13d(0, 0, 1)));
  const auto shiftBy = [](const cv::Vec2d& by) {
    return cv::Matx33d(1, 0, by[0], 0, 1, by[1], 0, 0, 1);
  };
  const cv::Matx33d back = kind == Kind::Fundamental ? shiftBy(-to).t() : shiftBy(to);
  for (int row = 0; row < models.rows; row += 3) {
    const cv::Matx33d model = back * cv::Matx33d(models.ptr<double>(row)) * shiftBy(-from);
    cv::Mat(model / (model(2, 2) != 0 ? model(2, 2) : 1)).copyTo(models.rowRange(row, row + 3));
  }
  return models;
}

cv::Mat estimate(Kind kind, const PointLists& points, const Request& request,
                 const cv::Matx33d& camera, cv::OutputArray mask, Stream& stream,
                 const OpenCvFit& byOpenCv) {
  const bool isEpipolar = kind == Kind::Fundamental || kind == Kind::Essential;
  const bool isMinimal = points.count() == sampleSizeOf(kind);
  cv::Mat model;
  cv::Mat inliers;
  if (request.isOurs()) {
    detail::require(request.threshold > 0 && request.threshold < HUGE_VAL, points.owner,
                    ": the threshold is ", request.threshold, " but must be positive");
    detail::requireRange(points.owner, "the confidence", request.confidence, 0, 1);
    const Settings settings{
        request.threshold,
        request.confidence,
        request.maxSamples,
        /*minInliers=*/0,
        request.seed,
        /*sorted=*/request.method == cv::USAC_PROSAC,
        /*verifies=*/false,
        /*lineDistance=*/request.method == cv::RANSAC,
        request.refines,
        /*thorough=*/request.method == cv::USAC_ACCURATE || request.method == cv::USAC_MAGSAC,
        /*redraws=*/true};
    model = fitEasyPair(kind, points, settings, camera, inliers, stream);
    if (model.empty())
      model = geometry::fitOnePair(points, kind, settings, camera, inliers, stream);
  } else {
    requireOpenCvTakes(kind, request, points.owner);
  }
  // For exactly one sample OpenCV's RANSAC returns all solutions, one below the other.
  const bool stacksSolutions =
      request.method == cv::RANSAC && isEpipolar && isMinimal && points.areInGeneralPosition();
  const bool isPassedOn = !request.isOurs() && points.count() >= sampleSizeOf(kind) &&
                          (!isMinimal || !isEpipolar || points.areInGeneralPosition());
  if (stacksSolutions) requireOpenCvTakes(kind, request, points.owner);
  // Of a few noisy matches, our last refinement can keep too few for a model.
  const bool isLeftToOpenCv = model.empty() && isEpipolar && request.method == cv::RANSAC &&
                              points.count() > sampleSizeOf(kind) &&
                              points.count() <= 3 * sampleSizeOf(kind) && request.confidence > 0 &&
                              request.confidence < 1 && points.areInGeneralPosition();
  if (stacksSolutions || isPassedOn || isLeftToOpenCv)
    model = fitByOpenCv(kind, points, byOpenCv, inliers);
  if (model.empty()) inliers = cv::Mat::zeros(points.count(), 1, CV_8U);
  detail::deliver(inliers, mask, stream, "the mask");
  return model;
}

// OpenCV takes a threshold that is not positive for 3.
double orThree(double threshold) { return threshold <= 0 ? 3 : threshold; }

cv::Mat homography(cv::InputArray src, cv::InputArray dst, const Request& r, cv::OutputArray mask,
                   Stream& stream) {
  const PointLists points(src, dst, "findHomography", stream);
  return estimate(Kind::Homography, points, r, {}, mask, stream,
                  [&](const cv::Mat& p, const cv::Mat& q, cv::Mat& inliers) {
                    return cv::findHomography(p, q, r.method, r.threshold, inliers, r.maxSamples,
                                              r.confidence);
                  });
}

cv::Mat fundamental(cv::InputArray points1, cv::InputArray points2, const Request& r,
                    cv::OutputArray mask, Stream& stream) {
  const PointLists points(points1, points2, "findFundamentalMat", stream);
  return estimate(Kind::Fundamental, points, r, {}, mask, stream,
                  [&](const cv::Mat& p, const cv::Mat& q, cv::Mat& inliers) {
                    return cv::findFundamentalMat(p, q, r.method, r.threshold, r.confidence,
                                                  r.maxSamples, inliers);
                  });
}

cv::Mat essential(const PointLists& points, const cv::Matx33d& camera, const Request& r,
                  cv::OutputArray mask, Stream& stream) {
  return estimate(Kind::Essential, points, r, camera, mask, stream,
                  [&](const cv::Mat& p, const cv::Mat& q, cv::Mat& inliers) {
                    return cv::findEssentialMat(p, q, camera, r.method, r.confidence, r.threshold,
                                                r.maxSamples, inliers);
                  });
}

cv::Mat affine(Kind kind, cv::InputArray from, cv::InputArray to, Request r, size_t refineIters,
               cv::OutputArray mask, Stream& stream) {
  const bool isFull = kind == Kind::Affine;
  const PointLists points(from, to, isFull ? "estimateAffine2D" : "estimateAffinePartial2D",
                          stream);
  r.refines = refineIters > 0;
  const cv::Mat model = estimate(
      kind, points, r, {}, mask, stream, [&](const cv::Mat& p, const cv::Mat& q, cv::Mat& inliers) {
        return isFull ? cv::estimateAffine2D(p, q, inliers, r.method, r.threshold, r.maxSamples,
                                             r.confidence, refineIters)
                      : cv::estimateAffinePartial2D(p, q, inliers, r.method, r.threshold,
                                                    r.maxSamples, r.confidence, refineIters);
      });
  return model.empty() ? model : model.rowRange(0, 2).clone();
}

// OpenCV's defaults for the forms that lack these arguments.
constexpr int kEpipolarIterations = 1000;
constexpr int kHomographyIterations = 2000;
constexpr double kHomographyConfidence = 0.995;

}  // namespace

cv::Mat findHomography(cv::InputArray srcPoints, cv::InputArray dstPoints, int method,
                       double ransacReprojThreshold, cv::OutputArray mask, int maxIters,
                       double confidence, Stream& stream) {
  return homography(srcPoints, dstPoints,
                    Request(method, orThree(ransacReprojThreshold), confidence, maxIters), mask,
                    stream);
}

cv::Mat findHomography(cv::InputArray srcPoints, cv::InputArray dstPoints, cv::OutputArray mask,
                       int method, double ransacReprojThreshold, Stream& stream) {
  return annex::findHomography(srcPoints, dstPoints, method, ransacReprojThreshold, mask,
                               kHomographyIterations, kHomographyConfidence, stream);
}

cv::Mat findHomography(cv::InputArray srcPoints, cv::InputArray dstPoints, cv::OutputArray mask,
                       const cv::UsacParams& params, Stream& stream) {
  return homography(srcPoints, dstPoints, Request(params), mask, stream);
}

cv::Mat findFundamentalMat(cv::InputArray points1, cv::InputArray points2, int method,
                           double ransacReprojThreshold, double confidence, int maxIters,
                           cv::OutputArray mask, Stream& stream) {
  if (confidence <= 0 || confidence >= 1) confidence = 0.99;  // as in OpenCV
  return fundamental(points1, points2,
                     Request(method, orThree(ransacReprojThreshold), confidence, maxIters), mask,
                     stream);
}

cv::Mat findFundamentalMat(cv::InputArray points1, cv::InputArray points2, int method,
                           double ransacReprojThreshold, double confidence, cv::OutputArray mask,
                           Stream& stream) {
  return annex::findFundamentalMat(points1, points2, method, ransacReprojThreshold, confidence,
                                   kEpipolarIterations, mask, stream);
}

cv::Mat findFundamentalMat(cv::InputArray points1, cv::InputArray points2, cv::OutputArray mask,
                           int method, double ransacReprojThreshold, double confidence,
                           Stream& stream) {
  return annex::findFundamentalMat(points1, points2, method, ransacReprojThreshold, confidence,
                                   mask, stream);
}

cv::Mat findFundamentalMat(cv::InputArray points1, cv::InputArray points2, cv::OutputArray mask,
                           const cv::UsacParams& params, Stream& stream) {
  return fundamental(points1, points2, Request(params), mask, stream);
}

cv::Mat findEssentialMat(cv::InputArray points1, cv::InputArray points2,
                         cv::InputArray cameraMatrix, int method, double prob, double threshold,
                         int maxIters, cv::OutputArray mask, Stream& stream) {
  const PointLists points(points1, points2, "findEssentialMat", stream);
  return essential(points, geometry::cameraMatrixOf(cameraMatrix, points.owner, stream),
                   Request(method, threshold, prob, maxIters), mask, stream);
}

cv::Mat findEssentialMat(cv::InputArray points1, cv::InputArray points2,
                         cv::InputArray cameraMatrix, int method, double prob, double threshold,
                         cv::OutputArray mask, Stream& stream) {
  return annex::findEssentialMat(points1, points2, cameraMatrix, method, prob, threshold,
                                 kEpipolarIterations, mask, stream);
}

cv::Mat findEssentialMat(cv::InputArray points1, cv::InputArray points2, double focal,
                         cv::Point2d pp, int method, double prob, double threshold, int maxIters,
                         cv::OutputArray mask, Stream& stream) {
  return annex::findEssentialMat(points1, points2, geometry::cameraMatrixOf(focal, pp), method,
                                 prob, threshold, maxIters, mask, stream);
}

cv::Mat findEssentialMat(cv::InputArray points1, cv::InputArray points2, double focal,
                         cv::Point2d pp, int method, double prob, double threshold,
                         cv::OutputArray mask, Stream& stream) {
  return annex::findEssentialMat(points1, points2, focal, pp, method, prob, threshold,
                                 kEpipolarIterations, mask, stream);
}

cv::Mat findEssentialMat(cv::InputArray points1, cv::InputArray points2,
                         cv::InputArray cameraMatrix1, cv::InputArray distCoeffs1,
                         cv::InputArray cameraMatrix2, cv::InputArray distCoeffs2, int method,
                         double prob, double threshold, cv::OutputArray mask, Stream& stream) {
  PointLists points(points1, points2, "findEssentialMat", stream);
  const cv::Matx33d camera =
      points.undistort(cameraMatrix1, distCoeffs1, cameraMatrix2, distCoeffs2, stream);
  return essential(points, camera, Request(method, threshold, prob, kEpipolarIterations), mask,
                   stream);
}

cv::Mat findEssentialMat(cv::InputArray points1, cv::InputArray points2,
                         cv::InputArray cameraMatrix1, cv::InputArray cameraMatrix2,
                         cv::InputArray distCoeffs1, cv::InputArray distCoeffs2,
                         cv::OutputArray mask, const cv::UsacParams& params, Stream& stream) {
  PointLists points(points1, points2, "findEssentialMat", stream);
  const cv::Matx33d camera =
      points.undistort(cameraMatrix1, distCoeffs1, cameraMatrix2, distCoeffs2, stream);
  return essential(points, camera, Request(params), mask, stream);
}

cv::Mat estimateAffine2D(cv::InputArray from, cv::InputArray to, cv::OutputArray inliers,
                         int method, double ransacReprojThreshold, size_t maxIters,
                         double confidence, size_t refineIters, Stream& stream) {
  return affine(Kind::Affine, from, to,
                Request(method, ransacReprojThreshold, confidence, static_cast<double>(maxIters)),
                refineIters, inliers, stream);
}

cv::Mat estimateAffine2D(cv::InputArray from, cv::InputArray to, cv::OutputArray inliers,
                         const cv::UsacParams& params, Stream& stream) {
  return affine(Kind::Affine, from, to, Request(params), 1, inliers, stream);
}

cv::Mat estimateAffinePartial2D(cv::InputArray from, cv::InputArray to, cv::OutputArray inliers,
                                int method, double ransacReprojThreshold, size_t maxIters,
                                double confidence, size_t refineIters, Stream& stream) {
  return affine(Kind::Similarity, from, to,
                Request(method, ransacReprojThreshold, confidence, static_cast<double>(maxIters)),
                refineIters, inliers, stream);
}

}  // namespace annex
