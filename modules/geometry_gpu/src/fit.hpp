// Fits one kind of model to one pair: the search, the last refinement, the checks and the mask.
#pragma once

#include "search.hpp"

namespace annex::geometry {

template <typename Model>
class Fitter {
 public:
  ANNEX_HD Fitter(const FitJob& job, int index, Workspace& space)
      : job_(job), settings_(job.settings), index_(index), pair_(job.batch, index), space_(space) {}

  ANNEX_HD void run() {
    Fit fit{};
    if (find()) fit = {Model::inPixels(model_, frames_), countUsableInliers()};
    if (fit.inliers == 0) fit.matrix = {};
    if (Group::leads()) job_.fits[index_] = fit;
    if (fit.inliers == 0 && job_.keepsOtherBits) return;
    Group::forThreads(pair_.count(), [&](int i) {
      const uint8_t bit = fit.inliers > 0 && isInlier(matchAt(i)) ? job_.maskBit : 0;
      pair_.mask(i) = job_.keepsOtherBits ? pair_.mask(i) | bit : bit;
    });
  }

 private:
  ANNEX_HD Match<double> matchAt(int i) const { return frames_.map<double>(pair_.pixels(i)); }
  ANNEX_HD bool isInlier(const Match<double>& match) const {
    return Model::squaredError(model_, match, metric_) <= 1;
  }

  // Sets the model, if there is one.
  ANNEX_HD bool find() {
    int leastInliers = greater<int>(settings_.minInliers, Model::kSampleSize);
    if (job_.epipolar != nullptr) {
      const int rival = job_.epipolar[index_].inliers;
      if (rival == 0 && !job_.standsAlone) return false;
      leastInliers = greater(leastInliers, static_cast<int>(kPlanarShare * rival));
    }
    if (pair_.count() < leastInliers || (Model::kUsesCameras && !pair_.isCalibrated()))
      return false;
    frames_ = loadWorkingSet(pair_, Model::kUsesCameras, space_.set);
    metric_ = frames_.metric<double>(settings_.threshold, settings_.lineDistance);
    if (!(metric_.first + metric_.second < HUGE_VAL)) return false;  // all points are one

    const Candidate best = Search<Model>(pair_, frames_, settings_, space_).run(leastInliers);
    // The last refinement adds few inliers, so a model that is far short of them is not worth it.
    const double estimate = 1.0 * best.inliers * pair_.count() / scoredCount(pair_);
    if (best.score == 0 || estimate < 0.8 * (settings_.verifies ? leastInliers : 0)) return false;
    if (settings_.verifies && !beatsChance(best)) return false;
    // A few samples can miss the true model, and find one that many matches to one point support.
    if (settings_.hasSmallRounds && best.distinctInliers < 0.6F * best.inliers) return false;
    const auto weighted = [&](int i) {
      return WeightedMatch<double>{matchAt(i),
                                   pair_.count() <= kMostScored ? space_.set.weights[i] : 1};
    };
    // The loss follows the noise of the inliers, and takes in matches up to twice the threshold.
    constexpr int kMostPasses = 10;
    const float meanLoss = 1 - best.score / best.distinctInliers;
    const Loss loss{greater(Model::kTuning.lastScale * meanLoss, 1e-6F), 4};
    model_ = refine<Model>(Group(), pair_.count(), weighted, metric_, best.model.as<double>(), loss,
                           settings_.refines ? kMostPasses : 0, settings_.thorough ? 1e-5 : 1e-3);
    return true;
  }

  ANNEX_HD bool beatsChance(const Candidate& best) const {
    const int count = scoredCount(pair_);
    const float distinct = Group::sum(count, [&](int i) { return space_.set.weights[i]; });
    const float chance =
        chanceOfInlier<Model>(space_.set, count, best.model,
                              frames_.metric<float>(settings_.threshold, settings_.lineDistance));
    return logFalseAlarms<Model>(greater(distinct, best.distinctInliers), best.distinctInliers,
                                 chance) < 0;
  }

  // The number of inliers, or 0 if they are too few or lie on a line in either image.
  ANNEX_HD int countUsableInliers() const {
    double sums[11] = {};
    Group::forThreads(pair_.count(), [&](int i) {
      const Match<double> m = matchAt(i);
      if (!isInlier(m)) return;
      const double terms[11] = {1,    m.x1, m.y1,        m.x1 * m.x1, m.x1 * m.y1, m.y1 * m.y1,
                                m.x2, m.y2, m.x2 * m.x2, m.x2 * m.y2, m.y2 * m.y2};
      ANNEX_UNROLL
      for (int k = 0; k < 11; ++k) sums[k] += terms[k];
    });
    addUp(Group(), sums);
    const double count = sums[0];
    const auto hasArea = [&](int at, double squaredThreshold) {
      const double x = sums[at] / count;
      const double y = sums[at + 1] / count;
      const double xx = sums[at + 2] / count - x * x;
      const double xy = sums[at + 3] / count - x * y;
      const double yy = sums[at + 4] / count - y * y;
      const double across = (xx * yy - xy * xy) / (xx + yy);  // about the lesser variance
      return across > 1e-10 * (xx + yy) && (!settings_.verifies || across > squaredThreshold);
    };
    if (count < greater<int>(settings_.minInliers, Model::kSampleSize)) return 0;
    if (Model::kNeedsArea && !(hasArea(1, metric_.first) && hasArea(6, metric_.second))) return 0;
    return static_cast<int>(count);
  }

  const FitJob& job_;
  const Settings& settings_;
  int index_;
  Pair pair_;
  Workspace& space_;
  Frames frames_{};
  Metric<double> metric_{};
  Mat3<double> model_{};
};

}  // namespace annex::geometry
