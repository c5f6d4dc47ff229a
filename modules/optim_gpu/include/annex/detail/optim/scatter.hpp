// Scatter Search. A round fills a pool of points, improves all of them in parallel by local search,
// and then chooses the next reference set. A diverse round fills the pool with points spread over
// the bounds, and any other round with combinations of pairs from the reference set. A member is
// fresh if it entered that set in the last round, and only pairs with a fresh member are combined.
#pragma once

#include <annex/detail/optim/population.hpp>

namespace annex::detail::optim {

template <typename T>
class Scatter : public Population<T> {
  // Two points are duplicates if their root mean square difference, as a fraction of the bounds'
  // width, is below this.
  static constexpr T kSame = T(1e-6);
  // Rounds in which the best may stay the same before a restart.
  static constexpr int kPatience = 8;

 public:
  using Population<T>::Population;
  using Population<T>::settings;
  using Population<T>::state;
  static constexpr bool kKeepsBest = false;

  ANNEX_HD static int referenceSize(const Settings& settings) {
    return clamped(
        static_cast<int>(roundf(sqrtf(0.25F + 2 * static_cast<float>(settings.population)))), 4,
        256);
  }
  ANNEX_HD static int poolSize(const Settings& settings) { return greater(settings.population, 6); }

  // With b the reference size, points 0 to 2 b - 1 are the current and the next reference set. The
  // pool follows, and then a trial point for each point of the pool.
  static Sizes sizes(const Settings& settings) {
    const int pool = poolSize(settings);
    const int points = 2 * referenceSize(settings) + pool;
    return {pool, points + pool, points, 2 * points, referenceSize(settings)};
  }

  // Scatter Search restarts instead of converging, so it offers no members to test.
  ANNEX_HD int members() const { return 0; }
  ANNEX_HD const T* member(int) const { return nullptr; }
  ANNEX_HD T* candidate(int item) const { return this->row(pooled(item) + poolSize(settings)); }

  ANNEX_HD void propose(Team team, int item) const {
    T* x = candidate(item);
    if (state.own[kAge] > 0) {
      // A step of the (1 + 1) evolution strategy.
      const T* from = this->row(pooled(item));
      const T reach = reaches()[pooled(item)];
      this->setRandomly(team, item, x, [&](int d, const Draw& random, int i) {
        return this->within(d, from[d] + reach * this->width(d) * random.signedUnit<T>(i));
      });
    } else if (state.own[kFresh] > 0) {
      combine(team, item, x);
    } else {
      diversify(team, item, x);
    }
  }

  ANNEX_HD void accept(Team team, int item, T cost) const {
    const int point = pooled(item);
    const bool better = state.own[kAge] == 0 || cost <= this->costs()[point];
    if (better) this->copy(team, candidate(item), this->row(point));
    team.sync();
    if (team.rank() > 0) return;
    if (better) this->costs()[point] = cost;
    // The one-fifth success rule: the step size (reach) stays the same if one step in five
    // succeeds.
    if (state.own[kAge] > 0)
      reaches()[point] =
          clamped(reaches()[point] * (better ? T(1.5) : T(0.9036)), T(1e-20), T(0.5));
  }

  template <typename Group>
  ANNEX_HD int finish(Group& group, int /*best*/) {
    if (state.own[kAge]++ < settings.localSteps) return state.count;
    state.own[kAge] = 0;
    select(group);
    const int fresh = state.own[kFresh];
    return fresh > 0 ? fresh * (2 * size() - fresh - 1) / 2 : settings.population;
  }

 private:
  // The indices into State::own: local steps made in this round; fresh members, where 0 makes the
  // round a diverse one; which of the two reference sets is current; rounds without a new best; and
  // members of the current set that compete for the next.
  enum Own { kAge, kFresh, kSet, kIdle, kHeld };

  ANNEX_HD int size() const { return referenceSize(settings); }
  ANNEX_HD int pooled(int item) const { return 2 * size() + item; }
  ANNEX_HD int referenced(int place) const { return state.own[kSet] * size() + place; }
  ANNEX_HD T* reaches() const { return this->reals(); }
  ANNEX_HD T* distances() const { return reaches() + pooled(poolSize(settings)); }
  // Places in the reference set, the fresh ones first.
  ANNEX_HD int* places() const { return this->numbers(); }

  // Stratified sampling: in every dimension, each group of four points has one point in each
  // quarter of the range.
  ANNEX_HD void diversify(Team team, int item, T* x) const {
    if (team.rank() == 0) reaches()[pooled(item)] = T(0.1);
    if (this->isGuess(item)) return this->copy(team, this->guessOf(item), x);
    this->setRandomly(team, item, x, [&](int d, const Draw& random, int i) {
      const Draw order = this->draw(item / 4, 1, d);
      const int quarter = ((item ^ order.below(0, 4)) + order.below(1, 4)) % 4;
      return this->at(d, (static_cast<T>(quarter) + random.unit<T>(i)) / 4);
    });
  }

  // A random point on the line through a pair of reference points, up to half their distance beyond
  // either end.
  ANNEX_HD void combine(Team team, int item, T* x) const {
    int first = 0;
    int second = item + 1;
    while (second >= size()) second -= size() - 1 - ++first;
    const int a = referenced(lesser(places()[first], places()[second]));
    const int b = referenced(greater(places()[first], places()[second]));
    const T share = T(0.5) + this->draw(item, 1).template signedUnit<T>(0);
    const T* from = this->row(a);
    const T* to = this->row(b);
    this->forDims(team,
                  [&](int d) { x[d] = this->within(d, from[d] + share * (to[d] - from[d])); });
    if (team.rank() == 0) reaches()[pooled(item)] = greater(reaches()[a], reaches()[b]);
  }

  // Chooses the next reference set, one member at a time. Each is the best point that duplicates
  // none chosen before. After a diverse round, each member of the second half is instead the point
  // farthest from those chosen.
  template <typename Group>
  ANNEX_HD void select(Group& group) {
    const bool diverse = state.own[kFresh] == 0;
    const int held = state.own[kHeld];
    const int next = (state.own[kSet] ^ 1) * size();
    const auto pointOf = [&](int i) { return i < held ? referenced(i) : pooled(i - held); };
    const T same = kSame * kSame * static_cast<T>(settings.dims);
    int fresh = 0;
    int last = -1;
    for (int place = 0; place < size(); ++place) {
      const Pick pick = group.pick(held + state.count, [&](Team team, int i) -> double {
        const int point = pointOf(i);
        const T distance =
            last < 0 ? T(HUGE_VAL)
                     : lesser(distances()[point],
                              this->squaredDistance(team, this->row(point), this->row(last)));
        team.sync();
        if (team.rank() == 0) distances()[point] = distance;
        if (diverse && place >= size() / 2) return -distance;
        return distance > same ? lesser<double>(this->costs()[point], 1e308) : HUGE_VAL;
      });
      last = pointOf(pick.key < HUGE_VAL ? pick.index : 0);
      const bool isFresh = pick.key < HUGE_VAL && (diverse || pick.index >= held);
      if (place == 0) state.own[kIdle] = diverse || isFresh ? 0 : state.own[kIdle] + 1;
      // With too few distinct points, a restart follows.
      if (pick.key == HUGE_VAL) state.own[kIdle] = kPatience;
      group.forThreads(settings.dims,
                       [&](int d) { this->row(next + place)[d] = this->row(last)[d]; });
      if (group.leads()) {
        this->costs()[next + place] = this->costs()[last];
        reaches()[next + place] = reaches()[last];
        places()[isFresh ? fresh : size() - 1 - (place - fresh)] = place;
      }
      fresh += isFresh ? 1 : 0;
    }
    group.sync();
    state.own[kSet] ^= 1;
    state.own[kFresh] = state.own[kIdle] < kPatience ? fresh : 0;
    state.own[kHeld] = state.own[kFresh] > 0 ? size() : size() / 2;
  }
};

}  // namespace annex::detail::optim
