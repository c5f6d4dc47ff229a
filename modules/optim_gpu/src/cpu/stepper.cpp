// The CPU back end. Threads work on different runs or, if there is only one run, on different
// candidates.
#include "stepper.hpp"

#include <annex/detail/optim/algorithms.hpp>
#include <annex/detail/parallel_for.hpp>
#include <annex/detail/thread_group.hpp>

namespace annex::optim {
namespace {

using detail::parallelFor;

// The counterpart of GpuRunGroup. Only pick(), which evaluates the objective, uses other threads.
class CpuRunGroup : public detail::ThreadGroup<kBlockThreads> {
 public:
  template <typename Key>
  Pick pick(int count, Key key) {
    keys_.resize(count);
    parallelFor(count, [&](int i) { keys_[i] = key(Team(), i); });
    const auto least = std::min_element(keys_.begin(), keys_.end());
    return {*least, static_cast<int>(least - keys_.begin())};
  }

  template <typename Body>
  static void forTeams(int count, Body body) {
    for (int i = 0; i < count; ++i) body(Team(), i);
  }

  template <typename Term>
  static Sums sum(int count, Term term) {
    Sums total;
    for (int i = 0; i < count; ++i) total = total + term(i);
    return total;
  }

  template <typename T, typename IdAt>
  static void sort(const T* costs, int count, IdAt idAt, int* sorted) {
    for (int i = 0; i < count; ++i) sorted[i] = idAt(i);
    std::sort(sorted, sorted + count, [&](int a, int b) { return comesBefore(costs, a, b); });
  }

 private:
  std::vector<double> keys_;
};

template <typename T>
class CpuStepper final : public Stepper<T> {
 public:
  explicit CpuStepper(const Fused<T>* fused) : fused_(fused) {}

  void advance(const Job<T>& job) override {
    withAlgorithm<T>(job.settings.method, [&](auto tag) {
      parallelFor(job.settings.runs, [&](int run) {
        typename decltype(tag)::Type algorithm(job, job.states[run], run);
        advanceRun(job, algorithm);
      });
    });
  }

 private:
  template <typename Algorithm>
  void advanceRun(const Job<T>& job, Algorithm& algorithm) const {
    const State& state = algorithm.state;
    const int firstRow = job.mode == Mode::Fused ? 0 : job.batchRows[algorithm.run];
    CpuRunGroup group;
    for (int step = 0; step < job.steps && state.reason == 0; ++step) {
      const Pick best = group.pick(state.count, [&](Team team, int item) -> double {
        if (job.mode == Mode::Accept)
          return settle(algorithm, team, item, job.batchCostAt(firstRow + item));
        algorithm.propose(team, item);
        const T* x = algorithm.candidate(item);
        if (job.mode == Mode::Fused) return settle(algorithm, team, item, fused_->evaluate(x));
        algorithm.copyToBatch(team, x,
                              job.batch + detail::offsetOf(firstRow + item, job.settings.dims));
        return 0;
      });
      if (job.mode != Mode::Propose) finishStep(algorithm, group, best);
    }
  }

  const Fused<T>* fused_;
};

}  // namespace

template <typename T>
std::unique_ptr<Stepper<T>> makeCpuStepper(const Fused<T>* fused) {
  return std::make_unique<CpuStepper<T>>(fused);
}

template std::unique_ptr<Stepper<float>> makeCpuStepper(const Fused<float>*);
template std::unique_ptr<Stepper<double>> makeCpuStepper(const Fused<double>*);

}  // namespace annex::optim
