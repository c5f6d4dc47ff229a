/// @file
/// Global minimisation within bounds. For an objective that is fused into the kernels, see
/// optim_functor.hpp.
///
/// | Limit | |
/// | --- | --- |
/// | dimensions | 1,048,576 |
/// | population | 4,194,304 |
/// | population times dimensions, for CMA-ES | 2^27 |
/// | runs | 65,536 |
/// | population times runs | 2^28 |
/// | evaluations in a run | 2^31 - 1 |
#pragma once

#include <vector>

#include <opencv2/core/optim.hpp>

#include <annex/core.hpp>

namespace annex {

/// An objective that evaluates many candidates at once.
class ANNEX_API BatchFunction : public cv::MinProblemSolver::Function {
 public:
  /// `candidates` has one in each row. The callback fills `costs`, which has their type and as many
  /// rows, by work on `stream` or before it returns. A cost left unset is NaN. Neither may be kept.
  using Callback = std::function<void(const GpuMat& candidates, GpuMat& costs, Stream& stream)>;

  /// `type` is CV_32F or CV_64F.
  static cv::Ptr<BatchFunction> create(int dims, int type, Callback callback);
};

/// The usual benchmark functions of x - shift, fused into the kernels. Their minimum is 0.
class ANNEX_API TestFunction : public cv::MinProblemSolver::Function {
 public:
  /// Rosenbrock's minimum is at shift + 1, that of the others at shift.
  enum class Kind { Sphere = 0, Rosenbrock = 1, Rastrigin = 2, Ackley = 3, Griewank = 4 };

  /// `shift` has a value per dimension. `type` is CV_32F or CV_64F.
  static cv::Ptr<TestFunction> create(Kind kind, cv::InputArray shift, int type = CV_64F);
};

class OptimizerSession;

/// What the five optimisers share.
///
/// setFunction() takes a fused functor, a BatchFunction or any other Function, which is then called
/// on the caller's thread. The search has the precision of the objective; an ordinary Function is
/// double. It is never evaluated outside the bounds, and NaN counts as +inf.
///
/// The TermCriteria hold for each run. `maxCount` is evaluations; without it there are 20,000 per
/// dimension. `epsilon` ends a run once its population is within that share of the bounds' width in
/// every dimension, and within sqrt(epsilon) max(1, |x|), which matters for very wide bounds. The
/// default is EPS alone, with 1e-12.
///
/// save() writes the settings and the bounds, through a temporary name, and read() takes them.
class ANNEX_API GlobalOptimizer : public cv::MinProblemSolver {
 public:
  enum class Stop { Evaluations = 1, Converged = 2, Cancelled = 3 };

  struct Improvement {
    int evaluations = 0;
    double cost = 0;
  };

  struct Result {
    cv::Mat x;  ///< 1 x D, CV_64F; empty if no cost was below +inf
    double cost = 0;
    int evaluations = 0;
    Stop reason = Stop::Evaluations;
    /// The best cost so far, at least 5% of the evaluations apart, and at the end.
    std::vector<Improvement> history;
    /// Above 0 if no point was feasible. `x` then has the least sum of positive constraint values,
    /// which is this, and `cost` is +inf.
    double violation = 0;
  };

  /// If `x` has D finite values, that point is moved within the bounds and joins each first
  /// population. It may also be empty. It gets the best point of all runs, whose cost is returned.
  /// Blocks. Throws if no feasible cost was below +inf.
  virtual double minimize(cv::InputOutputArray x, Stream& stream) = 0;
  double minimize(cv::InputOutputArray x) override { return minimize(x, Stream::Null()); }

  /// One for each run of the last minimize().
  virtual const std::vector<Result>& getResults() const = 0;

  /// D finite values each, or one `double` for all dimensions; a cv::Scalar is four values. Equal
  /// bounds fix a variable. In float they are rounded inward or, where no float lies between them,
  /// to the nearest.
  virtual void setBounds(cv::InputArray lower, cv::InputArray upper) = 0;
  virtual void getBounds(cv::OutputArray lower, cv::OutputArray upper) const = 0;

  /// At least 4, or 0 for the algorithm's default.
  virtual void setPopulationSize(int size) = 0;
  virtual int getPopulationSize() const = 0;

  /// Independent searches that run together; 1 by default.
  virtual void setRuns(int runs) = 0;
  virtual int getRuns() const = 0;

  /// 0 by default.
  virtual void setSeed(int seed) = 0;
  virtual int getSeed() const = 0;

  /// Reports the evaluations of all runs some tens of times a second, with the best cost as the
  /// value. It does not change the course of the search.
  virtual void setProgressCallback(ProgressCallback callback) = 0;

  /// Whether each run ends with a local search from its best point: L-BFGS with central
  /// differences. Up to a tenth of the evaluations is kept for it. Off by default. A search with
  /// constraints always ends with a polish that follows them.
  virtual void setPolishing(bool polishes) = 0;
  virtual bool getPolishing() const = 0;

  /// A point is feasible if none of these functions is above 0 there. A feasible point beats any
  /// other, and among the others the lesser sum of positive values wins. They can be of any kind
  /// that the objective can, which is evaluated at infeasible points too. save() does not write
  /// them.
  ///
  /// The equality h(x) = 0 is the two functions h and -h. It counts as met if moving x by 1e-11 of
  /// its size, or 1e-6 in float, could meet it.
  virtual void setConstraints(const std::vector<cv::Ptr<Function>>& constraints) = 0;
  virtual std::vector<cv::Ptr<Function>> getConstraints() const = 0;

  /// The variables, counted from 0, that take only whole values.
  virtual void setIntegerVariables(const std::vector<int>& variables) = 0;
  virtual std::vector<int> getIntegerVariables() const = 0;

  /// Points, a row each, that are moved within the bounds and join each first population. A default
  /// population grows to hold them. save() does not write them.
  virtual void setInitialPopulation(cv::InputArray points) = 0;
  virtual cv::Mat getInitialPopulation() const = 0;

  /// Starts a search with the present settings in which the caller evaluates the candidates, so the
  /// objective, the constraints and the progress callback are not used. `type` is CV_32F or CV_64F.
  virtual cv::Ptr<OptimizerSession> start(int dims, int type = CV_64F,
                                          Stream& stream = Stream::Null()) const = 0;
};

/// Ask and tell. Given the same costs, it makes the same search as GlobalOptimizer::minimize().
class ANNEX_API OptimizerSession {
 public:
  virtual ~OptimizerSession() = default;

  /// Reads what save() wrote, on either back end. save() takes a name in .yml, .yaml, .xml or
  /// .json, and writes through a temporary name.
  static cv::Ptr<OptimizerSession> load(const std::string& path, Stream& stream = Stream::Null());
  virtual void save(const std::string& path) const = 0;

  /// The next candidates of all runs, a row each. They stay the same until tell(). Returns false
  /// once every run has ended.
  virtual bool ask(cv::OutputArray candidates) = 0;
  /// A cost for each candidate and, if the problem has constraints, a row of their values. Device
  /// arrays must have the candidates' type. Blocks.
  virtual void tell(cv::InputArray costs, cv::InputArray constraints = cv::noArray()) = 0;

  /// Ends the global algorithm now, for a caller with a stopping rule of its own. The polish, if
  /// there is one, follows and may spend the rest of the evaluations.
  virtual void endGlobalSearch() = 0;
  /// Whether the candidates are those of the polish, which needs the costs of infeasible ones too.
  virtual bool isPolishing() const = 0;
  /// A value per constraint, or nothing before the first tell(). Until the polish, a candidate that
  /// exceeds one of these may be given the cost +inf without evaluating it.
  virtual cv::Mat getConstraintBands() const = 0;

  /// So far. A run that has not ended counts as cancelled.
  virtual std::vector<GlobalOptimizer::Result> getResults() const = 0;
};

/// CMA-ES with restarts, the best choice for a smooth objective whose evaluations are costly. The
/// default population is 4 + 3 ln D, and restarts raise it. A run converges only at its last
/// restart. Above 512 dimensions it learns only the variances.
class ANNEX_API CmaEs : public GlobalOptimizer {
 public:
  static cv::Ptr<CmaEs> create();

  /// The first standard deviation as a share of the bounds' width, from 1e-100 to 1; 0.2 by
  /// default. With a good starting point, lower it.
  virtual void setStepSize(double share) = 0;
  virtual double getStepSize() const = 0;

  /// The default, -1, restarts until the evaluations are spent.
  virtual void setRestarts(int restarts) = 0;
  virtual int getRestarts() const = 0;
};

/// Differential Evolution. The default population is 10 D, from 100 to 10,000. For L-SHADE, which
/// shrinks it to 4, it is 18 D within those limits, or 1/250 of the evaluations if that is less,
/// but at least 16.
class ANNEX_API DifferentialEvolution : public GlobalOptimizer {
 public:
  enum class Strategy { LShade = 0, Rand1Bin = 1, Best1Bin = 2 };

  static cv::Ptr<DifferentialEvolution> create(Strategy strategy = Strategy::LShade);

  virtual Strategy getStrategy() const = 0;

  /// F, from 0 to 2; 0.5 by default. L-SHADE finds its own.
  virtual void setWeight(double weight) = 0;
  virtual double getWeight() const = 0;

  /// Each generation draws F from getWeight() to this much more, up to 2. It is 0.5 for Best1Bin by
  /// default and otherwise 0.
  virtual void setDither(double range) = 0;
  virtual double getDither() const = 0;

  /// CR, from 0 to 1; 0.9 by default. L-SHADE finds its own.
  virtual void setCrossover(double rate) = 0;
  virtual double getCrossover() const = 0;
};

/// Scatter Search. The population is the diverse start, 50 by default. The reference set is the
/// largest, from 4 to 256, that has no more pairs than that.
class ANNEX_API ScatterSearch : public GlobalOptimizer {
 public:
  static cv::Ptr<ScatterSearch> create();

  /// Evaluations of local search for each new point, up to 1,000,000; 40 by default.
  virtual void setLocalSteps(int steps) = 0;
  virtual int getLocalSteps() const = 0;
};

/// Harmony Search. The population is the harmony memory and the improvisations of a step, 64 by
/// default.
class ANNEX_API HarmonySearch : public GlobalOptimizer {
 public:
  static cv::Ptr<HarmonySearch> create();

  /// The chance that a value comes from memory, up to 1. The default, 0, means 1 - 0.3 / D.
  virtual void setMemoryRate(double rate) = 0;
  virtual double getMemoryRate() const = 0;

  /// The chance that such a value is then adjusted, from 0 to 1; 0.3 by default.
  virtual void setPitchRate(double rate) = 0;
  virtual double getPitchRate() const = 0;
};

/// Bacterial Foraging. The default population is 32.
class ANNEX_API BacterialForaging : public GlobalOptimizer {
 public:
  static cv::Ptr<BacterialForaging> create();

  /// Moves between reproductions, from 1 to 1,000,000; 5 by default.
  virtual void setLifetime(int moves) = 0;
  virtual int getLifetime() const = 0;

  /// The chance of dispersal after every fourth reproduction, from 0 to 1; 0.25 by default.
  virtual void setDispersalRate(double rate) = 0;
  virtual double getDispersalRate() const = 0;

  /// The strength of attraction and repulsion, as a share of the spread of the costs, from 0 to 10;
  /// 0.1 by default.
  virtual void setSwarming(double strength) = 0;
  virtual double getSwarming() const = 0;
};

}  // namespace annex
