// The local polish: L-BFGS with central differences, projected into the bounds. It starts from the
// run's best point. A step either probes some variables for the gradient, or tries several lengths
// along the search direction.
#pragma once

#include <cfloat>

#include <annex/detail/optim/population.hpp>

namespace annex::detail::optim {

template <typename T>
class Polish : public Population<T> {
  static constexpr int kMemory = 32;
  static constexpr int kLengths = 4;
  static constexpr int kProbedAtOnce = 128;
  // Each failure shortens the lengths by their whole range.
  static constexpr int kMostFailures = 4;

  // Vectors of double, followed by kMemory pairs of a move and the change of the gradient.
  enum Vector { kGradient, kOldGradient, kDirection, kInverseCurvature, kPairs };

 public:
  using Population<T>::Population;
  using Population<T>::settings;
  using Population<T>::state;
  static constexpr bool kKeepsBest = false;

  static int evaluationsPerIteration(int dims) { return 2 * dims + kLengths; }
  static Sizes sizes(const Settings& settings) {
    const int items = greater(kLengths, 2 * lesser(settings.dims, kProbedAtOnce));
    const int doubles = (kPairs + 2 * kMemory) * settings.dims + 2 * kMemory;
    return {items, items + 1, items + 1, doubles * (std::is_same_v<T, float> ? 2 : 1), 0};
  }

  ANNEX_HD int members() const { return 0; }
  ANNEX_HD const T* member(int) const { return nullptr; }
  ANNEX_HD T* candidate(int item) const { return this->row(1 + item); }

  ANNEX_HD void propose(Team team, int item) const {
    T* x = candidate(item);
    if (state.step == 0) return this->copy(team, this->job.best + offsetOf(this->run, dims()), x);
    const double lengths[kLengths] = {1, 2.5, 0.35, 0.08};
    const double length = lengths[item % kLengths] * pow(0.005, state.own[kFailures]);
    const int probed = state.own[kProbed] + item / 2;
    this->forDims(team, [&](int d) {
      const double move = !isProbing()  ? length * vector(kDirection)[d]
                          : d == probed ? (item % 2 == 0 ? 1 : -1) * probeLength(d)
                                        : 0;
      x[d] = this->within(d, static_cast<T>(point()[d] + move));
    });
  }

  ANNEX_HD void accept(Team team, int item, T cost) const {
    if (team.rank() == 0) this->costs()[1 + item] = cost;
  }

  template <typename Group>
  ANNEX_HD int finish(Group& group, int /*best*/) {
    group.sync();
    if (state.step == 0) {
      moveTo(group, 0);
    } else if (isProbing()) {
      group.forThreads(state.count / 2, [&](int i) { differentiate(i); });
      group.sync();
      state.own[kProbed] += state.count / 2;
      if (!isProbing() && !aim(group)) return 0;
    } else if (const int best = bestLength(); best >= 0) {
      moveTo(group, best);
    } else if (++state.own[kFailures] == kMostFailures) {
      // The memory may mislead, so it has one more try without.
      if (state.own[kPairsMade] == 0) return 0;
      state.own[kPairsMade] = state.own[kFailures] = state.own[kHasMoved] = 0;
      if (!aim(group)) return 0;
    }
    return isProbing() ? 2 * lesser(dims() - state.own[kProbed], kProbedAtOnce) : kLengths;
  }

 private:
  enum Own { kProbed, kFailures, kPairsMade, kHasMoved };

  ANNEX_HD int dims() const { return settings.dims; }
  ANNEX_HD bool isProbing() const { return state.own[kProbed] < dims(); }
  ANNEX_HD T* point() const { return this->row(0); }
  ANNEX_HD double* vector(int index) const {
    return reinterpret_cast<double*>(this->reals()) + offsetOf(index, dims());
  }
  ANNEX_HD double* moveOf(int pair) const { return vector(kPairs + 2 * (pair % kMemory)); }
  ANNEX_HD double* changeOf(int pair) const { return moveOf(pair) + dims(); }
  // Two numbers of the recursion for each pair.
  ANNEX_HD double* numbersOf(int pair) const {
    return vector(kPairs + 2 * kMemory) + 2 * (pair % kMemory);
  }

  ANNEX_HD double scaleOf(int d) const {
    return greater<double>(fabs(point()[d]), lesser(this->width(d) * 1e-3, 1.0));
  }
  ANNEX_HD double probeLength(int d) const {
    return this->isInteger(d) ? 0 : (sizeof(T) == sizeof(float) ? 2e-3 : 1e-6) * scaleOf(d);
  }

  ANNEX_HD int bestLength() const {
    int best = 0;
    for (int i = 1; i <= kLengths; ++i) best = this->costs()[i] < this->costs()[best] ? i : best;
    return best - 1;
  }

  template <typename Group>
  ANNEX_HD void moveTo(Group& group, int item) {
    group.sync();
    group.forThreads(dims(), [&](int d) {
      moveOf(state.own[kPairsMade])[d] =
          state.step > 0 ? double{candidate(item)[d]} - point()[d] : 0;
      point()[d] = candidate(item)[d];
    });
    if (group.leads()) this->costs()[0] = this->costs()[1 + item];
    group.sync();
    state.own[kProbed] = state.own[kFailures] = 0;
    state.own[kHasMoved] = state.step > 0 ? 1 : 0;
  }

  // From the probes 2 i and 2 i + 1. A probe that a bound stopped, or whose cost is infeasible or
  // not finite, leaves a one-sided difference, and the variable is then held if it wants to go that
  // way.
  ANNEX_HD void differentiate(int i) const {
    const int d = state.own[kProbed] + i;
    const double centre = this->costs()[0];
    double reach[2];
    double slope[2];
    for (int side = 0; side < 2; ++side) {
      const T cost = this->costs()[1 + 2 * i + side];
      const bool isUsable =
          cost < Feasibility<T>::kBand || (cost < T(HUGE_VAL) && centre >= Feasibility<T>::kBand);
      reach[side] = isUsable ? double{candidate(2 * i + side)[d]} - point()[d] : 0;
      slope[side] = reach[side] != 0 ? (cost - centre) / reach[side] : 0;
    }
    const bool isCentral = reach[0] != 0 && reach[1] != 0;
    const double curvature = isCentral ? 2 * (slope[0] - slope[1]) / (reach[0] - reach[1]) : 0;
    double gradient = isCentral ? slope[0] - curvature * reach[0] / 2 : slope[0] + slope[1];
    if (reach[gradient < 0 ? 0 : 1] == 0) gradient = 0;
    vector(kOldGradient)[d] = vector(kGradient)[d];
    vector(kGradient)[d] = gradient;
    // The first guess of the inverse Hessian moves a variable by no more than its own size.
    const double stiffness = greater(fabs(curvature), fabs(gradient) / scaleOf(d));
    double& inverse = vector(kInverseCurvature)[d];
    if (state.own[kPairsMade] == 0 || inverse == 0) inverse = stiffness > 0 ? 1 / stiffness : 0;
  }

  // Sets the direction by the two-loop recursion. Returns false if it does not lead downhill.
  template <typename Group>
  ANNEX_HD bool aim(Group& group) {
    const double* gradient = vector(kGradient);
    const int newest = state.own[kPairsMade];
    if (state.own[kHasMoved] != 0) {
      const Sums along = group.sum(dims(), [&](int d) {
        changeOf(newest)[d] = gradient[d] - vector(kOldGradient)[d];
        return Sums{{changeOf(newest)[d] * moveOf(newest)[d]}};
      });
      state.own[kPairsMade] += along.values[0] > 0 ? 1 : 0;
    }
    const int end = state.own[kPairsMade];
    return group
               .pick(1, [&](Team team,
                            int) { return recurse(team, greater(0, end - kMemory + 1), end); })
               .key < 0;
  }

  // Returns the slope along the direction.
  ANNEX_HD double recurse(Team team, int first, int end) const {
    const double* gradient = vector(kGradient);
    const double* inverse = vector(kInverseCurvature);
    double* direction = vector(kDirection);
    const auto dot = [&](const double* a, const double* b) {
      double sum = 0;
      this->forDims(team, [&](int d) { sum += a[d] * b[d]; });
      return team.sum(sum);
    };
    this->forDims(team, [&](int d) { direction[d] = -gradient[d]; });
    for (int pair = end - 1; pair >= first; --pair) {
      const double along = dot(moveOf(pair), changeOf(pair));
      const double share = dot(moveOf(pair), direction) / along;
      if (team.rank() == 0) numbersOf(pair)[0] = along, numbersOf(pair)[1] = share;
      this->forDims(team, [&](int d) { direction[d] -= share * changeOf(pair)[d]; });
    }
    team.sync();
    this->forDims(team, [&](int d) { direction[d] *= inverse[d]; });
    for (int pair = first; pair < end; ++pair) {
      const double share = numbersOf(pair)[1] - dot(changeOf(pair), direction) / numbersOf(pair)[0];
      this->forDims(team, [&](int d) { direction[d] += share * moveOf(pair)[d]; });
    }
    this->forDims(team, [&](int d) { direction[d] = gradient[d] == 0 ? 0 : direction[d]; });
    const double slope = dot(direction, gradient);
    return slope > -HUGE_VAL ? slope : 0;
  }
};

}  // namespace annex::detail::optim
