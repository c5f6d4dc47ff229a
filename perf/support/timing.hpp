// Registers and times benchmarks in the same way for every module.
#pragma once

#include <functional>
#include <string>

#include <benchmark/benchmark.h>

#include <annex/core.hpp>

namespace annex::perf {

using Call = std::function<void()>;

// Seconds from an idle stream to the end of the work that `call` enqueues, launches included:
// between two CUDA events on the GPU, by the clock on the CPU.
double timeOnStream(Stream& stream, const Call& call);
double timeByClock(const Call& call);

// These warm up, then fill `state` with timings.
void measure(benchmark::State& state, const std::function<double()>& timeOnce);
void measureOnStream(benchmark::State& state, Stream& stream, const Call& call);
void measureByClock(benchmark::State& state, const Call& call);

// Registers `name`, to be reported as the median of five repetitions. If `body` throws, for
// instance over a wrong result, the benchmark is reported as failed.
void add(const std::string& name, const std::function<void(benchmark::State&)>& body);

using Body = std::function<void(benchmark::State&, Stream&)>;

// Registers <name>/cuda, if there is a GPU. It runs as the default back end.
void addOnGpu(const std::string& name, const Body& body);
// The same, and <name>/cpu.
void addOnBackends(const std::string& name, const Body& body);

void check(bool condition, const std::string& failure);

// The main function, once everything is registered.
int runBenchmarks(int argc, char** argv);

}  // namespace annex::perf
