// Python owns the loop, so only ask and tell are bound.
#include <map>
#include <mutex>

#include <nanobind/stl/map.h>

#include <annex/optim_gpu.hpp>

#include "arrays.hpp"
#include "module.hpp"

namespace annex::python {
namespace {

using Settings = std::map<std::string, double>;

// Applies the settings that are named, and refuses those that the optimiser does not have.
class Setter {
 public:
  explicit Setter(Settings settings) : left_(std::move(settings)) {}

  template <typename Optimizer, typename Owner, typename Value>
  void apply(const cv::Ptr<Optimizer>& optimizer, const char* name, void (Owner::*set)(Value)) {
    if (const auto setting = left_.extract(name))
      (*optimizer.*set)(cv::saturate_cast<Value>(setting.mapped()));
  }

  void finish(const std::string& method) const {
    if (!left_.empty())
      throw nb::type_error((method + " has no option '" + left_.begin()->first + "'").c_str());
  }

 private:
  Settings left_;
};

cv::Ptr<GlobalOptimizer> create(const std::string& method, Setter& setter) {
  if (method == "cma_es") {
    const auto optimizer = CmaEs::create();
    setter.apply(optimizer, "step_size", &CmaEs::setStepSize);
    setter.apply(optimizer, "restarts", &CmaEs::setRestarts);
    return optimizer;
  }
  if (method == "scatter_search") {
    const auto optimizer = ScatterSearch::create();
    setter.apply(optimizer, "local_steps", &ScatterSearch::setLocalSteps);
    return optimizer;
  }
  if (method == "harmony_search") {
    const auto optimizer = HarmonySearch::create();
    setter.apply(optimizer, "memory_rate", &HarmonySearch::setMemoryRate);
    setter.apply(optimizer, "pitch_rate", &HarmonySearch::setPitchRate);
    return optimizer;
  }
  if (method == "bacterial_foraging") {
    const auto optimizer = BacterialForaging::create();
    setter.apply(optimizer, "lifetime", &BacterialForaging::setLifetime);
    setter.apply(optimizer, "dispersal_rate", &BacterialForaging::setDispersalRate);
    setter.apply(optimizer, "swarming", &BacterialForaging::setSwarming);
    return optimizer;
  }
  using Strategy = DifferentialEvolution::Strategy;
  if (method == "lshade") return DifferentialEvolution::create();
  const auto optimizer =
      DifferentialEvolution::create(method == "rand1bin" ? Strategy::Rand1Bin : Strategy::Best1Bin);
  setter.apply(optimizer, "weight", &DifferentialEvolution::setWeight);
  setter.apply(optimizer, "dither", &DifferentialEvolution::setDither);
  setter.apply(optimizer, "crossover", &DifferentialEvolution::setCrossover);
  return optimizer;
}

class Session {
 public:
  // `bounds` has the lower ones and then the upper ones. `budget` 0 is the default.
  Session(const std::string& method, const Settings& settings, const Array& bounds,
          const Array& guesses, const std::vector<int>& integers, int budget, double epsilon,
          bool polishes, int depth, Queue& queue) {
    Setter setter(settings);
    const cv::Ptr<GlobalOptimizer> optimizer = create(method, setter);
    setter.apply(optimizer, "population", &GlobalOptimizer::setPopulationSize);
    setter.apply(optimizer, "runs", &GlobalOptimizer::setRuns);
    setter.apply(optimizer, "seed", &GlobalOptimizer::setSeed);
    setter.finish(method);
    optimizer->setBounds(bounds.host.row(0), bounds.host.row(1));
    optimizer->setInitialPopulation(guesses.host);
    optimizer->setIntegerVariables(integers);
    optimizer->setPolishing(polishes);
    optimizer->setTermCriteria(
        {cv::TermCriteria::EPS + (budget != 0 ? cv::TermCriteria::COUNT : 0), budget, epsilon});
    session_ = optimizer->start(bounds.host.cols, depth, queue.stream());
  }
  Session(const std::string& path, Queue& queue)
      : session_(OptimizerSession::load(path, queue.stream())) {}

  // Empty once the search has ended.
  Array ask(const Queue& queue) {
    const std::scoped_lock lock(mutex_);
    return queue.result([&](cv::OutputArray candidates) { session_->ask(candidates); });
  }

  void tell(const Array& costs, const Array& constraints) {
    const std::scoped_lock lock(mutex_);
    session_->tell(costs.in(), constraints.in());
  }

  void endGlobalSearch() {
    const std::scoped_lock lock(mutex_);
    session_->endGlobalSearch();
  }

  // Nothing during the polish.
  std::optional<std::vector<double>> bands() {
    const std::scoped_lock lock(mutex_);
    if (session_->isPolishing()) return std::nullopt;
    const cv::Mat_<double> row = session_->getConstraintBands();
    return row.empty() ? std::vector<double>() : std::vector<double>(row.begin(), row.end());
  }

  void save(const std::string& path) {
    const std::scoped_lock lock(mutex_);
    session_->save(path);
  }

  // Of each run: the point, its cost and violation, the evaluations, and the reason for stopping.
  auto results() {
    const std::scoped_lock lock(mutex_);
    std::vector<std::tuple<std::vector<double>, double, double, int, GlobalOptimizer::Stop>> all;
    for (const GlobalOptimizer::Result& result : session_->getResults()) {
      const auto* x = reinterpret_cast<const double*>(result.x.data);
      all.emplace_back(std::vector(x, x + result.x.total()), result.cost, result.violation,
                       result.evaluations, result.reason);
    }
    return all;
  }

 private:
  std::mutex mutex_;
  cv::Ptr<OptimizerSession> session_;
};

}  // namespace

void bindOptim(nb::module_& module) {
  nb::enum_<GlobalOptimizer::Stop>(module, "Stop")
      .value("EVALUATIONS", GlobalOptimizer::Stop::Evaluations)
      .value("CONVERGED", GlobalOptimizer::Stop::Converged)
      .value("CANCELLED", GlobalOptimizer::Stop::Cancelled);
  nb::class_<Session>(module, "Session")
      .def(nb::init<const std::string&, const Settings&, const Array&, const Array&,
                    const std::vector<int>&, int, double, bool, int, Queue&>(),
           nb::keep_alive<1, 11>())
      .def(nb::init<const std::string&, Queue&>(), nb::keep_alive<1, 3>())
      .def("ask", &Session::ask, WithoutGil())
      .def("tell", &Session::tell, WithoutGil())
      .def("end_global_search", &Session::endGlobalSearch, WithoutGil())
      .def("bands", &Session::bands, WithoutGil())
      .def("save", &Session::save, WithoutGil())
      .def("results", &Session::results, WithoutGil());
}

}  // namespace annex::python
