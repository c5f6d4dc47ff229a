// Compares the five optimisers on a test function, and draws their convergence.
#include <iostream>

#include <annex/optim_gpu.hpp>

#include "annex_optim/chart.hpp"
#include "common/files.hpp"
#include "common/program.hpp"

namespace annex::apps {
namespace {

const std::map<std::string, std::pair<TestFunction::Kind, double>> kFunctions{
    {"sphere", {TestFunction::Kind::Sphere, 100}},
    {"rosenbrock", {TestFunction::Kind::Rosenbrock, 30}},
    {"rastrigin", {TestFunction::Kind::Rastrigin, 5.12}},
    {"ackley", {TestFunction::Kind::Ackley, 32}},
    {"griewank", {TestFunction::Kind::Griewank, 600}}};

struct Options {
  std::string function = "rastrigin";
  int dims = 30;
  int evaluations = 300000;
  int population = 0;
  int seed = 0;
  bool single = false;
  bool polishes = false;
  Path picture;
};

void run(const Options& options) {
  // Where the chart ends; a cost can reach 0.
  constexpr double kLeastDrawn = 1e-12;
  checkOutputs({options.picture}, {});
  requirePictureName(options.picture);
  const auto [kind, bound] = kFunctions.at(options.function);
  std::vector<double> shift(options.dims);
  for (int i = 0; i < options.dims; ++i) shift[i] = 0.4 * bound * std::sin(i + 1);
  const auto function = TestFunction::create(kind, shift, options.single ? CV_32F : CV_64F);
  const std::vector<std::pair<const char*, cv::Ptr<GlobalOptimizer>>> optimizers{
      {"diff. evolution", DifferentialEvolution::create()},
      {"scatter search", ScatterSearch::create()},
      {"harmony search", HarmonySearch::create()},
      {"bact. foraging", BacterialForaging::create()},
      {"CMA-ES", CmaEs::create()}};
  announceBackend();
  std::vector<Curve> curves;
  for (const auto& [name, optimizer] : optimizers) {
    optimizer->setFunction(function);
    optimizer->setBounds(-bound, bound);
    optimizer->setPopulationSize(options.population);
    optimizer->setSeed(options.seed);
    optimizer->setPolishing(options.polishes);
    optimizer->setTermCriteria({cv::TermCriteria::COUNT, options.evaluations, 0});
    Progress progress("evaluations", options.evaluations);
    const Stopwatch clock;
    optimizer->setProgressCallback([&](const ProgressReport& report) {
      if (clock.milliseconds() > 1000) progress.show(report.done);
      return true;
    });
    cv::Mat x;
    const double cost = optimizer->minimize(x);
    progress.clear();
    std::cout << cv::format("%-16s cost %-12.6g in %.1f ms\n", name, cost, clock.milliseconds());
    curves.push_back({name, {}});
    for (const GlobalOptimizer::Improvement& point : optimizer->getResults()[0].history)
      curves.back().points.emplace_back(point.evaluations, std::max(point.cost, kLeastDrawn));
  }
  if (options.picture.empty()) return;
  const std::string title =
      cv::format("Best cost on %s in %d dimensions", options.function.c_str(), options.dims);
  writePicture(options.picture, drawChart(curves, title, "evaluations"));
}

}  // namespace
}  // namespace annex::apps

int main(int argc, char** argv) {
  using namespace annex::apps;
  Options options;
  const auto declare = [&](CLI::App& app) {
    app.option_defaults()->always_capture_default();
    app.add_option("function,--function", options.function, "What to minimise")
        ->transform(CLI::IsMember(kFunctions, CLI::ignore_case));
    app.add_option("--dims", options.dims, "Dimensions")->check(CLI::Range(1, 1 << 20));
    app.add_option("--evaluations", options.evaluations, "For each optimiser")
        ->check(CLI::PositiveNumber);
    app.add_option("--population", options.population, "0 for each optimiser's default");
    app.add_option("--seed", options.seed, "For the random numbers");
    app.add_flag("--float", options.single, "Single precision, not double");
    app.add_flag("--polish", options.polishes, "End with a local search");
    app.add_option("-o,--output", options.picture, "A picture of the convergence");
  };
  return runProgram("annex_optim", "Compares five global optimisers", argc, argv, declare, [&] {
    run(options);
    return 0;
  });
}
