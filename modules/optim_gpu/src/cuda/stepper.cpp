// The CUDA back end: shares the GPU among the runs, and starts the objective's kernel.
#include "stepper.hpp"

#include <annex/detail/cuda/runtime.hpp>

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
      : stream_(stream),
        launcher_(fused != nullptr ? fused->launcher(stream) : batchLauncher<T>()) {}

  // The blocks of a run meet at barriers, so all blocks must be resident on the GPU at once.
  int blocksPerRun(const Job<T>& job) const override {
    constexpr int kTeams = kBlockThreads / 32;
    const detail::DeviceScope scope(stream_.device());
    if (detail::deviceAttribute(cudaDevAttrCooperativeLaunch) == 0) return 1;
    int perMultiprocessor = 0;
    check(launcher_->blocksPerMultiprocessor(job.settings.method, perMultiprocessor));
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
    check(launcher_->launch(job, stream_.cudaPtr()));
  }

 private:
  Stream& stream_;
  std::unique_ptr<Launcher<T>> launcher_;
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
    check(launcher->evaluate(candidates.ptr<T>(), candidates.rows, candidates.cols, costs.ptr<T>(),
                             queue.cudaPtr()));
  };
}

template BatchFunction::Callback cudaCallbackOf(const Fused<float>&, Stream&);
template BatchFunction::Callback cudaCallbackOf(const Fused<double>&, Stream&);
template std::unique_ptr<Stepper<float>> makeCudaStepper(const Fused<float>*, Stream&);
template std::unique_ptr<Stepper<double>> makeCudaStepper(const Fused<double>*, Stream&);

}  // namespace annex::optim
