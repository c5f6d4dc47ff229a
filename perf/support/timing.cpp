#include "support/timing.hpp"

#include <chrono>
#include <stdexcept>
#include <utility>

#ifdef ANNEX_WITH_CUDA
#include <cuda_runtime_api.h>
#endif

namespace annex::perf {
namespace {

bool isSlowAndWarm = false;  // of the benchmark that is running

void addOn(Backend backend, const std::string& name, const Body& body) {
  add(name, [=](benchmark::State& state) {
    setDefaultBackend(backend);
    body(state, Stream::Null());
  });
}

}  // namespace

void measure(benchmark::State& state, const std::function<double()>& timeOnce) {
  // A GPU needs three calls to load its kernels and build its graphs. Slow calls need no more than
  // one, before the first repetition.
  for (int call = 0; call < 3 && !isSlowAndWarm; ++call) isSlowAndWarm = timeOnce() > 1;
  while (state.KeepRunning()) state.SetIterationTime(timeOnce());
}

void check(bool condition, const std::string& failure) {
  if (!condition) throw std::runtime_error(failure);
}

double timeByClock(const Call& call) {
  const auto start = std::chrono::steady_clock::now();
  call();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double timeOnStream(Stream& stream, const Call& call) {
  stream.waitForCompletion();
#ifdef ANNEX_WITH_CUDA
  if (stream.backend() == Backend::CUDA) {
    auto* handle = static_cast<cudaStream_t>(stream.cudaPtr());
    const auto succeed = [](cudaError_t status) {
      check(status == cudaSuccess, cudaGetErrorString(status));
    };
    cudaEvent_t start = nullptr;
    cudaEvent_t stop = nullptr;
    float milliseconds = 0;
    succeed(cudaEventCreate(&start));
    succeed(cudaEventCreate(&stop));
    succeed(cudaEventRecord(start, handle));
    call();
    succeed(cudaEventRecord(stop, handle));
    succeed(cudaEventSynchronize(stop));
    succeed(cudaEventElapsedTime(&milliseconds, start, stop));
    succeed(cudaEventDestroy(start));
    succeed(cudaEventDestroy(stop));
    return milliseconds / 1000;
  }
#endif
  return timeByClock(call);
}

void measureOnStream(benchmark::State& state, Stream& stream, const Call& call) {
  measure(state, [&] { return timeOnStream(stream, call); });
}

void measureByClock(benchmark::State& state, const Call& call) {
  measure(state, [&] { return timeByClock(call); });
}

void add(const std::string& name, const std::function<void(benchmark::State&)>& body) {
  const auto guarded = [body, name](benchmark::State& state) {
    static std::string running;
    if (std::exchange(running, name) != name) isSlowAndWarm = false;
    try {
      body(state);
    } catch (const std::exception& error) {
      state.SkipWithError(error.what());
    }
  };
  benchmark::RegisterBenchmark(name.c_str(), guarded)
      ->UseManualTime()
      ->Unit(benchmark::kMillisecond)
      ->MinTime(0.05)
      ->Repetitions(5)
      ->ReportAggregatesOnly();
}

void addOnGpu(const std::string& name, const Body& body) {
  if (getCudaEnabledDeviceCount() > 0) addOn(Backend::CUDA, name + "/cuda", body);
}

void addOnBackends(const std::string& name, const Body& body) {
  addOnGpu(name, body);
  addOn(Backend::CPU, name + "/cpu", body);
}

int runBenchmarks(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  benchmark::AddCustomContext("gpu", getCudaEnabledDeviceCount() > 0
                                         ? Stream(Backend::CUDA).deviceInfo().name
                                         : "none: " + getCudaUnavailableReason());
  benchmark::AddCustomContext("opencv", cv::getVersionString());
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
  return 0;
}

}  // namespace annex::perf
