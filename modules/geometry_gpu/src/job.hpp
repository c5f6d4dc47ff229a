// The plain data of a batch, as the host hands it to either back end.
#pragma once

#include <cstdint>

#include <annex/detail/context.hpp>
#include <annex/detail/thread_group.hpp>

#include "math.hpp"

namespace annex::geometry {

using detail::View;

// One block works on one pair.
constexpr int kThreads = 128;
using Group = detail::ThreadGroup<kThreads>;

// These two have the values of TwoViewModel and TwoViewVerdict.
enum class Kind : int { Any, Homography, Affine, Similarity, Fundamental, Essential };
enum class Verdict : int { None, PlanarOrPanoramic, Uncalibrated, Calibrated };

// The rows of the arrays of estimateTwoViewsAsync().
struct PairRow {
  int imageA;
  int imageB;
  int firstMatch;
  int count;
};

struct MatchRow {
  int pointA;
  int pointB;
};

// A camera matrix.
struct Camera : Mat3<double> {
  ANNEX_HD bool isKnown() const {
    return at[0] > 0 && at[4] > 0 && at[0] + at[4] + std::abs(at[2]) + std::abs(at[5]) < HUGE_VAL;
  }
};

// A row starts with x and y.
using ImagePoints = View<const float>;

struct Batch {
  const ImagePoints* images;
  int imageCount;
  View<const PairRow> pairs;
  View<const MatchRow> matches;  // if its data is null, match i joins point i to point i
  View<const Camera> cameras;    // may be null
  View<uint8_t> masks;           // a row per match
};

// With only as many samples as OpenCV, chance would make us miss a model as often as it does not.
// Ours cost less than half as much.
constexpr int kSamplesPerIteration = 2;

struct Settings {
  double threshold;  // pixels
  double confidence;
  int maxSamples;
  int minInliers;
  uint32_t seed;
  bool sorted;        // the best matches come first
  bool verifies;      // a model must beat chance, and a homography must not mirror the image
  bool lineDistance;  // F's error is the larger distance to an epipolar line, not Sampson's
  bool refines;
  bool thorough;  // spends about twice the work on the last percent of accuracy
  // OpenCV's RANSAC does not count a sample that it rejects. With this set, such a sample is drawn
  // again, and there are kSamplesPerIteration times as many as `maxSamples` and `confidence` ask.
  bool redraws;
  // The CPU then draws rounds of 4 samples, not 128, which pays where nearly all matches are right.
  bool hasSmallRounds = false;
};

// One kind of model for one pair, in pixels; E is between normalised camera coordinates.
struct Fit {
  Mat3<double> matrix;
  int inliers;  // 0 if there is no model
};

// Fits one kind of model to every pair, and sets `maskBit` in the masks of the inliers.
struct FitJob {
  Batch batch;
  Settings settings;
  Kind kind;
  uint8_t maskBit;
  bool keepsOtherBits;
  Fit* fits;
  // If not null, a homography is wanted only if it could explain kPlanarShare of this fit's
  // inliers.
  const Fit* epipolar;
  bool standsAlone;  // it is also wanted where that fit found nothing
};

// The layout of TwoViewGeometry.
struct Geometry {
  Verdict verdict;
  Kind model;
  int inliers;
  int hasPose;
  Mat3<double> fundamental;
  Mat3<double> essential;
  Mat3<double> homography;
  Mat3<double> rotation;
  Vec3<double> translation;
};

// The bits of the masks between the fits and the verdict.
constexpr uint8_t kPlanarBit = 1;
constexpr uint8_t kFundamentalBit = 2;
constexpr uint8_t kEssentialBit = 4;

// A pair is planar or panoramic if a homography explains this share of the epipolar inliers.
constexpr double kPlanarShare = 0.8;

// Chooses among the fits of every pair, and leaves 0 or 1 in the masks.
struct VerdictJob {
  Batch batch;
  Kind asked;
  double epipolarThreshold;
  const Fit* planar;
  const Fit* fundamental;  // these two may be null
  const Fit* essential;
  View<Geometry> geometries;
};

void runOnCpu(const FitJob& job);
void runOnCpu(const VerdictJob& job);
void runOnGpu(detail::Context& context, const FitJob& job);
void runOnGpu(detail::Context& context, const VerdictJob& job);

template <typename Job>
void run([[maybe_unused]] detail::Context& context, const Job& job) {
#ifdef ANNEX_WITH_CUDA
  if (context.isCuda()) return runOnGpu(context, job);
#endif
  runOnCpu(job);
}

}  // namespace annex::geometry
