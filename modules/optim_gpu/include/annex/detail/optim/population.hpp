// What the algorithms share: one run's memory, bounds and random numbers, and the course of a step.
//
// An algorithm derives from Population and has
//   sizes(settings)         returns the sizes of its arrays
//   propose(team, item)     writes a candidate within the bounds
//   candidate(item)         returns that candidate, which stays valid until finish()
//   accept(team, item, c)   receives the candidate's cost
//   finish(group, best)     ends the step and returns the number of candidates in the next one,
//                           or 0 if it has converged;
//                           `best` is the item that set a new best cost, or -1
//   members(), member(i)    the points whose spread is tested for convergence
// A team is the threads that work on one candidate, and the group is all the threads of a run. All
// of them call the group's functions together, and each of those ends with a barrier unless its
// comment says otherwise.
#pragma once

#include <cmath>

#include <annex/detail/optim/job.hpp>
#include <annex/detail/philox.hpp>
#include <annex/detail/prefetch.hpp>
#include <annex/team.hpp>

namespace annex::detail::optim {

template <typename T>
ANNEX_HD T nanAsWorst(T cost) {
  return cost < T(HUGE_VAL) ? cost : T(HUGE_VAL);
}

// An argmin, which operator+ reduces: the least key and its index. Among equal keys the lowest
// index wins. If the key is +inf, the index is meaningless.
struct Pick {
  double key = HUGE_VAL;
  int index = 0x7fffffff;

  ANNEX_HD Pick operator+(const Pick& other) const {
    return other.key < key || (other.key == key && other.index < index) ? other : *this;
  }
};

struct Sums {
  double values[4] = {};

  ANNEX_HD Sums operator+(const Sums& other) const {
    Sums total;
    for (int i = 0; i < 4; ++i) total.values[i] = values[i] + other.values[i];
    return total;
  }
};

// The order of the groups' sort().
template <typename T>
ANNEX_HD bool comesBefore(const T* costs, int a, int b) {
  return costs[a] < costs[b] || (costs[a] == costs[b] && a < b);
}

// Four neighbouring values of a row.
template <typename T>
struct alignas(16) Quad {
  T values[4];

  ANNEX_HD static Quad at(const T* row, int first) {
    Quad quad;
#ifdef __CUDA_ARCH__
    quad = *reinterpret_cast<const Quad*>(row + first);
#else
    std::memcpy(&quad, row + first, sizeof quad);
#endif
    return quad;
  }
  ANNEX_HD void storeAt(T* row, int first) const {
#ifdef __CUDA_ARCH__
    *reinterpret_cast<Quad*>(row + first) = *this;
#else
    std::memcpy(row + first, this, sizeof *this);
#endif
  }
};

template <typename T>
struct Population {
  const Job<T>& job;
  const Settings& settings;
  State& state;
  int run;

  ANNEX_HD Population(const Job<T>& work, State& own, int index)
      : job(work), settings(work.settings), state(own), run(index) {}

  ANNEX_HD T* row(int index) const {
    return job.rows + (offsetOf(run, job.sizes.rows) + index) * settings.pitch();
  }
  ANNEX_HD T* costs() const { return job.costs + offsetOf(run, job.sizes.costs); }
  ANNEX_HD T* reals() const { return job.reals + offsetOf(run, job.sizes.reals); }
  ANNEX_HD int* numbers() const { return job.numbers + offsetOf(run, job.sizes.numbers); }
  ANNEX_HD int parity() const { return state.step % 2; }
  // The fraction of the evaluation budget that has been spent.
  ANNEX_HD T elapsed() const {
    return static_cast<T>(state.evaluations) / static_cast<T>(settings.budget);
  }

  // How far new candidates would still spread if the whole population were in one point, as a
  // fraction of the bounds' width. A run cannot converge while this exceeds epsilon.
  ANNEX_HD T reach() const { return 0; }

  ANNEX_HD T width(int d) const { return job.upper[d] - job.lower[d]; }
  ANNEX_HD T within(int d, T value) const { return clamped(value, job.lower[d], job.upper[d]); }
  ANNEX_HD T at(int d, T share) const { return within(d, job.lower[d] + share * width(d)); }
  ANNEX_HD bool isInteger(int d) const { return job.isInteger != nullptr && job.isInteger[d] != 0; }
  // The spread around `value` at which a variable has converged. A share of very wide bounds can
  // exceed the value itself, so half as many of the value's own digits must agree too.
  ANNEX_HD double tolerance(int d, double value) const {
    if (settings.epsilon < 0) return -1;
    return lesser(settings.epsilon * width(d), sqrt(settings.epsilon) * greater(1.0, fabs(value)));
  }
  // a[d] - b[d] as a fraction of the bounds' width.
  ANNEX_HD T difference(const T* a, const T* b, int d) const {
    return a[d] == b[d] ? 0 : (a[d] - b[d]) / width(d);
  }
  ANNEX_HD T squaredDistance(Team team, const T* a, const T* b) const {
    T sum = 0;
    forDims(team, [&](int d) { sum += difference(a, b, d) * difference(a, b, d); });
    return team.sum(sum);
  }

  // Four random words, determined by the seed, the run, the step and the arguments. `purpose` tells
  // apart the draws for one item; 0 is reserved for setQuads().
  ANNEX_HD Draw draw(int item, int purpose, int index = 0) const {
    const auto word = [](int value) { return static_cast<uint32_t>(value); };
    return philox({{word(state.step), word(item), word(purpose), word(index)}}, settings.seed,
                  word(run));
  }

  // Calls body(d) for each dimension. A given dimension always goes to the same thread of the team.
  template <typename Body>
  ANNEX_HD void forDims(Team team, Body body) const {
    for (int d = team.rank(); d < settings.dims; d += team.size()) body(d);
  }

  // Fills x four values at a time with quad(first dimension, draw). The draw has one random word
  // for each of the four values.
  template <typename MakeQuad>
  ANNEX_HD void setQuads(Team team, int item, T* x, MakeQuad quad) const {
    for (int first = 4 * team.rank(); first < settings.dims; first += 4 * team.size())
      quad(first, draw(item, 0, first)).storeAt(x, first);
  }

  // Sets x[d] = value(d, draw, i), where word i of the draw is that dimension's.
  template <typename Value>
  ANNEX_HD void setRandomly(Team team, int item, T* x, Value value) const {
    setQuads(team, item, x, [&](int first, const Draw& random) {
      Quad<T> quad{};
      for (int i = 0; i < 4; ++i) {
        if (first + i < settings.dims) quad.values[i] = value(first + i, random, i);
      }
      return quad;
    });
    team.sync();
  }

  ANNEX_HD bool isGuess(int item) const { return state.step == 0 && item < job.guesses; }
  ANNEX_HD const T* guessOf(int item) const { return job.guess + offsetOf(item, settings.pitch()); }
  ANNEX_HD void copy(Team team, const T* from, T* to) const {
    for (int d = team.rank(); d < settings.pitch(); d += team.size())
      to[d] = d < settings.dims ? from[d] : 0;
  }
  ANNEX_HD void copyToBatch(Team team, const T* from, T* to) const {
    forDims(team, [&](int d) { to[d] = isInteger(d) ? std::rint(from[d]) + 0 : from[d]; });
  }
  ANNEX_HD void scatter(Team team, int item, T* x) const {
    if (isGuess(item)) return copy(team, guessOf(item), x);
    setRandomly(team, item, x,
                [&](int d, const Draw& random, int i) { return at(d, random.unit<T>(i)); });
  }
};

// Passes a candidate's cost to the algorithm, with NaN replaced by +inf, and returns that cost.
template <typename T, typename Algorithm>
ANNEX_HD T settle(const Algorithm& algorithm, Team team, int item, T cost) {
  cost = nanAsWorst(cost);
  algorithm.accept(team, item, cost);
  return cost;
}

template <typename Algorithm, typename Group>
ANNEX_HD bool hasConverged(const Algorithm& algorithm, Group& group) {
  const Pick widest = group.pick(algorithm.members(), [&](Team team, int i) {
    const auto* x = algorithm.member(i);
    const auto* first = algorithm.member(0);
    int apart = 0;
    algorithm.forDims(team, [&](int d) {
      const double spread =
          greater(std::abs(x[d] - first[d]), algorithm.reach() * algorithm.width(d));
      const bool isNear = algorithm.isInteger(d) ? std::rint(x[d]) == std::rint(first[d])
                                                 : spread <= algorithm.tolerance(d, first[d]);
      apart += isNear ? 0 : 1;
    });
    return -1.0 * team.sum(apart);
  });
  return widest.key == 0;
}

// Ends a step, once settle() has been called for all of its candidates.
template <typename Algorithm, typename Group>
ANNEX_HD void finishStep(Algorithm& algorithm, Group& group, const Pick& best) {
  // The convergence test costs a pass over the population, so it is not made in every step.
  constexpr int kStepsPerCheck = 16;
  State& state = algorithm.state;
  const auto& job = algorithm.job;
  state.evaluations += state.count;
  const bool improves = best.key < state.best;
  if (improves) {
    state.best = best.key;
    const auto keep = [&](const auto* x) {
      auto* kept = job.best + offsetOf(algorithm.run, job.settings.dims);
      group.forThreads(job.settings.dims, [&](int d) { kept[d] = x[d]; });
    };
    if constexpr (Algorithm::kKeepsBest) {
      keep(algorithm.accepted(best.index));
    } else {
      keep(algorithm.candidate(best.index));
      group.sync();
    }
    if (state.evaluations - state.lastRecorded > state.lastRecorded / kRecordSpacing) {
      if (group.leads())
        job.records[offsetOf(algorithm.run, kMostRecords) + state.records] = {state.evaluations,
                                                                              state.best};
      ++state.records;
      state.lastRecorded = state.evaluations;
    }
  }
  const int left = job.settings.budget - state.evaluations;
  state.count = left > 0 ? lesser(algorithm.finish(group, improves ? best.index : -1), left) : 0;
  ++state.step;
  if (left == 0) {
    state.reason = 1;
  } else if (state.count == 0 ||
             (job.settings.epsilon >= algorithm.reach() && state.step % kStepsPerCheck == 0 &&
              algorithm.members() > 0 && hasConverged(algorithm, group))) {
    state.reason = 2;
    state.count = 0;
  }
}

}  // namespace annex::detail::optim
