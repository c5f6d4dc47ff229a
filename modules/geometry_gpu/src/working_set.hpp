// The matches on which models are scored while sampling: all of a pair's, or an even selection.
#pragma once

#include <cstring>

#include <annex/detail/philox.hpp>

#include "math.hpp"
#include "pair.hpp"

namespace annex::geometry {

// More would not rank the models better. The last refinement and the masks use all matches.
constexpr int kMostScored = 1024;

// Scoring takes this many matches at a time. The set is padded to that with weights of 0.
constexpr int kScoredTogether = 8;

// In shared memory on the GPU. Each coordinate has an array of its own, so that scoring loads
// vectors.
struct alignas(32) WorkingSet {
  ANNEX_HD Match<float> match(int i) const { return {x1[i], y1[i], x2[i], y2[i]}; }
  ANNEX_HD void setMatch(int i, const Match<float>& m) {
    x1[i] = m.x1;
    y1[i] = m.y1;
    x2[i] = m.x2;
    y2[i] = m.y2;
  }

  float x1[kMostScored], y1[kMostScored], x2[kMostScored], y2[kMostScored];
  // One over the number of matches that share a point with this one. Without that, many keypoints
  // matched to one would give a large support to a model that maps everything there.
  float weights[kMostScored];
  // A hash table while the weights are found, and then lists of matches.
  uint32_t scratch[2 * kMostScored];
};

ANNEX_HD int scoredCount(const Pair& pair) { return lesser(pair.count(), kMostScored); }

// Which of a pair's matches has place `place` in the set. A long list is cut into equal stretches,
// and each gives one match at random, since a fixed stride could miss inliers that come at one too.
ANNEX_HD int selectedMatch(int place, int matches) {
  if (matches <= kMostScored) return place;
  const auto startOf = [&](int i) { return static_cast<int>(int64_t{i} * matches / kMostScored); };
  const detail::Draw draw = detail::philox({{static_cast<uint32_t>(place), 0, 0, 0}}, 0, 1);
  return startOf(place) + draw.below(0, startOf(place + 1) - startOf(place));
}

// The weighted median of valueOf(i) over an even selection of the matches. NaN is left out. Every
// team computes it for itself, so there is no barrier.
template <typename ValueOf>
ANNEX_HD float roughMedian(const WorkingSet& set, int count, ValueOf valueOf) {
  constexpr int kSelected = 32;
  const int selected = lesser(count, kSelected);
  const auto matchOf = [&](int place) { return place * count / selected; };
  const auto weightOf = [&](int place, float value) {
    return value == value ? set.weights[matchOf(place)] : 0.0F;
  };
#ifdef __CUDA_ARCH__
  const Team team;
  const float mine = team.rank() < selected ? valueOf(matchOf(team.rank())) : NAN;
  const float weight = weightOf(team.rank(), mine);
  float balance = 0;
  for (int other = 0; other < selected; ++other)
    balance += __shfl_sync(~0U, weight, other) * (__shfl_sync(~0U, mine, other) <= mine ? 1 : -1);
  return -detail::teamMax(team, balance >= 0 && weight > 0 ? -mine : -INFINITY);
#else
  float values[kSelected];
  float balances[kSelected] = {};
  for (int i = 0; i < kSelected; ++i) values[i] = i < selected ? valueOf(matchOf(i)) : NAN;
  for (int other = 0; other < selected; ++other) {
    const float weight = weightOf(other, values[other]);
    for (int i = 0; i < kSelected; ++i)
      balances[i] += values[other] <= values[i] ? weight : -weight;
  }
  float median = INFINITY;
  for (int i = 0; i < selected; ++i) median = balances[i] >= 0 ? lesser(median, values[i]) : median;
  return median;
#endif
}

// A frame in which the bulk of one image's points is within 0.1 of the origin.
ANNEX_HD Frame frameOfBulk(const WorkingSet& set, int count, const float* xs, const float* ys) {
  const float x = roughMedian(set, count, [&](int i) { return xs[i]; });
  const float y = roughMedian(set, count, [&](int i) { return ys[i]; });
  const float distance = roughMedian(set, count, [&](int i) {
    const float own = fabsf(xs[i] - x) + fabsf(ys[i] - y);
    return own > 0 ? own : NAN;
  });
  if (!(distance < INFINITY)) return {0, 0, 0, 0};  // which leaves no point out
  return {x, y, 0.1F / distance, 0.1F / distance};
}

// Centres each image's points and scales them to a spread of 1 (Hartley's normalisation). Points
// far outside the rest are left out, since one of them could push all the others into a corner.
// Medians judge that in the first pass, because such a point also dominates a mean and a variance.
ANNEX_HD Frames normalisingFrames(const WorkingSet& set, int count) {
  constexpr int kMostPasses = 4;
  constexpr float kFarSquared = 25;
  Frames frames{frameOfBulk(set, count, set.x1, set.y1), frameOfBulk(set, count, set.x2, set.y2)};
  double kept = -1;
  for (int pass = 0; pass < kMostPasses; ++pass) {
    double sums[7] = {};
    Group::forThreads(count, [&](int i) {
      const Match<float> n = frames.map<float>(set.match(i));
      if (!(n.x1 * n.x1 + n.y1 * n.y1 < kFarSquared && n.x2 * n.x2 + n.y2 * n.y2 < kFarSquared))
        return;
      const Match<double> m{set.x1[i], set.y1[i], set.x2[i], set.y2[i]};
      const double terms[7] = {
          m.x1, m.y1, m.x1 * m.x1 + m.y1 * m.y1, m.x2, m.y2, m.x2 * m.x2 + m.y2 * m.y2, 1};
      ANNEX_UNROLL
      for (int k = 0; k < 7; ++k) sums[k] += terms[k];
    });
    addUp(Group(), sums);
    if (sums[6] == kept) break;
    kept = sums[6];
    const auto frameOf = [&](double sumX, double sumY, double squares) {
      const double x = sumX / kept;
      const double y = sumY / kept;
      const double scale = 1 / std::sqrt(squares / kept - x * x - y * y);
      return Frame{x, y, scale, scale};
    };
    const Frames next{frameOf(sums[0], sums[1], sums[2]), frameOf(sums[3], sums[4], sums[5])};
    // What remains may be one point many times over.
    const bool hasFrames = pass > 0 || frames.first.scaleX * frames.second.scaleX > 0;
    if (hasFrames && !(next.first.scaleX + next.second.scaleX < HUGE_VAL)) break;
    frames = next;
  }
  return frames;
}

// Counts how often each point of one image occurs, in an open-addressing hash table. A slot has the
// number of the first match that claimed it, plus 1, in its low half and the count in its high
// half.
class PointCounter {
 public:
  ANNEX_HD PointCounter(WorkingSet& set, int count, bool secondImage)
      : set_(set), secondImage_(secondImage) {
    while (slots_ < 2 * count) slots_ *= 2;
    Group::forEach(slots_, [&](int i) { set.scratch[i] = 0; });
    Group::forEach(count, [&](int i) { add(i); });
  }

  ANNEX_HD int countOf(int match) const {
    for (int slot = startOf(match);; slot = next(slot)) {
      if (holds(set_.scratch[slot], match)) return static_cast<int>(set_.scratch[slot] >> 16);
    }
  }

 private:
  ANNEX_HD uint64_t keyOf(int match) const {
    const Match<float> m = set_.match(match);
    return uint64_t{detail::bitsOf(secondImage_ ? m.x2 : m.x1)} << 32 |
           detail::bitsOf(secondImage_ ? m.y2 : m.y1);
  }
  ANNEX_HD int next(int slot) const { return (slot + 1) & (slots_ - 1); }
  ANNEX_HD int startOf(int match) const {
    const uint64_t key = keyOf(match);
    return next(static_cast<int>((key ^ key >> 29) * 0x9e3779b97f4a7c15 >> 48));
  }
  ANNEX_HD bool holds(uint32_t entry, int match) const {
    return keyOf(static_cast<int>(entry & 0xffff) - 1) == keyOf(match);
  }

  ANNEX_HD void add(int match) const {
    constexpr uint32_t kOnce = 1 << 16;
    for (int slot = startOf(match);; slot = next(slot)) {
      uint32_t& entry = set_.scratch[slot];
#ifdef __CUDA_ARCH__
      const uint32_t seen = atomicCAS(&entry, 0, kOnce + match + 1);
      if (seen == 0) return;
      if (holds(seen, match)) return static_cast<void>(atomicAdd(&entry, kOnce));
#else
      if (entry == 0) entry = match + 1;
      if (holds(entry, match)) return static_cast<void>(entry += kOnce);
#endif
    }
  }

  WorkingSet& set_;
  bool secondImage_;
  int slots_ = 2;
};

// Fills the set, and returns the frames of its coordinates: the cameras' or normalising ones.
ANNEX_HD Frames loadWorkingSet(const Pair& pair, bool inCameraFrames, WorkingSet& set) {
  const int count = scoredCount(pair);
  Group::forEach(detail::roundUp(count, kScoredTogether), [&](int i) {
    set.setMatch(i, i < count ? pair.pixels(selectedMatch(i, pair.count())) : Match<float>{});
    set.weights[i] = i < count ? 1 : 0;
  });
  for (int image = 0; image < 2; ++image) {
    const PointCounter counter(set, count, image == 1);
    Group::forEach(count, [&](int i) {
      set.weights[i] = lesser(set.weights[i], 1 / static_cast<float>(counter.countOf(i)));
    });
  }
  const Frames frames = inCameraFrames ? pair.cameraFrames() : normalisingFrames(set, count);
  Group::forEach(count, [&](int i) { set.setMatch(i, frames.map<float>(set.match(i))); });
  return frames;
}

}  // namespace annex::geometry
