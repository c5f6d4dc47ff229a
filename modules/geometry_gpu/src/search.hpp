// RANSAC with local optimisation for one pair, by one Group.
//
// The search goes in rounds of four sample batches. A batch is 32 samples, which on the GPU are one
// warp's, a lane each. The best model of a batch is optimised by the whole warp if it is promising.
// The CPU runs the batches in turn, and so follows the same course.
#pragma once

#include <climits>

#include "models/poses.hpp"
#include "refinement.hpp"
#include "sampler.hpp"
#include "significance.hpp"

namespace annex::geometry {

constexpr int kSampleBatchSize = 32;
constexpr int kSampleBatches = kThreads / kSampleBatchSize;

struct Candidate {
  Mat3<float> model;
  // The sum over the inliers of weight * (1 - squared error), which ranks as MSAC's cost does. Once
  // a model is optimised, Tuning::sharpness applies too.
  float score;
  float inliers;
  float distinctInliers;
};

// In shared memory on the GPU.
struct Workspace {
  WorkingSet set;
  Candidate batchWinners[kSampleBatches];
  float sampleScores[kSampleBatches];
  int inliersEnd;  // of the two lists in set.scratch
  int outliersEnd;
};

template <typename Model>
class Search {
  static constexpr int kSize = Model::kSampleSize;
  // Phases have random numbers of their own.
  enum Phase { kPlain, kAroundBest };

 public:
  ANNEX_HD Search(const Pair& pair, const Frames& frames, const Settings& settings,
                  Workspace& space)
      : pair_(pair),
        frames_(frames),
        settings_(settings),
        space_(space),
        set_(space.set),
        count_(scoredCount(pair)),
        metric_(frames.metric<float>(settings.threshold, settings.lineDistance)),
        pool_(kSize, pair.count()) {}

  // `leastInliers` is the count, among all matches, below which a model is of no use. It bounds the
  // samples for a pair that has no geometry. The result's score is 0 if no sample gave a model.
  ANNEX_HD Candidate run(int leastInliers) {
    const float least = static_cast<float>(leastInliers) * static_cast<float>(count_) /
                        static_cast<float>(pair_.count());
    Phase phase = kPlain;
    int done = 0;      // samples of this phase
    int lastGain = 0;  // the value of `done` after the last round that gained
    // One loop serves both phases, so that the GPU has the solver's code only once.
    for (;;) {
      if (phase == kAroundBest) {
        listInliersFirst();
        if (space_.inliersEnd < kSize ||
            (settings_.hasSmallRounds && space_.outliersEnd == space_.inliersEnd))
          return best_;
      }
      const float before = best_.score;
      runRound(phase, done);
      done += lesser(roundSize(), INT_MAX - done);
      if (best_.score > before * kLeastGain && best_.inliers >= least) lastGain = done;
      if (phase == kAroundBest) {
        if (done - lastGain >= quietSamples() || done >= kMostRoundsAroundBest * roundSize())
          return best_;
      } else if (hasSampledEnough(done, done - lastGain, least)) {
        if (!Model::kIsEpipolar || best_.inliers < greater(least, 2.0F * kSize)) return best_;
        phase = kAroundBest;
        done = lastGain = 0;
      }
    }
  }

 private:
  // A round gains if it raises the best score by this factor.
  static constexpr float kLeastGain = 1.002F;
  static constexpr int kMostRoundsAroundBest = 8;
  // The squared error beyond which a match is not just a noisy inlier.
  static constexpr float kClearlyOff = 9;
  // A sample's own two outliers always fit. This much support among them means that others do too.
  static constexpr float kLeastParallax = 3.5F;

  // A sample's model is optimised if it has this share of the best score of any earlier sample.
  // Such scores are noisy, so the best sample often does not lead to the best model.
  ANNEX_HD float promisingShare() const { return settings_.thorough ? 0.75F : 1; }
  // Sampling around the best model ends after this many samples without gain.
  ANNEX_HD int quietSamples() const { return (settings_.thorough ? 2 : 1) * roundSize(); }
  ANNEX_HD static bool seeksParallax(Phase phase, int batch) {
    return Model::kIsEpipolar && phase == kAroundBest && batch > 0;
  }

  ANNEX_HD int batchSize() const {
#ifndef __CUDA_ARCH__
    if (settings_.hasSmallRounds) return 1;
#endif
    return kSampleBatchSize;
  }
  ANNEX_HD int roundSize() const { return kSampleBatches * batchSize(); }
  ANNEX_HD int samplesPerIteration() const { return settings_.redraws ? kSamplesPerIteration : 1; }
  ANNEX_HD int mostSamples() const {
    return samplesPerIteration() * lesser(settings_.maxSamples, INT_MAX / kSamplesPerIteration);
  }

  ANNEX_HD bool hasSampledEnough(int done, int sinceGain, float least) const {
    if (done >= mostSamples()) return true;
    // Sorted matches give their model early, so one growth of the pool without gain is enough, or
    // two if there is a model to improve. A long list gets more, since its order may say little.
    constexpr int kSamplesPerMatch = 6;
    const int patience =
        greater(pool_.period() * (best_.inliers < least ? 1 : 2), kSamplesPerMatch * count_);
    if (settings_.sorted && sinceGain >= patience) return true;
    const float needed =
        samplesNeeded(greater(best_.distinctInliers, least), count_, kSize, settings_.confidence);
    return (best_.score > 0 || least > kSize) &&
           static_cast<float>(done) >= static_cast<float>(samplesPerIteration()) * needed;
  }

  ANNEX_HD void runRound(Phase phase, int firstSample) {
    const Team team;
    const auto scoreToBeatIn = [&](int batch) {
      return seeksParallax(phase, batch) ? kLeastParallax : bestSampleScore_ * promisingShare();
    };
    // On the CPU the earlier batches are known, and a higher score to beat ends the scoring of a
    // model sooner.
    float earlierBest = 0;
    for (int batch = Group::team(); batch < kSampleBatches; batch += Group::teams()) {
      const bool isSkipped = phase == kAroundBest && batch == 0 && !settings_.thorough;
      const Candidate winner = isSkipped
                                   ? Candidate{}
                                   : runSampleBatch(phase, firstSample + batch * batchSize(),
                                                    greater(scoreToBeatIn(batch), earlierBest));
      if (phase == kPlain) earlierBest = greater(earlierBest, winner.score * promisingShare());
      if (team.rank() > 0) continue;
      space_.batchWinners[batch] = winner;
      space_.sampleScores[batch] = winner.score;
    }
    Group::sync();
    for (int batch = Group::team(); batch < kSampleBatches; batch += Group::teams()) {
      float toBeat = scoreToBeatIn(batch);
      for (int earlier = 0; earlier < batch && phase == kPlain; ++earlier)
        toBeat = greater(toBeat, space_.sampleScores[earlier] * promisingShare());
      Candidate result{};
      if (space_.sampleScores[batch] > toBeat) result = optimise(space_.batchWinners[batch].model);
      team.sync();
      if (team.rank() == 0) space_.batchWinners[batch] = result;
    }
    Group::sync();
    for (int batch = 0; batch < kSampleBatches; ++batch) {
      if (phase == kPlain) bestSampleScore_ = greater(bestSampleScore_, space_.sampleScores[batch]);
      if (space_.batchWinners[batch].score > best_.score) best_ = space_.batchWinners[batch];
    }
    Group::sync();
  }

  // The batch's best model, if its score is above `scoreToBeat`.
  ANNEX_HD Candidate runSampleBatch(Phase phase, int firstSample, float scoreToBeat) const {
    const Team team;
    const bool amongOutliers = seeksParallax(phase, firstSample / batchSize() % kSampleBatches);
    Candidate best{{}, scoreToBeat, 0, 0};
    for (int i = team.rank(); i < batchSize(); i += team.size()) {
      if (phase == kPlain && i >= mostSamples() - firstSample) break;
      Match<float> sample[kSize];
      drawSample(phase, firstSample + i, 0, sample);
      // The first draw stands outside this loop, so that a search without redraws pays nothing.
      if (settings_.redraws && phase == kPlain) {
        ANNEX_NO_UNROLL
        for (int draw = 1; draw < Model::kMostDraws && !Model::isUsable(sample); ++draw)
          drawSample(kPlain, firstSample + i, draw, sample);
      }
      // Solving first and scoring afterwards keeps the lanes of a warp together.
      Mat3<float> models[Model::kMostRoots];
      int found = 0;
      Model::solve(sample, metric_, !settings_.verifies, [&](const Mat3<float>& model) {
        if (found < Model::kMostRoots) models[found++] = model;
      });
      // NOLINTBEGIN(clang-analyzer-security.ArrayBound): it loses track of `found`.
      for (int root = 0; root < found; ++root) {
        const Mat3<float>& model = models[root];
        const float score =
            amongOutliers ? supportAmongOutliers(model) : scoreOf(model, best.score);
        if (score > best.score) best = {model, score, 0, 0};
      }
      // NOLINTEND(clang-analyzer-security.ArrayBound)
    }
    return bestOfTeam(best);
  }

  // Of equal scores the earliest sample's wins.
  ANNEX_HD static Candidate bestOfTeam(Candidate mine) {
#ifdef __CUDA_ARCH__
    const float highest = detail::teamMax(Team(), mine.score);
    const int lane = __ffs(static_cast<int>(__ballot_sync(~0U, mine.score == highest))) - 1;
    for (float& element : mine.model.at) element = __shfl_sync(~0U, element, lane);
    mine.score = highest;
#endif
    return mine;
  }

  ANNEX_HD void drawSample(Phase phase, int number, int draw, Match<float> (&sample)[kSize]) const {
    const Sampler<kSize> sampler(settings_.seed, phase, number, draw);
    int picks[kSize] = {};
    bool fromSet = true;
    if (phase == kPlain) {
      const int all = pair_.count();
      sampler.pick(settings_.sorted ? pool_.sizeFor(number) : all, picks);
      fromSet = all == count_;
    } else if constexpr (Model::kIsEpipolar) {
      pickAroundBest(sampler, number, picks);
    }
    ANNEX_UNROLL
    for (int i = 0; i < kSize; ++i)
      sample[i] = fromSet ? set_.match(picks[i]) : frames_.map<float>(pair_.pixels(picks[i]));
  }

  // A model can fit a dominant plane, with a few outliers, and be wrong everywhere else. Then the
  // right one is found from matches on the plane, which are inliers, and some of the present
  // outliers (the idea of DEGENSAC, by Chum, Werner and Matas, 2005).
  ANNEX_HD void pickAroundBest(const Sampler<kSize>& sampler, int number,
                               int (&picks)[kSize]) const {
    const int inliers = space_.inliersEnd;
    const int outliers = space_.outliersEnd - inliers;
    // The first batch of a round takes no outlier. A plane fixes E with one more match, but F needs
    // two.
    const int batch = number / batchSize() % kSampleBatches;
    const int wanted = lesser(batch == 0 ? 0 : batch == 1 && Model::kUsesCameras ? 1 : 2, outliers);
    int others[kSize] = {};
    sampler.pick(inliers, picks);
    sampler.template pick<0, 2>(greater(outliers, 2), others);
    ANNEX_UNROLL
    for (int i = 0; i < kSize; ++i) {
      const int place = i < wanted ? lesser(inliers + others[i], space_.outliersEnd - 1) : picks[i];
      picks[i] = static_cast<int>(set_.scratch[place]);
    }
  }

  // Lists the best model's inliers in the set's scratch array, and behind them its clear outliers.
  ANNEX_HD void listInliersFirst() const {
    const Team team;
    if (Group::team() == 0) {
      int listed = 0;
      for (int pass = 0; pass < 2; ++pass) {
        for (int first = 0; first < count_; first += team.size()) {
          const int i = first + team.rank();
          const float error =
              i < count_ ? Model::squaredError(best_.model, set_.match(i), metric_) : NAN;
          const bool wanted = pass == 0 ? error <= 1 : error > kClearlyOff;
          const int place = detail::appendPlace(team, wanted, listed);
          if (wanted) space_.set.scratch[place] = i;
        }
        if (team.rank() == 0) (pass == 0 ? space_.inliersEnd : space_.outliersEnd) = listed;
      }
    }
    Group::sync();
  }

  // By one thread. Gives 0 as soon as the score can no longer pass `scoreToBeat`.
  ANNEX_HD float scoreOf(const Mat3<float>& model, float scoreToBeat) const {
    constexpr int kStretch = 64;
    const Metric<float> metric = metric_;
    const Mat3<float> matrix = model;  // copies, which the compiler can keep in registers
    float score = 0;
    for (int first = 0; first < count_; first += kStretch) {
      if (score + static_cast<float>(count_ - first) <= scoreToBeat) return 0;
      // Separate sums let the CPU use vectors, and give the GPU independent instructions.
      float sums[kScoredTogether] = {};
      for (int i = first; i < lesser(first + kStretch, count_); i += kScoredTogether) {
        ANNEX_VECTORISE
        for (int k = 0; k < kScoredTogether; ++k) {
          const float error = Model::squaredError(matrix, set_.match(i + k), metric);
          sums[k] += set_.weights[i + k] * (error < 1 ? 1 - error : 0.0F);
        }
      }
      for (const float sum : sums) score += sum;
    }
    return score;
  }

  // By one thread. The many matches on a plane would drown the few off it that tell two models
  // apart, so this counts only the best model's outliers. It is lenient, as the sample's plane is
  // noisy.
  ANNEX_HD float supportAmongOutliers(const Mat3<float>& model) const {
    float support = 0;
    for (int place = space_.inliersEnd; place < space_.outliersEnd; ++place) {
      const uint32_t i = set_.scratch[place];
      support +=
          set_.weights[i] *
          greater(0.0F, 1 - (1 / kClearlyOff) * Model::squaredError(model, set_.match(i), metric_));
    }
    return support;
  }

  // By one team. The first steps take in matches beyond the threshold, since a model from a minimal
  // sample misses many true inliers.
  ANNEX_HD Candidate optimise(const Mat3<float>& start) const {
    // Some hundred matches fix a model well enough to rank it.
    constexpr int kMostOptimised = 384;
    const int stride = divUp(count_, kMostOptimised);
    const auto matchAt = [&](int i) {
      return WeightedMatch<float>{set_.match(i * stride), set_.weights[i * stride]};
    };
    constexpr Loss kWide = Model::kTuning.wide;
    constexpr Loss kNarrow = Model::kTuning.narrow;
    constexpr int kPasses = 3;
    constexpr float kTolerance = 2e-3F;
    Mat3<float> model = start;
    Candidate best{start, 0, 0, 0};
    ANNEX_NO_UNROLL
    for (int stage = 0; stage < 3; ++stage) {
      if (stage > 0) {
        model = refine<Model>(Team(), divUp(count_, stride), matchAt, metric_, model,
                              stage == 1 ? kWide : kNarrow, kPasses, kTolerance);
      }
      const Candidate candidate = evaluate(model);
      if (candidate.score > best.score) best = candidate;
      model = best.model;
    }
    return best;
  }

  // By one team. For an essential matrix only the inliers in front of both cameras count, which
  // tells the true solution for a plane from its twin.
  ANNEX_HD Candidate evaluate(const Mat3<float>& model) const {
    constexpr int kPoses = Model::kUsesCameras ? 4 : 1;
    const Team team;
    [[maybe_unused]] const Poses<float> poses(model);
    float sums[3 * kPoses] = {};
    for (int i = team.rank(); i < count_; i += team.size()) {
      const float error = Model::squaredError(model, set_.match(i), metric_);
      if (!(error <= 1)) continue;
      const unsigned votes = Model::kUsesCameras ? poses.votesOf(set_.match(i), metric_) : 1;
      ANNEX_UNROLL
      for (int pose = 0; pose < kPoses; ++pose) {
        if ((votes >> pose & 1) == 0) continue;
        sums[3 * pose] += set_.weights[i] * (1 - error) / (1 + Model::kTuning.sharpness * error);
        sums[3 * pose + 1] += 1;
        sums[3 * pose + 2] += set_.weights[i];
      }
    }
    addUp(team, sums);
    Candidate best{model, 0, 0, 0};
    ANNEX_UNROLL
    for (int i = 0; i < 3 * kPoses; i += 3) {
      if (sums[i] > best.score) best = {model, sums[i], sums[i + 1], sums[i + 2]};
    }
    return best;
  }

  const Pair& pair_;
  const Frames& frames_;
  const Settings& settings_;
  Workspace& space_;
  const WorkingSet& set_;
  int count_;
  Metric<float> metric_;
  GrowingPool pool_;
  Candidate best_{};
  float bestSampleScore_ = 0;
};

}  // namespace annex::geometry
