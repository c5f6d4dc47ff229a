// Differential Evolution: rand/1/bin, best/1/bin and, if Adaptive, L-SHADE.
//
// No point is ever copied. Each member owns a few rows of memory, and a packed integer (Roles) says
// which row holds the member itself, which receives its trial vector, and which archive the parents
// that it replaced. Each member has two such integers, for even and odd steps, so that all trials
// of a step see the same population.
#pragma once

#include <annex/detail/optim/population.hpp>

namespace annex::detail::optim {

template <typename T, bool Adaptive>
class Evolution : public Population<T> {
  static constexpr int kArchived = Adaptive ? 3 : 0;
  static constexpr int kRows = 2 + kArchived;
  static constexpr int kMemories = 6;
  static constexpr int kLeastSize = 4;
  static constexpr T kBestShare = T(0.11);

  // Three bits per role give its row, XORed with the role's number, so that all zeros is the
  // initial assignment. The bits from 15 up count the archived parents.
  struct Roles {
    static constexpr int kMember = 0;
    static constexpr int kTrial = 1;
    int bits;

    ANNEX_HD int rowOf(int role) const { return (bits >> 3 * role & 7) ^ role; }
    ANNEX_HD int archived() const { return bits >> 15; }
    ANNEX_HD void exchange(int a, int b) {
      const int change = rowOf(a) ^ rowOf(b);
      bits ^= change << 3 * a | change << 3 * b;
    }
  };

 public:
  using Population<T>::Population;
  using Population<T>::settings;
  using Population<T>::state;
  static constexpr bool kKeepsBest = true;

  static Sizes sizes(const Settings& settings) {
    const int n = settings.population;
    return {n, kRows * n, n, Adaptive ? 3 * n + 2 * kMemories : 0, (Adaptive ? 4 : 2) * n};
  }

  ANNEX_HD int members() const { return Adaptive ? state.own[kSize] : settings.population; }
  ANNEX_HD const T* member(int item) const { return rowOf(idOf(item), Roles::kMember); }
  ANNEX_HD T* candidate(int item) const { return rowOf(idOf(item), Roles::kTrial); }

  // The row of a candidate that has just become a member. It is safe to read without a barrier, as
  // the next step changes neither that row nor the Roles used here.
  ANNEX_HD const T* accepted(int item) const {
    const int id = idOf(item);
    return this->row(id * kRows + Roles{rolesAt(this->parity() ^ 1)[id]}.rowOf(Roles::kMember));
  }

  ANNEX_HD void propose(Team team, int item) const {
    if (state.step == 0) return this->scatter(team, item, candidate(item));
    // A grid-wide barrier invalidates the L1 cache, so the time of a small step is a chain of cache
    // misses. Prefetching the cost that accept() will read takes one miss out of the chain.
    prefetch(this->costs() + idOf(item));
    const Draw random = this->draw(item, 1);
    const T* self = member(item);
    const int first = other(random.below(0, members() - 1), item);
    const T* plus = member(first);
    const int second = other(random.below(1, members() - 2), item, first);
    const int forced = random.below(2, settings.dims);
    const T* minus = Adaptive ? memberOrArchived(item, second) : member(second);
    const T* base = member(baseFor(item, first, second, random));
    T weight = static_cast<T>(settings.weight);
    T crossover = static_cast<T>(settings.crossover);
    if constexpr (Adaptive) {
      drawControls(team, item, weight, crossover);
    } else if (settings.dither > 0) {
      weight += static_cast<T>(settings.dither) * this->draw(0, 2).template unit<T>(0);
    }
    this->setQuads(team, item, candidate(item), [&](int d, const Draw& coins) {
      Quad<T> result = Quad<T>::at(self, d);
      const Quad<T> quads[] = {Quad<T>::at(base, d), Quad<T>::at(plus, d), Quad<T>::at(minus, d),
                               Quad<T>::at(this->job.lower, d), Quad<T>::at(this->job.upper, d)};
      for (int i = 0; i < 4; ++i) {
        const T own = result.values[i];
        const T start = Adaptive ? own + weight * (quads[0].values[i] - own) : quads[0].values[i];
        const T value = start + weight * (quads[1].values[i] - quads[2].values[i]);
        const T limit = clamped(value, quads[3].values[i], quads[4].values[i]);
        // A value beyond a bound goes halfway from the parent to that bound.
        T repaired = value == limit ? value : own + (limit - own) / 2;
        const T coin = coins.unit<T>(i);
        // Under constraints that makes the population collapse early, so the value is drawn anew,
        // as in scipy. The coin is still uniform on its side of `crossover`.
        if (!Adaptive && this->job.constraints > 0 && value != limit) {
          const T share =
              coin < crossover ? coin / crossover : (coin - crossover) / (1 - crossover);
          repaired = lesser(quads[3].values[i] + share * (quads[4].values[i] - quads[3].values[i]),
                            quads[4].values[i]);
        }
        result.values[i] = coin < crossover || d + i == forced ? repaired : own;
      }
      return result;
    });
  }

  ANNEX_HD void accept(Team team, int item, T cost) const {
    if (team.rank() > 0) return;
    const int id = idOf(item);
    Roles roles{rolesAt(this->parity())[id]};
    T& kept = this->costs()[id];
    const bool improves = state.step > 0 && cost < kept;
    if (Adaptive) gains()[item] = improves && kept - cost < T(HUGE_VAL) ? kept - cost : 0;
    if (state.step == 0 || cost <= kept) {
      kept = cost;
      roles.exchange(Roles::kMember, Roles::kTrial);
    }
    if (Adaptive && improves) {
      const bool full = roles.archived() == kArchived;
      roles.exchange(Roles::kTrial,
                     2 + (full ? this->draw(item, 4).below(0, kArchived) : roles.archived()));
      roles.bits += full ? 0 : 1 << 15;
    }
    rolesAt(this->parity() ^ 1)[id] = roles.bits;
  }

  template <typename Group>
  ANNEX_HD int finish([[maybe_unused]] Group& group, [[maybe_unused]] int best) {
    if constexpr (!Adaptive) {
      if (best >= 0) state.own[kBest] = best;
      return settings.population;
    } else {
      if (state.step > 0) remember(group);
      group.sort(
          this->costs(), state.count, [&](int item) { return idOf(item); },
          orderAt(this->parity() ^ 1));
      const double left = 1 - 1.0 * state.evaluations / settings.budget;
      return state.own[kSize] =
                 kLeastSize + static_cast<int>(rint((settings.population - kLeastSize) * left));
    }
  }

 private:
  enum Own { kBest, kSize, kNextMemory };

  ANNEX_HD int* rolesAt(int parity) const { return this->numbers() + parity * settings.population; }
  // The members from best to worst.
  ANNEX_HD int* orderAt(int parity) const { return rolesAt(2 + parity); }
  ANNEX_HD int idOf(int item) const {
    return Adaptive && state.step > 0 ? orderAt(this->parity())[item] : item;
  }
  ANNEX_HD T* rowOf(int id, int role) const {
    return this->row(id * kRows + Roles{rolesAt(this->parity())[id]}.rowOf(role));
  }
  ANNEX_HD T* gains() const { return this->reals(); }
  // controls() holds F and CR of each item. memories() holds L-SHADE's history of (F, CR) pairs,
  // stored minus 0.5 so that zeroed memory is the initial value. A stored CR of -2 is the terminal
  // value, after which that slot always gives CR = 0.
  ANNEX_HD T* controls() const { return gains() + settings.population; }
  ANNEX_HD T* memories() const { return controls() + 2 * settings.population; }

  // The index-th member when member `a`, or members `a` and `b`, are skipped.
  ANNEX_HD static int other(int index, int a) { return index + (index >= a ? 1 : 0); }
  ANNEX_HD static int other(int index, int a, int b) {
    return other(other(index, lesser(a, b)), greater(a, b));
  }

  ANNEX_HD int baseFor(int item, int a, int b, const Draw& random) const {
    if (Adaptive)
      return random.below(3, greater(2, static_cast<int>(kBestShare * members() + T(0.5))));
    if (settings.fromBest) return state.own[kBest];
    const int low = lesser(item, lesser(a, b));
    const int high = greater(item, greater(a, b));
    return other(other(random.below(3, members() - 3), low, item + a + b - low - high), high);
  }

  // Draws a random slot of a random member's archive. If that slot is empty, the result is the
  // member `fallback`.
  ANNEX_HD const T* memberOrArchived(int item, int fallback) const {
    const Draw random = this->draw(item, 2);
    const int id = idOf(random.below(0, members()));
    const int place = random.below(1, kArchived + 1);
    const bool exists = place < Roles{rolesAt(this->parity())[id]}.archived();
    return exists ? rowOf(id, 2 + place) : member(fallback);
  }

  ANNEX_HD void drawControls(Team team, int item, T& weight, T& crossover) const {
    constexpr float kPi = 3.14159265F;
    const Draw random = this->draw(item, 3);
    const T* memory = memories() + 2 * random.below(0, kMemories);
    const auto centre = static_cast<float>(memory[0]) + 0.5F;
    // F is drawn from a Cauchy distribution that is truncated at 0.
    const float least = atanf(-centre / 0.1F);
    const float angle = least + (kPi / 2 - least) * random.unit<float>(1) * 0.999999F;
    weight = clamped(centre + 0.1F * tanf(angle), 1e-6F, 1.0F);
    const float normal =
        sqrtf(-2 * logf(random.unit<float>(2))) * cosf(2 * kPi * random.unit<float>(3));
    crossover = clamped<T>(memory[1] + T(0.5) + T(0.1) * normal, 0, 1);
    if (team.rank() > 0) return;
    controls()[2 * item] = weight;
    controls()[2 * item + 1] = crossover;
  }

  // Updates the next history slot with the Lehmer means of the F and CR values that succeeded,
  // weighted by how much each lowered the cost.
  template <typename Group>
  ANNEX_HD void remember(Group& group) {
    const Sums sums = group.sum(state.count, [&](int item) {
      // Scaled so that the sums of the largest doubles stay finite.
      const double gain = gains()[item] * 0x1p-32;
      const double weight = controls()[2 * item];
      const double crossover = controls()[2 * item + 1];
      return Sums{
          {gain * weight * weight, gain * weight, gain * crossover * crossover, gain * crossover}};
    });
    if (sums.values[1] == 0) return;
    T* memory = memories() + 2 * state.own[kNextMemory];
    state.own[kNextMemory] = (state.own[kNextMemory] + 1) % kMemories;
    if (!group.leads()) return;
    memory[0] = static_cast<T>(sums.values[0] / sums.values[1] - 0.5);
    memory[1] = sums.values[3] == 0 || memory[1] < -1
                    ? T(-2)
                    : static_cast<T>(sums.values[2] / sums.values[3] - 0.5);
  }
};

}  // namespace annex::detail::optim
