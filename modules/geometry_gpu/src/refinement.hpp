// Improves a model on many matches, by iteratively reweighted Gauss-Newton steps on its manifold.
#pragma once

#include "cpu/lanes.hpp"
#include "loss.hpp"
#include "math.hpp"
#include "pair.hpp"

namespace annex::geometry {

template <typename T>
struct WeightedMatch {
  Match<T> match;
  T weight;
};

// All of `threads`, a Team or a Group, call this together and get the same result. matchAt(i) gives
// a WeightedMatch<T>.
template <typename Model, typename T, typename Threads, typename MatchAt>
ANNEX_HD Mat3<T> refine(Threads threads, int count, MatchAt matchAt, const Metric<T>& metric,
                        const Mat3<T>& start, Loss loss, int passes, T tolerance) {
  const T perScale = 1 / static_cast<T>(loss.scale);
  const T atCutoff = detail::gemanMcClureShare<T>(loss.cutoff, perScale);
  Mat3<T> best = Model::project(start);
  Mat3<T> trial = best;
  T bestGain = 0;
  ANNEX_NO_UNROLL
  for (int pass = 0; pass < passes; ++pass) {
    NormalEquations<T, Model::kParameters> equations;
    const auto add = [&](const Match<T>& match, T weight, T error, auto& sums) {
      const T closeness = detail::gemanMcClureShare(error, perScale);
      sums.gain() += weight * (closeness - atCutoff);
      Model::linearise(trial, match, metric, weight * closeness * closeness, sums);
    };
    const auto errorOf = [&](const Match<T>& match) {
      return Model::squaredError(trial, match, metric);
    };
#ifdef __CUDA_ARCH__
    for (int i = threads.rank(); i < count; i += threads.size()) {
      const WeightedMatch<T> item = matchAt(i);
      const T error = errorOf(item.match);
      if (!(error < loss.cutoff)) continue;
      add(item.match, item.weight, error, equations);
    }
#else
    addInLanes(count, matchAt, errorOf, static_cast<T>(loss.cutoff), add, equations);
#endif
    addUp(threads, equations.sums);
    const T gain = equations.gain();
    if (gain > bestGain) {
      const bool converged = gain - bestGain < tolerance * gain;
      best = trial;
      bestGain = gain;
      if (converged) break;
      trial = Model::project(Model::stepFrom(best, equations));
    } else if (gain >= (1 - tolerance) * bestGain) {
      break;
    } else {
      trial = Model::project(best * T(0.75) + trial * T(0.25));
    }
  }
  return best;
}

}  // namespace annex::geometry
