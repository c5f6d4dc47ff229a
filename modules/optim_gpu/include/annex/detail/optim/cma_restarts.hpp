// When a descent of CMA-ES ends, and how the next one begins. A descent is the search from one
// start to the next restart. No rule depends on the scale of the costs.
#pragma once

#include <cfloat>
#include <cmath>

#include <annex/detail/philox.hpp>

namespace annex::detail::optim {

// Follows the costs of one descent. All zeros is the state before its first generation.
struct Descent {
  double previous;     // the last generation's best cost
  double movement;     // how much the costs have differed lately, within and between generations
  double sum;          // of the median costs in this window of generations
  double lowestMean;   // of those windows
  double idleWindows;  // since that was lowered

  struct Generation {
    int number;  // from 0
    int window;
    double best;
    double median;
  };

  // `record` is the best cost of all descents.
  ANNEX_HD bool isOver(const Generation& now, double record, double precision) {
    // Abandon a local minimum once the costs move by far less than they lie above the record.
    const double kHopeless = 100;
    const double kDecay = 0.8;
    const double kMostIdleWindows = 3;
    const int kLeastGenerations = 10;
    const double spread = now.median == now.best ? 0 : now.median - now.best;
    const double change = now.number == 0 || now.best == previous ? 0 : fabs(now.best - previous);
    // After infinite costs the measure starts anew.
    movement =
        greater(movement < DBL_MAX && spread > 0 ? kDecay * movement : 0, greater(spread, change));
    previous = now.best;
    sum += now.median / now.window;
    if ((now.number + 1) % now.window == 0) {
      const bool isLower = now.number < now.window || sum < lowestMean;
      idleWindows = isLower ? 0 : idleWindows + 1;
      lowestMean = isLower ? sum : lowestMean;
      sum = 0;
    }
    if (now.number < kLeastGenerations) return false;
    return idleWindows >= kMostIdleWindows || movement <= 8 * precision * fabs(now.best) ||
           now.best - record > kHopeless * movement;
  }
};

// Hansen's BIPOP: descents with ever larger populations, which smooth out local minima, take turns
// with small and local ones.
struct Restarts {
  double doublings;
  double spent[2];  // evaluations of large and of small descents
  double isSmall;
  double started;  // evaluations before this descent

  struct Start {
    int population;
    double stepFactor;
  };

  ANNEX_HD Start next(int usual, int most, int dims, int evaluations, int budget,
                      const Draw& random) {
    const double kSmallShare = 0.5;
    // About the generations of a descent, which must fit into what is left of the budget.
    const double generations = 50 + 5.0 * dims;
    spent[isSmall != 0 ? 1 : 0] += evaluations - started;
    started = evaluations;
    isSmall = doublings >= 1 && spent[1] < kSmallShare * spent[0] ? 1 : 0;
    doublings += 1 - isSmall;
    const double fitting = lesser<double>(most, (budget - evaluations) / generations);
    const double large = greater<double>(usual, lesser(usual * exp2(doublings), fitting));
    if (isSmall == 0) return {static_cast<int>(large), 1};
    const double share = random.unit<double>(0);
    return {static_cast<int>(usual * pow(greater(1.0, large / (2 * usual)), share * share)),
            pow(0.01, random.unit<double>(1))};
  }
};

}  // namespace annex::detail::optim
