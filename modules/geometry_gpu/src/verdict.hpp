// Chooses among the models that were fitted to one pair, and finds the relative pose.
#pragma once

#include "math.hpp"
#include "models/essential.hpp"
#include "models/fundamental.hpp"

namespace annex::geometry {

class ModelSelector {
 public:
  ANNEX_HD ModelSelector(const VerdictJob& job, int index)
      : job_(job),
        index_(index),
        pair_(job.batch, index),
        planar_(job.planar[index]),
        fundamental_(job.fundamental != nullptr ? job.fundamental[index] : Fit{}),
        essential_(job.essential != nullptr ? job.essential[index] : Fit{}) {}

  ANNEX_HD void run() const {
    // Wrong intrinsics cost E some of the inliers that F finds. The share is COLMAP's.
    constexpr double kCalibratedShare = 0.95;
    const bool calibrated =
        essential_.inliers > 0 && essential_.inliers >= kCalibratedShare * fundamental_.inliers;
    const Fit& epipolar = calibrated ? essential_ : fundamental_;
    uint8_t bit = calibrated ? kEssentialBit : kFundamentalBit;
    Geometry result{};
    if (epipolar.inliers > 0) {
      result.verdict = calibrated ? Verdict::Calibrated : Verdict::Uncalibrated;
      result.model = calibrated ? Kind::Essential : Kind::Fundamental;
      result.inliers = epipolar.inliers;
      result.fundamental = fundamental_.matrix;
    }
    if (calibrated) describeCalibrated(result);
    if (planar_.inliers > 0 && countWith(kPlanarBit | bit) >= kPlanarShare * epipolar.inliers) {
      result.verdict = Verdict::PlanarOrPanoramic;
      result.homography = planar_.matrix;
      if (pair_.isCalibrated()) describePanorama(result);
      const bool mayReplace = job_.asked == Kind::Any || epipolar.inliers == 0;
      if (mayReplace && planar_.inliers >= epipolar.inliers) {
        result.model = job_.asked == Kind::Any ? Kind::Homography : job_.asked;
        result.inliers = planar_.inliers;
        bit = kPlanarBit;
      }
    }
    Group::forThreads(pair_.count(),
                      [&](int i) { pair_.mask(i) = (pair_.mask(i) & bit) != 0 ? 1 : 0; });
    if (Group::leads()) job_.geometries(index_, 0) = result;
  }

 private:
  // Each thread sees only the masks that it later writes, so no barrier is needed between.
  template <typename Body>
  ANNEX_HD void forInliers(uint8_t bit, Body body) const {
    const Frames frames = pair_.cameraFrames();
    Group::forThreads(pair_.count(), [&](int i) {
      if ((pair_.mask(i) & bit) != 0) body(frames.map<double>(pair_.pixels(i)));
    });
  }

  ANNEX_HD int countWith(int bits) const {
    int count = 0;
    Group::forThreads(pair_.count(),
                      [&](int i) { count += (pair_.mask(i) & bits) == bits ? 1 : 0; });
    return Group::total(count);
  }

  ANNEX_HD void describeCalibrated(Geometry& result) const {
    const Frames frames = pair_.cameraFrames();
    const Poses<double> poses(Essential::scaled(essential_.matrix));
    const Metric<double> metric = frames.metric<double>(job_.epipolarThreshold);
    // Distant points tell the rotation. If the camera hardly moved, all are distant, and only the
    // signs of their small parallaxes can tell the direction.
    int votes[8] = {};
    forInliers(kEssentialBit, [&](const Match<double>& match) {
      const unsigned bits = poses.votesOf(match, metric) | poses.votesOf(match, {}) << 4;
      ANNEX_UNROLL
      for (int i = 0; i < 8; ++i) votes[i] += static_cast<int>(bits >> i & 1);
    });
    addUp(Group(), votes);
    int best = 0;
    int64_t most = -1;
    ANNEX_UNROLL
    for (int pose = 0; pose < 4; ++pose) {
      const int64_t rank = int64_t{votes[pose]} << 32 | votes[4 + pose];
      best = rank > most ? pose : best;
      most = greater(most, rank);
    }
    result.hasPose = 1;
    result.rotation = poses.rotation(best);
    result.translation = poses.translation(best);
    result.essential = unit(Mat3<double>::skew(result.translation) * result.rotation);
    result.fundamental = Fundamental::inPixels(result.essential, frames);
  }

  // If a rotation alone explains the homography's inliers, it is the pose, with no translation.
  ANNEX_HD void describePanorama(Geometry& result) const {
    constexpr double kExplainedShare = 0.9;
    Mat3<double> rotation{};
    forInliers(kPlanarBit, [&](const Match<double>& match) {
      rotation = rotation + Mat3<double>::outer(unit(match.second()), unit(match.first()));
    });
    addUp(Group(), rotation.at);
    // The best rotation between the rays is the orthogonal polar factor of that sum, which this
    // scaled Newton iteration reaches from any condition within ten steps.
    for (int step = 0; step < 10; ++step) rotation = unit(rotation) + unit(rotation.cofactors());
    rotation = unit(rotation) * std::sqrt(3.0);

    const Metric<double> metric = pair_.cameraFrames().metric<double>(2 * job_.epipolarThreshold);
    int explained = 0;
    forInliers(kPlanarBit, [&](const Match<double>& match) {
      const Vec3<double> ray = rotation * match.first();
      const Vec3<double> miss = ray * (1 / ray.z) - match.second();
      explained += dot(miss, miss) <= metric.second ? 1 : 0;
    });
    if (Group::total(explained) < kExplainedShare * planar_.inliers) return;
    result.hasPose = 1;
    result.rotation = rotation;
    result.translation = {0, 0, 0};
  }

  const VerdictJob& job_;
  int index_;
  Pair pair_;
  Fit planar_;
  Fit fundamental_;
  Fit essential_;
};

}  // namespace annex::geometry
