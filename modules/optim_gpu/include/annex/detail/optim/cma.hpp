// CMA-ES as in Hansen's tutorial (2016), with negative weights and restarts. It samples through the
// Cholesky factor of the covariance, so it needs no eigenvectors. In many dimensions it learns only
// the diagonal.
//
// A candidate is fold(mean + sigma * width * y), with y = factor * z for a standard normal z. The
// first step only scatters a population, whose best point becomes the mean. Whatever T is, the
// distribution is kept in double.
#pragma once

#include <annex/detail/math/cholesky.hpp>
#include <annex/detail/optim/cma_restarts.hpp>
#include <annex/detail/optim/population.hpp>

namespace annex::detail::optim {

template <typename T>
class Cma : public Population<T> {
  static constexpr int kLargestFull = 512;

  struct Scalars {
    double sigma;
    double positiveSum;  // of the raw weights
    double negativeSum;
    double effective;  // the variance effective selection mass, mu_eff
    double negativeEffective;
    Descent descent;
    Restarts restarts;
  };
  static constexpr int kScalars = sizeof(Scalars) / sizeof(double);

  // Every thread computes these in each generation, and most GPUs are slow in double.
  struct Rates {
    float sigma;
    float damping;
    float path;
    float rankOne;
    float rankMu;
    float negative;  // the sum of the negative weights' magnitudes
  };

 public:
  using Population<T>::Population;
  using Population<T>::settings;
  using Population<T>::state;
  static constexpr bool kKeepsBest = false;

  // Restarts grow the population, as far as the budget and some megabytes allow.
  ANNEX_HD static int mostItems(const Settings& settings) {
    if (settings.restarts == 0) return settings.population;
    return greater(settings.population,
                   lesser(lesser(settings.budget / 100, 4096), (1 << 18) / settings.dims));
  }
  static Sizes sizes(const Settings& settings) {
    const int items = mostItems(settings);
    const int n = settings.dims;
    const int doubles =
        kScalars + 3 * n + 2 * (n <= kLargestFull ? n * n : n) + items * (2 * n + 2);
    return {items, items, items, doubles * (std::is_same_v<T, float> ? 2 : 1), items};
  }

  // It decides by itself when it has converged.
  ANNEX_HD int members() const { return 0; }
  ANNEX_HD const T* member(int) const { return nullptr; }
  ANNEX_HD T* candidate(int item) const { return this->row(item); }

  ANNEX_HD void propose(Team team, int item) const {
    T* x = candidate(item);
    if (state.step == 0) return this->scatter(team, item, x);
    double* z = normalOf(item);
    double squares = 0;
    for (int first = 4 * team.rank(); first < dims(); first += 4 * team.size()) {
      const Draw random = this->draw(item, 0, first);
      for (int i = 0; i < 4 && first + i < dims(); ++i) {
        const float angle = 6.2831853F * random.unit<float>(i | 1);
        z[first + i] =
            sqrtf(-2 * logf(random.unit<float>(i & 2))) * (i % 2 == 0 ? cosf(angle) : sinf(angle));
        squares += z[first + i] * z[first + i];
      }
    }
    squares = team.sum(squares);
    if (team.rank() == 0) normalSquares()[item] = squares;
    team.sync();
    const double sigma = scalars().sigma;
    double* y = stepOf(item);
    const bool addsRows = isFull() && team.size() == 1;
    if (addsRows) multiplyByRows(z, y);
    this->forDims(team, [&](int d) {
      if (!addsRows) {
        double sum = isFull() ? 0 : factor()[d] * z[d];
        for (int k = 0; k <= d && isFull(); ++k) sum += factor()[k * dims() + d] * z[k];
        y[d] = sum;
      }
      x[d] = fold(d, mean()[d] + sigma * this->width(d) * y[d]);
    });
  }

  ANNEX_HD void accept(Team team, int item, T cost) const {
    if (team.rank() == 0) this->costs()[item] = cost;
  }

  // Every thread works on its own, equal copy of the scalars.
  template <typename Group>
  ANNEX_HD int finish(Group& group, int /*best*/) {
    Scalars own = scalars();
    group.sort(this->costs(), state.count, [](int item) { return item; }, this->numbers());
    int population = state.count;
    if (state.step == 0) {
      begin(group, own, population, 1, firstMean());
    } else if (!learn(group, own) || isOver(group, own)) {
      if (state.own[kRestarts]++ == settings.restarts) return 0;
      const Restarts::Start start =
          own.restarts.next(settings.population, mostItems(settings), dims(), state.evaluations,
                            settings.budget, this->draw(0, 1));
      begin(group, own, population = start.population, start.stepFactor, nullptr);
    }
    if (group.leads()) scalars() = own;
    group.sync();
    return population;
  }

 private:
  enum Own { kGeneration, kRestarts };

  ANNEX_HD int dims() const { return settings.dims; }
  ANNEX_HD bool isFull() const { return dims() <= kLargestFull; }
  ANNEX_HD int entries() const { return isFull() ? dims() * dims() : dims(); }
  ANNEX_HD int diagonalAt(int d) const { return isFull() ? d * (dims() + 1) : d; }

  ANNEX_HD Scalars& scalars() const { return *reinterpret_cast<Scalars*>(this->reals()); }
  ANNEX_HD double* mean() const { return reinterpret_cast<double*>(this->reals()) + kScalars; }
  ANNEX_HD double* sigmaPath() const { return mean() + dims(); }
  ANNEX_HD double* path() const { return mean() + 2 * dims(); }
  // Only its upper triangle is kept.
  ANNEX_HD double* covariance() const { return mean() + 3 * dims(); }
  // The upper triangle is the factor's transpose, so that neighbours in y read neighbours here.
  ANNEX_HD double* factor() const { return covariance() + entries(); }
  ANNEX_HD double* normalSquares() const { return factor() + entries(); }
  // By rank. The negative ones are for the covariance alone.
  ANNEX_HD double* weights() const { return normalSquares() + this->job.sizes.items; }
  ANNEX_HD double* normalOf(int item) const {
    return weights() + this->job.sizes.items + offsetOf(item, 2 * dims());
  }
  ANNEX_HD double* stepOf(int item) const { return normalOf(item) + dims(); }
  ANNEX_HD int ranked(int rank) const { return this->numbers()[rank]; }

  // y = factor * z for one thread, in an order that a CPU can vectorise.
  ANNEX_HD void multiplyByRows(const double* z, double* y) const {
    const int n = dims();
    for (int d = 0; d < n; ++d) y[d] = 0;
    for (int k = 0; k < n; ++k) {
      const double* row = factor() + k * n;
      const double weight = z[k];
      for (int d = k; d < n; ++d) y[d] += row[d] * weight;
    }
  }

  // Maps the whole line into the bounds by reflection. Within a margin of each bound the map is a
  // parabola, which turns a minimum on the bound into a smooth one.
  ANNEX_HD double marginAt(int d, double bound) const {
    return lesser<double>(this->width(d), 1 + fabs(bound)) / 20;
  }
  ANNEX_HD T fold(int d, double value) const {
    const double lower = this->job.lower[d];
    const double upper = this->job.upper[d];
    const double below = marginAt(d, lower);
    const double above = marginAt(d, upper);
    if (below == 0) return this->job.lower[d];
    const double first = lower - below;
    const double last = upper + above;
    if (value < first || value > last) {
      const double along = fmod(fabs(value - first), 2 * (last - first));
      value = first + lesser(along, 2 * (last - first) - along);
    }
    if (value < lower + below) {
      value = lower + (value - first) / (4 * below) * (value - first);
    } else if (value > upper - above) {
      value = upper - (last - value) / (4 * above) * (last - value);
    }
    return this->within(d, static_cast<T>(value));
  }
  ANNEX_HD double unfold(int d, double x) const {
    const double lower = this->job.lower[d];
    const double upper = this->job.upper[d];
    const double below = marginAt(d, lower);
    const double above = marginAt(d, upper);
    if (x < lower + below) return lower - below + 2 * sqrt(below) * sqrt(x - lower);
    return x > upper - above ? upper + above - 2 * sqrt(above) * sqrt(upper - x) : x;
  }

  // The best of the caller's points if there are any, else of all.
  ANNEX_HD const T* firstMean() const {
    int rank = 0;
    while (this->job.guesses > 0 && ranked(rank) >= this->job.guesses) ++rank;
    return candidate(ranked(rank));
  }

  ANNEX_HD static double rawWeight(int rank, int population) {
    return log((population + 1.0) / (2 * rank + 2));
  }

  // Starts a descent from a point or, if that is null, from a random one.
  template <typename Group>
  ANNEX_HD void begin(Group& group, Scalars& own, int population, double stepFactor,
                      const T* from) {
    const Sums sums = group.sum(population, [&](int rank) {
      const double raw = rawWeight(rank, population);
      return raw > 0 ? Sums{{raw, raw * raw, 0, 0}} : Sums{{0, 0, -raw, raw * raw}};
    });
    const double* all = sums.values;
    own = {settings.stepSize * stepFactor, all[0], all[2],      all[0] * all[0] / all[1],
           all[2] * all[2] / all[3],       {},     own.restarts};
    state.own[kGeneration] = 0;
    group.forThreads(dims(), [&](int d) {
      const T share = T(0.1) + T(0.8) * this->draw(0, 2, d).template unit<T>(0);
      mean()[d] = unfold(d, from != nullptr ? from[d] : this->at(d, share));
      sigmaPath()[d] = path()[d] = 0;
    });
    group.forThreads(entries(), [&](int i) {
      covariance()[i] = factor()[i] = !isFull() || i % (dims() + 1) == 0 ? 1 : 0;
    });
  }

  ANNEX_HD Rates ratesOf(const Scalars& own) const {
    const auto n = static_cast<float>(dims());
    const auto mu = static_cast<float>(own.effective);
    // A diagonal has fewer entries to learn.
    const float faster = isFull() ? 1 : (n + 2) / 3;
    Rates rates{};
    rates.sigma = (mu + 2) / (n + mu + 3);
    rates.damping = 1 + rates.sigma + 2 * (sqrtf(greater(1.0F, (mu - 1) / (n + 1))) - 1);
    rates.path = (4 + mu / n) / (n + 4 + 2 * mu / n);
    rates.rankOne = faster * 2 / ((n + 1.3F) * (n + 1.3F) + mu);
    rates.rankMu =
        lesser(1 - rates.rankOne, faster * 2 * (mu - 1.75F + 1 / mu) / ((n + 2) * (n + 2) + mu));
    // The last bound keeps the covariance positive definite.
    rates.negative =
        lesser(lesser(1 + rates.rankOne / rates.rankMu,
                      1 + 2 * static_cast<float>(own.negativeEffective) / (mu + 2)),
               (1 - rates.rankOne - rates.rankMu) / ((isFull() ? n : 50) * rates.rankMu));
    return rates;
  }

  // One generation's update. Returns false if the covariance has become singular.
  template <typename Group>
  ANNEX_HD bool learn(Group& group, Scalars& own) {
    const auto n = static_cast<float>(dims());
    const auto mu = static_cast<float>(own.effective);
    const Rates rates = ratesOf(own);
    const int generation = ++state.own[kGeneration];
    group.forThreads(state.count, [&](int rank) {
      const double raw = rawWeight(rank, state.count);
      weights()[rank] =
          raw >= 0 ? raw / own.positiveSum
                   : raw / own.negativeSum * rates.negative * n / normalSquares()[ranked(rank)];
    });
    group.sync();
    const double sigmaGain = sqrtf(rates.sigma * (2 - rates.sigma) * mu);
    const auto squares =
        static_cast<float>(group
                               .sum(dims(),
                                    [&](int d) {
                                      double& value = sigmaPath()[d];
                                      value = (1 - rates.sigma) * value + sigmaGain * recombined(d);
                                      return Sums{{value * value}};
                                    })
                               .values[0]);
    // While the step size is still growing fast, the path is left out.
    const bool isSteady =
        squares / (1 - powf(1 - rates.sigma, 2 * static_cast<float>(generation))) <
        n * (2 + 4 / (n + 1));
    const float pathRate = rates.path * (2 - rates.path);
    group.forThreads(dims(), [&](int d) {
      const double y = recombined(dims() + d);
      mean()[d] += own.sigma * this->width(d) * y;
      path()[d] = (1 - rates.path) * path()[d] + (isSteady ? sqrtf(pathRate * mu) * y : 0);
    });
    group.sync();
    const float expected = sqrtf(n) * (1 - 1 / (4 * n) + 1 / (21 * n * n));
    own.sigma *= expf(lesser(1.0F, rates.sigma / rates.damping * (sqrtf(squares) / expected - 1)));
    const double kept = greater(0.0, 1.0 - (rates.rankOne * (isSteady ? 1 : 1 - pathRate) +
                                            rates.rankMu * (1 - rates.negative)));
    updateCovariance(group, rates, kept, own.sigma);
    // The covariance changes so slowly that a factor serves for several generations.
    const int lifetime = 1 + static_cast<int>(0.5F / (n * (rates.rankOne + rates.rankMu)));
    return !isFull() || generation % lifetime != 0 || factorCovariance(group);
  }

  // The weighted mean of the better half's z and, from dims() on, of their y.
  ANNEX_HD double recombined(int index) const {
    double sum = 0;
    for (int rank = 0; rank < state.count / 2; ++rank)
      sum += weights()[rank] * normalOf(ranked(rank))[index];
    return sum;
  }

  template <typename Group>
  ANNEX_HD void updateCovariance(Group& group, const Rates& rates, double kept,
                                 double sigma) const {
    const auto update = [&](int a, int b, double sum) {
      const int i = isFull() ? a * dims() + b : a;
      double value =
          kept * covariance()[i] + rates.rankOne * path()[a] * path()[b] + rates.rankMu * sum;
      if (a == b && this->isInteger(a)) {
        // So that an integer variable keeps trying its neighbours.
        const double least = lesser(0.3, 0.15 + 1.0 / dims()) / (sigma * this->width(a));
        value = greater(value, least * least);
      }
      covariance()[i] = isFull() ? value : greater(value, covariance()[i] / 2);
      if (!isFull()) factor()[i] = sqrt(covariance()[i]);
    };
#ifndef __CUDA_ARCH__
    // The same sums, a row at a time, which vectorises.
    if (isFull()) {
      const int n = dims();
      group.forThreads(n, [&](int a) {
        double sums[kLargestFull];
        for (int b = a; b < n; ++b) sums[b] = 0;
        for (int rank = 0; rank < state.count; ++rank) {
          const double* y = stepOf(ranked(rank));
          const double weight = weights()[rank] * y[a];
          for (int b = a; b < n; ++b) sums[b] += weight * y[b];
        }
        for (int b = a; b < n; ++b) update(a, b, sums[b]);
      });
      return group.sync();
    }
#endif
    group.forThreads(entries(), [&](int i) {
      const int a = isFull() ? i / dims() : i;
      const int b = isFull() ? i % dims() : i;
      if (b < a) return;
      double sum = 0;
      for (int rank = 0; rank < state.count; ++rank) {
        const double* y = stepOf(ranked(rank));
        sum += weights()[rank] * y[a] * y[b];
      }
      update(a, b, sum);
    });
    group.sync();
  }

  // Eliminates in the upper triangle, with a team per row, and scales the rows at the end.
  template <typename Group>
  ANNEX_HD bool factorCovariance(Group& group) const {
    const int n = dims();
    double* upper = factor();
    group.forThreads(entries(), [&](int i) { upper[i] = covariance()[i]; });
    group.sync();
    const auto pivotOf = [&](int k, double rest) {
      return rest > 4 * DBL_EPSILON * covariance()[diagonalAt(k)] ? rest : 0;
    };
    return factorCholesky(
        group, n, [&](int row, int col) -> double& { return upper[col * n + row]; }, pivotOf);
  }

  template <typename Group>
  ANNEX_HD bool isOver(Group& group, Scalars& own) const {
    // Wider steps would mostly be folded back.
    constexpr double kWidestStep = 1.0 / 3;
    const auto deviationOf = [&](int d) { return sqrt(covariance()[diagonalAt(d)]); };
    const Sums counts = group.sum(dims(), [&](int d) {
      const double step =
          this->isInteger(d) || this->width(d) == 0 ? 0 : own.sigma * deviationOf(d);
      return Sums{{step * this->width(d) > this->tolerance(d, mean()[d]) ? 1.0 : 0.0,
                   step > 0 ? 1.0 : 0.0, step > kWidestStep ? 1.0 : 0.0}};
    });
    if (counts.values[2] > 0) own.sigma *= 0.8;
    const double best = this->costs()[ranked(0)];
    const Descent::Generation now{state.own[kGeneration] - 1, 10 + 30 * dims() / state.count, best,
                                  this->costs()[ranked(state.count / 2)]};
    // A violation is not on the scale of the costs.
    const double record = best < Feasibility<T>::kBand ? state.best : best;
    const bool hasSettled =
        own.descent.isOver(now, record, sizeof(T) == sizeof(float) ? FLT_EPSILON : DBL_EPSILON);
    return hasSettled || (counts.values[0] == 0 && counts.values[1] > 0) || !(own.sigma > DBL_MIN);
  }
};

}  // namespace annex::detail::optim
