// RANSAC with local optimisation for the pose of one image, by one Group.
//
// In each round every thread solves one sample of three points and scores it, and the whole group
// refines the round's best pose. The CPU takes the samples in turn, and so follows the same course.
#pragma once

#include "pose/p3p.hpp"
#include "sampler.hpp"
#include "working_set.hpp"

namespace annex::geometry {

// In shared memory on the GPU. The points are centred and scaled, and (u, v) is a ray's x / z and y
// / z.
struct alignas(32) PoseWorkspace {
  float x[kMostScored], y[kMostScored], z[kMostScored], u[kMostScored], v[kMostScored];
  Rigid<float> winner;
};

class PoseSearch {
 public:
  ANNEX_HD PoseSearch(const PoseJob& job, int image, PoseWorkspace& space)
      : job_(job),
        image_(image),
        first_(job.starts(image, 0)),
        count_(job.lengthOf(image)),
        scored_(lesser(count_, kMostScored)),
        camera_(job.cameraOf(image)),
        space_(space) {}

  ANNEX_HD void run() {
    Rigid<double> pose{};
    int inliers = 0;
    if (count_ >= greater(job_.minInliers, 4) && camera_.isKnown()) {
      load();
      pose = search().as<double>();
      pose.rotation = detail::Quaternion<double>::ofMatrix(pose.rotation).matrix();
      inliers = static_cast<int>(
          refine(pose, count_, [&](int i) { return sighting(i); }, 1, 8, 1e-6).inliers);
    }
    const bool isFound = inliers >= greater(job_.minInliers, 4) && beatsChance(inliers);
    Group::forThreads(count_, [&](int i) {
      job_.mask(first_ + i, 0) = isFound && squaredError(pose, sighting(i)) <= 1 ? 1 : 0;
    });
    const PoseRow row{detail::Quaternion<double>::ofMatrix(pose.rotation).vector(),
                      pose.shift * scale_ - pose.rotation * origin_};
    if (Group::leads())
      job_.poses(image_, 0) = isFound ? row : PoseRow{{NAN, NAN, NAN}, {NAN, NAN, NAN}};
  }

 private:
  template <typename T>
  struct Sighting {
    Vec3<T> point;
    T u, v;
  };

  struct Support {
    float score;
    float inliers;
  };

  ANNEX_HD Sighting<double> sighting(int i) const {
    const int row = first_ + i;
    const Vec3<double> point{job_.points(row, 0), job_.points(row, 1), job_.points(row, 2)};
    return {(point - origin_) * (1 / scale_), (job_.pixels(row, 0) - camera_.at[2]) / camera_.at[0],
            (job_.pixels(row, 1) - camera_.at[5]) / camera_.at[4]};
  }
  ANNEX_HD Sighting<float> stored(int i) const {
    return {{space_.x[i], space_.y[i], space_.z[i]}, space_.u[i], space_.v[i]};
  }

  // In squared thresholds. It is NaN or above 1 for an outlier.
  template <typename T>
  ANNEX_HD T squaredError(const Rigid<T>& pose, const Sighting<T>& seen) const {
    const Vec3<T> place = pose * seen.point;
    const T du = (place.x - seen.u * place.z) * perThresholdU_;
    const T dv = (place.y - seen.v * place.z) * perThresholdV_;
    const T depth = greater<T>(place.z, 0);
    return quotient<T>(du * du + dv * dv, depth * depth);
  }

  // Floats need an origin among the points. Each pass leaves out those far beyond the last one's
  // spread.
  ANNEX_HD void findOrigin() {
    double reach = HUGE_VAL;
    for (int pass = 0; pass < 8; ++pass) {
      double sums[6] = {};
      Group::forThreads(lesser(count_, kThreads), [&](int i) {
        const Vec3<double> p =
            sighting(static_cast<int>(int64_t{i} * count_ / lesser(count_, kThreads))).point;
        sums[5] += 1;
        if (!(dot(p, p) < reach)) return;
        const double terms[5] = {p.x, p.y, p.z, dot(p, p), 1};
        ANNEX_UNROLL
        for (int k = 0; k < 5; ++k) sums[k] += terms[k];
      });
      addUp(Group(), sums);
      const Vec3<double> mean = Vec3<double>{sums[0], sums[1], sums[2]} * (1 / sums[4]);
      const double variance = greater(sums[3] / sums[4] - dot(mean, mean), 1e-14 * dot(mean, mean));
      if (!(variance > 0) || 2 * sums[4] < sums[5]) return;
      origin_ = origin_ + mean * scale_;
      scale_ *= std::sqrt(variance);
      if (pass > 0 && variance > 0.1) return;
      reach = 3;
    }
  }

  ANNEX_HD void load() {
    perThresholdU_ = static_cast<float>(camera_.at[0] / job_.threshold);
    perThresholdV_ = static_cast<float>(camera_.at[4] / job_.threshold);
    findOrigin();
    Group::forEach(detail::roundUp(scored_, kScoredTogether), [&](int i) {
      // A prime stride spreads each stretch of the set over the whole list.
      const int place = static_cast<int>(int64_t{i} * 7919 % scored_);
      const Sighting<double> seen =
          i < scored_ ? sighting(selectedMatch(place, count_)) : Sighting<double>{{}, NAN, NAN};
      space_.x[i] = static_cast<float>(seen.point.x);
      space_.y[i] = static_cast<float>(seen.point.y);
      space_.z[i] = static_cast<float>(seen.point.z);
      space_.u[i] = static_cast<float>(seen.u);
      space_.v[i] = static_cast<float>(seen.v);
    });
  }

  // By one thread, over a stretch of the set.
  ANNEX_HD float scoreOf(const Rigid<float>& pose, int first, int end) const {
    float sums[kScoredTogether] = {};
    for (int i = first; i < end; i += kScoredTogether) {
      ANNEX_VECTORISE
      for (int k = 0; k < kScoredTogether; ++k) {
        const float error = squaredError(pose, stored(i + k));
        sums[k] += error < 1 ? 1 - error : 0.0F;
      }
    }
    float score = 0;
    for (const float sum : sums) score += sum;
    return score;
  }

  // By one thread. A short stretch chooses among the sample's poses, and only that one meets the
  // rest.
  ANNEX_HD float trySample(int number, Rigid<float>& best) const {
    constexpr int kShortStretch = 128;
    int picks[3] = {};
    Sampler<3>(job_.seed, 0, number, 0).pick(scored_, picks);
    Vec3<double> points[3];
    Vec3<double> rays[3];
    ANNEX_UNROLL
    for (int i = 0; i < 3; ++i) {
      const Sighting<float> seen = stored(picks[i]);
      points[i] = seen.point.as<double>();
      rays[i] = unit(Vec3<double>{seen.u, seen.v, 1});
    }
    Rigid<float> poses[4] = {};
    int found = 0;
    solveP3p(points, rays,
             [&](const Rigid<double>& pose) { poses[found++ % 4] = pose.as<float>(); });
    float score = 0;
    for (int i = 0; i < lesser(found, 4); ++i) {
      const float own = scoreOf(poses[i], 0, lesser(scored_, kShortStretch));
      if (own > score) best = poses[i];
      score = greater(score, own);
    }
    return score > 0 ? score + scoreOf(best, kShortStretch, scored_) : 0;
  }

  // Gauss-Newton steps on the points within `cutoff` squared thresholds. Returns the support within
  // one.
  template <typename T, typename SightingAt>
  ANNEX_HD Support refine(Rigid<T>& pose, int count, SightingAt sightingAt, float cutoff,
                          int passes, double tolerance) const {
    Rigid<T> trial = pose;
    Support support{0, 0};
    T bestGain = 0;
    ANNEX_NO_UNROLL
    for (int pass = 0; pass < passes; ++pass) {
      NormalEquations<T, 6> equations;
      T counts[2] = {};
      Group::forThreads(count, [&](int i) {
        const Sighting<T> seen = sightingAt(i);
        const T error = squaredError(trial, seen);
        if (!(error <= cutoff)) return;
        counts[0] += greater<T>(1 - error, 0);
        counts[1] += error <= 1 ? 1 : 0;
        // Geman and McClure's loss, so wide that inliers of ordinary noise weigh as in least
        // squares.
        const T share = detail::gemanMcClureShare<T>(error, 1 / cutoff);
        equations.gain() += share - T(0.5);
        const Vec3<T> turned = trial.rotation * seen.point;
        const Vec3<T> place = turned + trial.shift;
        const T inverse = 1 / place.z;
        const auto add = [&](const Vec3<T>& byPlace, T residual, T weight) {
          const Vec3<T> byTurn = cross(turned, byPlace);
          equations.add({byTurn.x, byTurn.y, byTurn.z, byPlace.x, byPlace.y, byPlace.z}, residual,
                        weight * weight);
        };
        add({inverse, 0, -place.x * inverse * inverse}, place.x * inverse - seen.u,
            share * perThresholdU_);
        add({0, inverse, -place.y * inverse * inverse}, place.y * inverse - seen.v,
            share * perThresholdV_);
      });
      addUp(Group(), equations.sums);
      addUp(Group(), counts);
      const T gain = equations.gain();
      if (!(gain > bestGain)) break;
      pose = trial;
      support = {static_cast<float>(counts[0]), static_cast<float>(counts[1])};
      if (gain - bestGain < tolerance * gain) break;
      bestGain = gain;
      T step[6];
      equations.solve(step);
      trial = {
          detail::Quaternion<T>::ofVector({step[0], step[1], step[2]}).matrix() * pose.rotation,
          pose.shift + Vec3<T>{step[3], step[4], step[5]}};
    }
    return support;
  }

  // The first steps take in points beyond the threshold, since a minimal sample misses true
  // inliers.
  ANNEX_HD Support optimise(Rigid<float>& pose) const {
    const Rigid<float> start = pose;
    Support best{0, 0};
    Rigid<float> trial = start;
    ANNEX_NO_UNROLL
    for (int stage = 0; stage < 3; ++stage) {
      const Support support = refine(
          trial, scored_, [&](int i) { return stored(i); }, stage == 1 ? 9.0F : 1.0F,
          stage == 0 ? 1 : 4, 1e-3);
      if (support.score <= best.score) continue;
      best = support;
      pose = trial;
    }
    return best;
  }

  // The best pose of one round, for all threads. Of equal scores the earliest sample's wins.
  ANNEX_HD float runRound(int firstSample, int samples, Rigid<float>& winner) const {
    uint64_t mine = 0;
    Group::forThreads(samples, [&](int i) {
      Rigid<float> pose{};
      const uint64_t rank =
          uint64_t{detail::bitsOf(trySample(firstSample + i, pose))} << 32 | (kThreads - i);
      if (rank > mine) winner = pose;
      mine = greater(mine, rank);
    });
    const uint64_t highest =
        Group::reduce(mine, [](uint64_t a, uint64_t b) { return greater(a, b); });
    if (mine == highest) space_.winner = winner;
    Group::sync();
    winner = space_.winner;
    Group::sync();
    return detail::floatOfBits(static_cast<uint32_t>(highest >> 32));
  }

  ANNEX_HD Rigid<float> search() {
    // A plane has two poses that fit about equally, and a guess says which is meant.
    constexpr float kGuessBonus = 1.03F;
    constexpr float kPromisingShare = 0.8F;
    Rigid<float> best{Mat3<float>::identity(), {NAN, NAN, NAN}};
    Support support{0, 0};
    float bestSampleScore = 0;
    bool isGuess = job_.hasGuess;
    while (samples_ < job_.maxSamples) {
      Rigid<float> pose{};
      bool isPromising = isGuess;
      if (isGuess) {
        const Mat3<double> rotation =
            detail::Quaternion<double>::ofVector(job_.guess.turn).matrix();
        pose = Rigid<double>{rotation, (job_.guess.shift + rotation * origin_) * (1 / scale_)}
                   .as<float>();
      } else {
        const int samples = lesser(kThreads, job_.maxSamples - samples_);
        const float score = runRound(samples_, samples, pose);
        samples_ += samples;
        isPromising = score > kPromisingShare * bestSampleScore;
        bestSampleScore = greater(bestSampleScore, score);
      }
      Support own = isPromising ? optimise(pose) : Support{0, 0};
      own.score *= isGuess ? kGuessBonus : 1;
      isGuess = false;
      if (own.score > support.score) {
        support = own;
        best = pose;
      }
      // Noise spoils many a sample of three inliers, so there are twice as many as confidence asks.
      if (static_cast<float>(samples_) >=
          2 * samplesNeeded(support.inliers, scored_, 3, job_.confidence))
        break;
    }
    return best;
  }

  // Whether random pixels, as widely spread, would seldom give any of the samples so many inliers.
  ANNEX_HD bool beatsChance(int inliers) const {
    if (2 * inliers > count_) return true;
    // The share of a selection of pairs of pixels that lie within the threshold, but no less than
    // in an even spread.
    float sums[4] = {};
    Group::forThreads(scored_, [&](int i) {
      const int other = (i + 1) % scored_;
      const float du = (space_.u[i] - space_.u[other]) * perThresholdU_;
      const float dv = (space_.v[i] - space_.v[other]) * perThresholdV_;
      if (!(du * du + dv * dv < INFINITY)) return;
      sums[0] += 1;
      sums[1] += du * du + dv * dv <= 1 ? 1 : 0;
      sums[2] += fabsf(du);
      sums[3] += fabsf(dv);
    });
    addUp(Group(), sums);
    const float area = 9 * sums[2] * sums[3] / (sums[0] * sums[0]);
    const float expected =
        static_cast<float>(count_ - 3) * greater(3.14F / area, (sums[1] - 1) / sums[0]);
    // Chernoff's bound on the Poisson tail.
    const auto extra = static_cast<float>(inliers - 3);
    return extra > expected && logf(2.0F * static_cast<float>(greater(samples_, 1))) + extra -
                                       expected - extra * logf(extra / expected) <
                                   -1;
  }

  const PoseJob& job_;
  int image_;
  int first_;
  int count_;
  int scored_;
  Camera camera_;
  PoseWorkspace& space_;
  Vec3<double> origin_{};
  double scale_ = 1;
  float perThresholdU_ = 0;
  float perThresholdV_ = 0;
  int samples_ = 0;
};

}  // namespace annex::geometry
