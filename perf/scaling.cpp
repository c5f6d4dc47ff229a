// Each module at its usual size and at ten times that: a whole call, new objects included.
#include "support/jobs.hpp"
#include "support/timing.hpp"

namespace annex::perf {
namespace {

void addJob(const test::Job& job, int times) {
  struct Prepared {
    std::string name;
    Stream stream;
    test::JobCall call;
  };
  static std::unique_ptr<Prepared> kept;
  const std::string name = cv::format("scale/%s/%dx", job.name.c_str(), times);
  addOnBackends(name, [=](benchmark::State& state, Stream& stream) {
    if (!kept || kept->name != name || kept->stream.backend() != stream.backend()) {
      kept = std::make_unique<Prepared>();
      kept->call = job.prepare(times * job.usual, kept->stream);
      kept->name = name;
    }
    measureByClock(state, [&] { kept->call(kept->stream); });
    state.counters["size"] = times * job.usual;
    state.counters["peak_bytes"] = static_cast<double>(kept->stream.memoryUsage().peak);
  });
}

}  // namespace
}  // namespace annex::perf

int main(int argc, char** argv) {
  for (const annex::test::Job& job : annex::test::allJobs()) {
    for (const int times : {1, 10}) annex::perf::addJob(job, times);
  }
  return annex::perf::runBenchmarks(argc, argv);
}
