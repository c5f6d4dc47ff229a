// The CUDA back end: shares the GPU among the runs, and starts the objective's kernel.
#include "stepper.hpp"

#include <utility>

#include <annex/detail/arrays.hpp>
#include <annex/detail/cuda/runtime.hpp>
#include <annex/detail/device_array.hpp>

#include "test_functions.hpp"

namespace annex::optim {
namespace {

void check(int status) {
  detail::checkCuda(static_cast<cudaError_t>(status), "starting the optimiser");
}

template <typename T>
class CudaStepper final : public Stepper<T> {
 public:
  CudaStepper(const Fused<T>* fused, Stream& stream)
      : stream_(stream), objective_(fused != nullptr ? fused->launcher(stream) : nullptr) {}

  // The blocks of a run meet at barriers, so all blocks must be resident on the GPU at once.
  int blocksPerRun(const Job<T>& job) const override {
    constexpr int kTeams = kBlockThreads / 32;
    const detail::DeviceScope scope(stream_.device());
    if (detail::deviceAttribute(cudaDevAttrCooperativeLaunch) == 0) return 1;
    int perMultiprocessor = 0;
    check(launcherOf(job).blocksPerMultiprocessor(job.settings.method, perMultiprocessor));
    const int resident = perMultiprocessor * detail::multiprocessors();
    // CMA-ES has many barriers a step, and mostly far fewer items than it has room for.
    const bool isCma = job.settings.method == Method::Cma;
    const int full = isCma ? std::max(1, job.settings.population / (4 * kTeams))
                           : detail::divUp(job.sizes.items, kTeams);
    // Half-empty blocks finish a step sooner, as long as each has a multiprocessor to itself.
    const int spread = std::min(2 * full, detail::multiprocessors() / job.settings.runs);
    return std::clamp(resident / job.settings.runs, 1, full == 1 ? 1 : std::max(full, spread));
  }

  void advance(const Job<T>& job) override {
    const detail::DeviceScope scope(stream_.device());
    if (objective_ && !fusesObjective(job.settings.method)) return takeTurns(job);
    check(launcherOf(job).launch(job, stream_.cudaPtr()));
  }

 private:
  const Launcher<T>& launcherOf(const Job<T>& job) const {
    return objective_ && fusesObjective(job.settings.method) ? *objective_ : *batched_;
  }

  // Enqueues all the steps without waiting for any. Each run has a fixed part of the batch, since
  // only the device knows how many candidates a step has.
  void takeTurns(Job<T> job) {
    const int runs = job.settings.runs;
    const int rows = job.sizes.items;
    if (costs_.size() != detail::offsetOf(runs, rows)) {
      detail::Context& context = detail::contextOf(stream_);
      std::vector<int> firstRows(runs);
      for (int run = 0; run < runs; ++run) firstRows[run] = run * rows;
      firstRows_ = {context, firstRows};
      costs_ = {context, detail::offsetOf(runs, rows)};
      points_ = {context, costs_.size() * job.settings.dims};
    }
    job.batchRows = firstRows_.data();
    job.batch = points_.data();
    job.batchCosts = costs_.data();
    const int steps = std::exchange(job.steps, 1);
    for (int step = 0; step <= steps; ++step) {
      job.mode = step == 0 ? Mode::Propose : step < steps ? Mode::AcceptAndPropose : Mode::Accept;
      check(batched_->launch(job, stream_.cudaPtr()));
      if (step == steps) break;
      check(objective_->evaluate(
          {job.batch, costs_.data(), job.settings.dims, rows, runs, job.states},
          stream_.cudaPtr()));
    }
  }

  Stream& stream_;
  std::unique_ptr<Launcher<T>> objective_;
  std::unique_ptr<Launcher<T>> batched_ = batchLauncher<T>();
  detail::Array<int> firstRows_;
  detail::Array<T> points_;
  detail::Array<T> costs_;
};

}  // namespace

template <typename T>
std::unique_ptr<Stepper<T>> makeCudaStepper(const Fused<T>* fused, Stream& stream) {
  return std::make_unique<CudaStepper<T>>(fused, stream);
}

template <typename T>
BatchFunction::Callback cudaCallbackOf(const Fused<T>& fused, Stream& stream) {
  const std::shared_ptr<Launcher<T>> launcher = fused.launcher(stream);
  return [launcher](const GpuMat& candidates, GpuMat& costs, Stream& queue) {
    const detail::DeviceScope scope(queue.device());
    check(launcher->evaluate(
        {candidates.ptr<T>(), costs.ptr<T>(), candidates.cols, candidates.rows}, queue.cudaPtr()));
  };
}

template BatchFunction::Callback cudaCallbackOf(const Fused<float>&, Stream&);
template BatchFunction::Callback cudaCallbackOf(const Fused<double>&, Stream&);
template std::unique_ptr<Stepper<float>> makeCudaStepper(const Fused<float>*, Stream&);
template std::unique_ptr<Stepper<double>> makeCudaStepper(const Fused<double>*, Stream&);

}  // namespace annex::optim
