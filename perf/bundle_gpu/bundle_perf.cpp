// Whole adjustments with the default settings, from host arrays. The problems are the BAL files in
// the data set `bal`, and each must end within 0.1% of its best known cost.
#include <numeric>

#include "annex_bundle/bal.hpp"
#include "reference/ceres_bundle.hpp"
#include "support/folders.hpp"
#include "support/timing.hpp"

namespace annex::perf {
namespace {

using test::BundleProblem;

const BundleProblem& problemIn(const std::filesystem::path& file) {
  static std::filesystem::path loaded;
  static BundleProblem problem;
  if (loaded == file) return problem;
  const apps::BalProblem bal = apps::BalProblem::read(loaded = file);
  problem = {bal.cameras,      std::vector<int>(bal.poses.size()),    bal.poses, bal.points,
             bal.observations, {bal.pixels.begin(), bal.pixels.end()}};
  std::iota(problem.imageCameras.begin(), problem.imageCameras.end(), 0);
  return problem;
}

void timeAdjuster(benchmark::State& state, const BundleProblem& start, double enough) {
  BundleProblem problem = start;
  BundleSummary summary;
  measure(state, [&] {
    problem.cameras = start.cameras;
    problem.poses = start.poses;
    problem.points = start.points;
    return timeByClock([&] { summary = problem.adjust({}); });
  });
  state.counters["iterations"] = static_cast<double>(summary.costs.size() - 1);
  state.counters["cost"] = summary.costs.back();
  check(problem.cost() <= enough, "the cost is too high");
}

void addAll() {
  for (const auto& row : {std::pair("ladybug-49", 13344.32),
                          {"trafalgar-39", 60438.90},
                          {"orbit-300", 200462.8},
                          {"survey-1800", 885298},
                          {"city-10000", 2654568}}) {
    const std::string name = row.first;
    const double enough = 1.001 * row.second;
    const std::filesystem::path file = test::dataFolder() / "bal" / (name + ".txt");
    if (!std::filesystem::exists(file)) continue;
    addOnBackends("bundle/" + name, [=](benchmark::State& state, Stream& /*stream*/) {
      timeAdjuster(state, problemIn(file), enough);
    });
#ifdef ANNEX_WITH_CERES
    add("bundle/" + name + "/ceres", [=](benchmark::State& state) {
      const BundleProblem& start = problemIn(file);
      measureByClock(state, [&] {
        check(test::adjustWithCeres(start, {}, enough) <= enough, "the cost is too high");
      });
    });
#endif
  }
}

}  // namespace
}  // namespace annex::perf

int main(int argc, char** argv) {
  annex::perf::addAll();
  return annex::perf::runBenchmarks(argc, argv);
}
