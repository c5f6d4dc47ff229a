// The one kernel that runs all the algorithms. A launch advances every run by many steps, with a
// warp per candidate.
#pragma once

#include <type_traits>

#include <annex/detail/optim/algorithms.hpp>
#include <annex/detail/optim/run_group.cuh>

namespace annex::detail::optim {

// Stands for an objective that is evaluated between launches.
struct Batched {};

// For objectives that use one thread per candidate. A whole warp proposes up to 32 candidates one
// after another, and then each lane evaluates one of them.
template <typename T, typename Algorithm, typename Functor>
__device__ __forceinline__ Pick evaluateByThreads(const Algorithm& algorithm, GpuRunGroup& group,
                                                  const Functor& functor) {
  const Team team;
  const int count = algorithm.state.count;
  const int batch = lesser(divUp(count, group.teams()), team.size());
  Pick best;
  for (int first = group.team() * batch; first < count; first += group.teams() * batch) {
    const int size = lesser(batch, count - first);
    for (int i = 0; i < size; ++i) algorithm.propose(team, first + i);
    team.sync();
    T cost = 0;
    if (team.rank() < size)
      cost = functor(algorithm.candidate(first + team.rank()), algorithm.settings.dims);
    for (int i = 0; i < size; ++i)
      best = best +
             Pick{settle(algorithm, team, first + i, __shfl_sync(0xffffffffU, cost, i)), first + i};
  }
  return group.sumOfTeams(best, best.key < algorithm.state.best);
}

// Evaluates one step's candidates. Returns the best of them if it improves on the run's best cost,
// and otherwise a default Pick.
template <bool ByTeams, typename T, typename Algorithm, typename Functor>
__device__ __forceinline__ Pick evaluate(const Job<T>& job, const Algorithm& algorithm,
                                         GpuRunGroup& group, const Functor& functor) {
  if constexpr (std::is_same_v<Functor, Batched>) {
    const int first = job.batchRows[algorithm.run];
    return group.pick(
        algorithm.state.count,
        [&](Team team, int item) {
          return settle(algorithm, team, item, job.batchCostAt(first + item));
        },
        algorithm.state.best);
  } else if constexpr (ByTeams) {
    return group.pick(
        algorithm.state.count,
        [&](Team team, int item) {
          algorithm.propose(team, item);
          team.sync();
          const T* x = algorithm.candidate(item);
          return settle<T>(algorithm, team, item, functor(x, job.settings.dims, team));
        },
        algorithm.state.best);
  } else {
    return evaluateByThreads<T>(algorithm, group, functor);
  }
}

// Plain Differential Evolution is memory-bound, so it gains more from a second resident block than
// from more registers.
template <typename Algorithm>
constexpr int kLeastBlocks = std::is_same_v<Algorithm, Evolution<float, false>> ? 2 : 1;

template <typename Algorithm, bool ByTeams, typename T, typename Functor>
__global__ void __launch_bounds__(kBlockThreads, kLeastBlocks<Algorithm>)
    advanceKernel(const __grid_constant__ Job<T> job, const __grid_constant__ Functor functor) {
  __shared__ alignas(GpuRunGroup::Shared) unsigned char memory[sizeof(GpuRunGroup::Shared)];
  const int run = static_cast<int>(blockIdx.x) / job.blocksPerRun;
  State state = job.states[run];
  if (state.reason != 0) return;
  Algorithm algorithm(job, state, run);
  GpuRunGroup group(job.blocksPerRun, job.arrivals[run], job.slots, state.barriers,
                    *reinterpret_cast<GpuRunGroup::Shared*>(memory));
  constexpr bool kIsBatched = std::is_same_v<Functor, Batched>;
  if (!kIsBatched || job.mode != Mode::Propose) {
    for (int step = 0; step < job.steps && state.reason == 0; ++step)
      finishStep(algorithm, group, evaluate<ByTeams>(job, algorithm, group, functor));
    if (group.leads()) job.states[run] = state;
  }
  if constexpr (kIsBatched) {
    if (job.mode == Mode::Accept || state.reason != 0) return;
    for (int item = group.team(); item < state.count; item += group.teams()) {
      algorithm.propose(Team(), item);
      Team().sync();
      algorithm.copyToBatch(Team(), algorithm.candidate(item),
                            job.batch + offsetOf(job.batchRows[run] + item, job.settings.dims));
    }
  }
}

// Each run has `blocksPerRun` blocks, which stride over its candidates.
template <bool ByTeams, typename T, typename Functor>
__global__ void evaluateKernel(const PointBatch<T> batch, int blocksPerRun,
                               const __grid_constant__ Functor functor) {
  const int run = static_cast<int>(blockIdx.x) / blocksPerRun;
  const int block = static_cast<int>(blockIdx.x) % blocksPerRun;
  const int lanes = ByTeams ? Team().size() : 1;
  const int perBlock = static_cast<int>(blockDim.x) / lanes;
  int count = batch.rows;
  if (batch.states != nullptr) count = batch.states[run].reason == 0 ? batch.states[run].count : 0;
  for (int item = block * perBlock + static_cast<int>(threadIdx.x) / lanes; item < count;
       item += blocksPerRun * perBlock) {
    const size_t row = offsetOf(run, batch.rows) + item;
    if constexpr (ByTeams) {
      const T cost = functor(batch.points + row * batch.dims, batch.dims, Team());
      if (Team().rank() == 0) batch.costs[row] = cost;
    } else {
      batch.costs[row] = functor(batch.points + row * batch.dims, batch.dims);
    }
  }
}

template <typename T, typename Functor, bool ByTeams>
class KernelLauncher final : public Launcher<T> {
 public:
  explicit KernelLauncher(const Functor& functor) : functor_(functor) {}

  int blocksPerMultiprocessor(Method method, int& blocks) const override {
    return cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernelFor(method), kBlockThreads,
                                                         0);
  }

  int launch(const Job<T>& job, void* stream) const override {
    cudaLaunchAttribute together{};
    together.id = cudaLaunchAttributeCooperative;
    together.val.cooperative = job.blocksPerRun > 1 ? 1 : 0;
    const cudaLaunchConfig_t config{
        dim3(job.settings.runs * job.blocksPerRun), dim3(kBlockThreads), 0,
        static_cast<cudaStream_t>(stream),          &together,           1};
    return cudaLaunchKernelEx(&config, kernelFor(job.settings.method), job, functor_);
  }

  int evaluate([[maybe_unused]] const PointBatch<T>& batch,
               [[maybe_unused]] void* stream) const override {
    if constexpr (std::is_same_v<Functor, Batched>) {
      return cudaErrorNotSupported;
    } else {
      constexpr int kThreads = 128;
      constexpr int kMostBlocks = 4096;
      const int blocksPerRun = lesser(divUp(batch.rows, ByTeams ? kThreads / 32 : kThreads),
                                      divUp(kMostBlocks, batch.runs));
      const cudaLaunchConfig_t config{dim3(batch.runs * blocksPerRun),   dim3(kThreads), 0,
                                      static_cast<cudaStream_t>(stream), nullptr,        0};
      return cudaLaunchKernelEx(&config, evaluateKernel<ByTeams, T, Functor>, batch, blocksPerRun,
                                functor_);
    }
  }

 private:
  using Kernel = void (*)(Job<T>, Functor);
  static Kernel kernelFor(Method method) {
    if constexpr (std::is_same_v<Functor, Batched>) {
      return withAlgorithm<T>(method, [](auto tag) -> Kernel {
        return advanceKernel<typename decltype(tag)::Type, ByTeams, T, Functor>;
      });
    } else {
      return method == Method::Evolution ? advanceKernel<Evolution<T, false>, ByTeams, T, Functor>
                                         : advanceKernel<Evolution<T, true>, ByTeams, T, Functor>;
    }
  }

  Functor functor_;
};

}  // namespace annex::detail::optim
