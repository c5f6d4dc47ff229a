// Whole calls of minimize() on Rastrigin's function in float.
#include "support/optimizers.hpp"
#include "support/timing.hpp"

namespace annex::perf {
namespace {

void addSearch(const std::string& title, const std::string& name, int population, int dims,
               int generations, int runs = 1) {
  addOnBackends(cv::format("%s/%dx%d", title.c_str(), population, dims),
                [=](benchmark::State& state, Stream& stream) {
                  const int evaluations = population * (generations + 1);
                  const auto optimizer =
                      test::optimizerFor(name, test::Kind::Rastrigin, dims, evaluations, CV_32F);
                  optimizer->setPopulationSize(population);
                  optimizer->setRuns(runs);
                  measureByClock(state, [&] { optimizer->minimize(cv::noArray(), stream); });
                  const GlobalOptimizer::Result& result = optimizer->getResults()[0];
                  const double cost = optimizer->getFunction()->calc(result.x.ptr<double>());
                  check(result.evaluations == evaluations && result.cost < result.history[0].cost &&
                            std::abs(cost - result.cost) <= 1e-4 * (1 + cost),
                        "the result is not the cost of a better point");
                  state.counters["evaluations"] = {1.0 * evaluations * runs,
                                                   benchmark::Counter::kIsIterationInvariantRate};
                  state.counters["cost"] = result.cost;
                });
}

}  // namespace
}  // namespace annex::perf

int main(int argc, char** argv) {
  using annex::perf::addSearch;
  addSearch("de", "rand", 1024, 32, 1000);
  addSearch("de", "rand", 65536, 256, 100);
  addSearch("lshade", "lshade", 540, 30, 555);
  addSearch("lshade-264-runs", "lshade", 540, 30, 555, 264);
  addSearch("cma", "cma", 14, 30, 2000);
  addSearch("cma", "cma", 22, 512, 100);
  addSearch("cma-264-runs", "cma", 14, 30, 2000, 264);
  for (const char* name : {"scatter", "harmony", "foraging"}) addSearch(name, name, 16384, 256, 49);
  return annex::perf::runBenchmarks(argc, argv);
}
