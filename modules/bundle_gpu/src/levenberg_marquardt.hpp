// The outer loop.
#pragma once

#include <annex/bundle_gpu.hpp>

#include "types.hpp"

namespace annex::bundle {

inline void iterate(Engine& engine, const BundleOptions& options, const ProgressCallback& progress,
                    BundleSummary& summary) {
  using Stop = BundleSummary::Stop;
  // Below this, the rounding of floats in S would outweigh the damping of the gauge's free
  // directions.
  constexpr double kLeastDamping = 1e-7;
  constexpr double kMostDamping = 1e12;
  const Outcome start = engine.linearize();
  summary.ignored = static_cast<int>(start.ignored);
  summary.costs = {start.cost};
  summary.reason = Stop::Iterations;
  double damping = 1e-4;
  double growth = 2;
  double forcing = 0.1;
  for (int iteration = 1; iteration <= options.maxIterations && summary.reason == Stop::Iterations;
       ++iteration) {
    const double cost = summary.costs.back();
    const Outcome trial = engine.tryStep(damping, {forcing, 0.4 * options.tolerance * cost});
    const double gain = trial.status == 0 ? cost - trial.cost : 0;
    const bool isSolved = trial.status == 0 && std::isfinite(trial.cost);
    summary.costs.push_back(gain > 0 ? trial.cost : cost);
    if (gain > 0) {
      engine.acceptTrial();
      // Nielsen's rule, which here lets the damping fall faster after a step that went as
      // predicted.
      damping =
          std::max(damping * std::max(0.1, 1 - std::pow(2 * gain / trial.predictedGain - 1, 3)),
                   kLeastDamping);
      growth = 2;
      // Near the end, what is left lies in the directions that conjugate gradients find last.
      if (gain < 30 * options.tolerance * cost) forcing = 0.02;
    } else {
      damping *= growth;
      growth *= 2;
    }
    if (isSolved && std::max(std::abs(gain), trial.predictedGain) <= options.tolerance * cost) {
      summary.reason = Stop::Converged;
    } else if (damping > kMostDamping) {
      summary.reason = Stop::NoProgress;
    }
    if (progress &&
        !progress({iteration, options.maxIterations, summary.costs.back(), "iterations"}) &&
        summary.reason == Stop::Iterations)
      summary.reason = Stop::Cancelled;
  }
}

}  // namespace annex::bundle
