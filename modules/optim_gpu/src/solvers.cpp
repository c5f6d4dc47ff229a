// The five public classes.
#include <annex/detail/arrays.hpp>
#include <annex/detail/error.hpp>
#include <annex/detail/files.hpp>

#include "options.hpp"

namespace annex {
namespace optim {
namespace {

using detail::require;

// The settings that every optimiser holds.
class Setup {
 public:
  explicit Setup(const Owner& whose) : owner(whose) {}

  const Options& options() const { return options_; }
  void adopt(const Options& changed) {
    requireValid(changed, owner);
    options_ = changed;
  }
  template <typename T>
  void set(T Options::* option, const T& value) {
    Options changed = options_;
    changed.*option = value;
    adopt(changed);
  }

  // `guess` is one more starting point, or empty.
  Problem problemFor(int dims, int type, std::vector<double> guess) const {
    detail::requireRange(owner.name, "the number of dimensions", dims, 1, kMaxDims);
    require(population.empty() || population.cols == dims, owner.name,
            ": the initial population has ", population.cols, " columns but the objective has ",
            dims, " variables");
    if (!population.empty()) guess.insert(guess.end(), population.begin(), population.end());
    return problemOf(options_, owner, dims, type, std::move(guess));
  }

  Owner owner;
  std::vector<cv::Ptr<Function>> constraints;
  cv::Mat_<double> population;

 private:
  Options options_;
};

template <typename Interface>
class Solver : public Interface, public Setup {
  using Result = GlobalOptimizer::Result;

 public:
  Solver(const char* name, Method method) : Setup({name, method}) {}

  using Interface::minimize;
  double minimize(cv::InputOutputArray x, Stream& stream) override {
    results_.clear();
    const Problem problem = problemFrom(x);
    results_ = solve(problem, *function_, constraints, progress_, stream);
    const Result& best =
        *std::min_element(results_.begin(), results_.end(), [](const Result& a, const Result& b) {
          return std::pair(a.violation, a.cost) < std::pair(b.violation, b.cost);
        });
    require(!best.x.empty(), owner.name, ": the objective was NaN or +inf at all ",
            best.evaluations,
            constraints.empty() ? " points tried" : " points tried, or a constraint was");
    require(best.violation == 0, owner.name, ": none of ", best.evaluations,
            " points tried meets the constraints; the least violation was ", best.violation);
    cv::Mat point = best.x;
    if (!x.empty()) point = point.reshape(1, x.rows());
    if (!x.empty() || x.fixedType()) point.convertTo(point, x.type());
    if (point.type() == CV_32F) roundInward(point, options());
    detail::deliver(point, x, stream, "x");
    return best.cost;
  }

  const std::vector<Result>& getResults() const override { return results_; }
  void setFunction(const cv::Ptr<Function>& function) override { function_ = function; }
  cv::Ptr<Function> getFunction() const override { return function_; }
  void setTermCriteria(const cv::TermCriteria& value) override { set(&Options::criteria, value); }
  cv::TermCriteria getTermCriteria() const override { return options().criteria; }
  void setPopulationSize(int value) override { set(&Options::population, value); }
  int getPopulationSize() const override { return options().population; }
  void setRuns(int value) override { set(&Options::runs, value); }
  int getRuns() const override { return options().runs; }
  void setSeed(int value) override { set(&Options::seed, value); }
  int getSeed() const override { return options().seed; }
  void setProgressCallback(ProgressCallback callback) override { progress_ = std::move(callback); }

  void setPolishing(bool polishes) override { set(&Options::polishes, polishes); }
  bool getPolishing() const override { return options().polishes; }
  void setIntegerVariables(const std::vector<int>& list) override { set(&Options::integers, list); }
  std::vector<int> getIntegerVariables() const override { return options().integers; }

  void setConstraints(const std::vector<cv::Ptr<Function>>& list) override {
    for (const cv::Ptr<Function>& constraint : list)
      require(constraint != nullptr, "setConstraints: a constraint is null");
    constraints = list;
  }
  std::vector<cv::Ptr<Function>> getConstraints() const override { return constraints; }

  void setInitialPopulation(cv::InputArray points) override {
    cv::Mat values;
    if (!points.empty()) onHost(points).convertTo(values, CV_64F);
    require(values.channels() == 1 && values.dims <= 2 && cv::checkRange(values),
            "setInitialPopulation: points must be a matrix of one channel with finite values");
    population = values;
  }
  cv::Mat getInitialPopulation() const override { return population.clone(); }

  cv::Ptr<OptimizerSession> start(int dims, int type, Stream& stream) const override {
    require(type == CV_32F || type == CV_64F, "start: type must be CV_32F or CV_64F");
    return startSession(problemFor(dims, type, {}), stream);
  }

  void setBounds(cv::InputArray lower, cv::InputArray upper) override {
    Options changed = options();
    changed.lower = valuesOf(lower, "setBounds: lower");
    changed.upper = valuesOf(upper, "setBounds: upper");
    adopt(changed);
  }
  void getBounds(cv::OutputArray lower, cv::OutputArray upper) const override {
    Stream stream =
        detail::onDevice(lower) || detail::onDevice(upper) ? Stream::Null() : Stream(Backend::CPU);
    detail::deliver(detail::columnOf(options().lower), lower, stream, "getBounds: lower");
    detail::deliver(detail::columnOf(options().upper), upper, stream, "getBounds: upper");
  }

  cv::String getDefaultName() const override { return std::string("annex_") + owner.name; }
  void save(const cv::String& path) const override { detail::saveAlgorithm(*this, path); }

  void write(cv::FileStorage& storage) const override { optim::write(storage, options(), owner); }

  void read(const cv::FileNode& map) override {
    Options changed = options();
    optim::read(map, changed, owner);
    adopt(changed);
  }

 private:
  Problem problemFrom(cv::InputOutputArray x) const {
    require(function_ != nullptr, owner.name, ": there is no objective; call setFunction");
    const int dims = function_->getDims();
    std::vector<double> guess = valuesOf(x, "minimize: x");
    require(x.empty() || guess.size() == static_cast<size_t>(dims), owner.name, ": x has ",
            guess.size(), " values but the objective has ", dims, " variables");
    require((x.empty() && !x.fixedType()) || x.depth() == CV_32F || x.depth() == CV_64F, owner.name,
            ": x must be CV_32F or CV_64F");
    for (const cv::Ptr<Function>& constraint : constraints) {
      require(constraint->getDims() == dims, owner.name, ": a constraint has ",
              constraint->getDims(), " variables but the objective has ", dims);
    }
    if (!std::all_of(guess.begin(), guess.end(), [](double v) { return std::isfinite(v); }))
      guess.clear();
    return problemFor(dims, typeOf(*function_), std::move(guess));
  }

  cv::Ptr<Function> function_;
  ProgressCallback progress_;
  std::vector<Result> results_;
};

class EvolutionSolver final : public Solver<DifferentialEvolution> {
 public:
  EvolutionSolver() : Solver("DifferentialEvolution", Method::Evolution) {}

  Strategy getStrategy() const override { return options().strategy; }
  void setWeight(double value) override { set(&Options::weight, value); }
  void setDither(double range) override { set(&Options::dither, range); }
  double getDither() const override { return options().dither; }
  double getWeight() const override { return options().weight; }
  void setCrossover(double value) override { set(&Options::crossover, value); }
  double getCrossover() const override { return options().crossover; }
};

class ScatterSolver final : public Solver<ScatterSearch> {
 public:
  ScatterSolver() : Solver("ScatterSearch", Method::Scatter) {}

  void setLocalSteps(int value) override { set(&Options::localSteps, value); }
  int getLocalSteps() const override { return options().localSteps; }
};

class HarmonySolver final : public Solver<HarmonySearch> {
 public:
  HarmonySolver() : Solver("HarmonySearch", Method::Harmony) {}

  void setMemoryRate(double value) override { set(&Options::memoryRate, value); }
  double getMemoryRate() const override { return options().memoryRate; }
  void setPitchRate(double value) override { set(&Options::pitchRate, value); }
  double getPitchRate() const override { return options().pitchRate; }
};

class ForagingSolver final : public Solver<BacterialForaging> {
 public:
  ForagingSolver() : Solver("BacterialForaging", Method::Foraging) {}

  void setLifetime(int value) override { set(&Options::lifetime, value); }
  int getLifetime() const override { return options().lifetime; }
  void setDispersalRate(double value) override { set(&Options::dispersalRate, value); }
  double getDispersalRate() const override { return options().dispersalRate; }
  void setSwarming(double value) override { set(&Options::swarming, value); }
  double getSwarming() const override { return options().swarming; }
};

class CmaSolver final : public Solver<CmaEs> {
 public:
  CmaSolver() : Solver("CmaEs", Method::Cma) {}

  void setStepSize(double value) override { set(&Options::stepSize, value); }
  double getStepSize() const override { return options().stepSize; }
  void setRestarts(int value) override { set(&Options::restarts, value); }
  int getRestarts() const override { return options().restarts; }
};

}  // namespace
}  // namespace optim

cv::Ptr<CmaEs> CmaEs::create() { return cv::makePtr<optim::CmaSolver>(); }

cv::Ptr<DifferentialEvolution> DifferentialEvolution::create(Strategy strategy) {
  const auto solver = cv::makePtr<optim::EvolutionSolver>();
  solver->set(&optim::Options::strategy, strategy);
  if (strategy == Strategy::Best1Bin) solver->setDither(optim::kUsualDither);
  return solver;
}

cv::Ptr<ScatterSearch> ScatterSearch::create() { return cv::makePtr<optim::ScatterSolver>(); }
cv::Ptr<HarmonySearch> HarmonySearch::create() { return cv::makePtr<optim::HarmonySolver>(); }
cv::Ptr<BacterialForaging> BacterialForaging::create() {
  return cv::makePtr<optim::ForagingSolver>();
}

}  // namespace annex
