// Chooses the matches of each minimal sample. Sample number n depends only on n and the seed, so a
// pair's result depends neither on scheduling nor on the rest of the batch.
#pragma once

#include <annex/detail/philox.hpp>

#include "math.hpp"

namespace annex::geometry {

template <int Size>
class Sampler {
  static constexpr int kDraws = divUp(Size, 4);

 public:
  ANNEX_HD Sampler(uint32_t seed, int phase, int sample, int draw) {
    ANNEX_UNROLL
    for (int i = 0; i < kDraws; ++i) {
      const auto word = [](int value) { return static_cast<uint32_t>(value); };
      draws_[i] = detail::philox({{word(sample), word(phase), word(i), word(draw)}}, seed, 0);
    }
  }

  // Sets picks[First] to picks[End - 1] to distinct numbers below `count`, by Floyd's algorithm.
  template <int First = 0, int End = Size>
  ANNEX_HD void pick(int count, int (&picks)[Size]) const {
    ANNEX_UNROLL
    for (int i = First; i < End; ++i) {
      const int highest = count - End + i;
      const int drawn = draws_[i / 4].below(i % 4, highest + 1);
      bool taken = false;
      ANNEX_UNROLL
      for (int j = First; j < End; ++j) taken |= j < i && picks[j] == drawn;
      picks[i] = taken ? highest : drawn;
    }
  }

 private:
  detail::Draw draws_[kDraws];
};

// How many of the best matches a sample is drawn from, when they are sorted. As in PROSAC (Chum and
// Matas, 2005) the pool grows from a few matches to all, and then it starts again. Every fourth
// sample is drawn from all, in case the order misleads, as when the best matches lie on one plane.
class GrowingPool {
 public:
  ANNEX_HD GrowingPool(int sampleSize, int count)
      : count_(count),
        smallest_(static_cast<float>(lesser(3 * sampleSize, count))),
        doublings_(log2f(static_cast<float>(count) / smallest_)) {}

  // The samples of one growth from the smallest size to the largest.
  ANNEX_HD int period() const {
    constexpr float kSamplesPerDoubling = 256;
    return static_cast<int>(kSamplesPerDoubling * greater(doublings_, 1.0F));
  }

  ANNEX_HD int sizeFor(int sample) const {
    if (sample % 4 == 3) return count_;
    const float progress = static_cast<float>(sample % period()) / static_cast<float>(period());
    return lesser(static_cast<int>(smallest_ * exp2f(progress * doublings_)), count_);
  }

 private:
  int count_;
  float smallest_;
  float doublings_;
};

// How many samples it takes until, with that confidence, one of them has only inliers.
ANNEX_HD float samplesNeeded(float inliers, int count, int sampleSize, double confidence) {
  float allInliers = 1;
  for (int i = 0; i < sampleSize; ++i) {
    const auto taken = static_cast<float>(i);
    allInliers *= greater(inliers - taken, 0.0F) / (static_cast<float>(count) - taken);
  }
  if (allInliers >= 1) return 1;
  return allInliers > 0 ? logf(static_cast<float>(1 - confidence)) / log1pf(-allInliers) : INFINITY;
}

}  // namespace annex::geometry
