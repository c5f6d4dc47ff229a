// A search in a back end's memory: the global algorithm, and then perhaps the polish.
#pragma once

#include <optional>

#include <annex/detail/device_array.hpp>

#include "constraints/handler.hpp"
#include "problem.hpp"
#include "stepper.hpp"

namespace annex::optim {

// All that changes during a search, on the host.
template <typename T>
struct Snapshot {
  bool isPolishing = false;
  bool isConstrained = false;
  std::vector<int> reasons;  // why the global algorithm ended, once the polish has begun
  std::vector<State> states;
  std::vector<Record> records;
  std::vector<T> best;
  std::vector<T> rows;
  std::vector<T> costs;
  std::vector<double> reals;
  std::vector<int> numbers;
  std::vector<double> constraintHandling;  // as an Archive has it; empty if there is none
};

template <typename T>
class Search {
 public:
  // Without `fused`, the search goes by propose() and accept().
  Search(Problem problem, const Fused<T>* fused, const Stream& stream);

  const Problem& problem() const { return problem_; }
  Stream& stream() { return stream_; }
  Method method() const { return job_.settings.method; }
  bool isRunning() const;

  void advance(int steps);
  // The next step's candidates of all runs. They stay the same until accept().
  GpuMat propose();
  // Both are continuous, with a row per candidate. `given` has the constraints, and may be empty.
  void accept(const GpuMat& costs, const GpuMat& given);

  // Ends the runs of the global algorithm, as if they had converged.
  void endGlobalSearch();
  bool isPolishing() const { return !reasons_.empty() || (handler_ && handler_->isPolishing()); }
  // By how much each constraint may be violated in the present step of the global algorithm.
  Matrix bands() const { return handler_ ? handler_->equalities().bands : Matrix(); }

  ProgressReport report() const;
  std::vector<GlobalOptimizer::Result> results() const;

  // Rows are otherwise left uninitialised until an algorithm writes them.
  void clearRows();
  Snapshot<T> snapshot() const;
  // Throws if the sizes are not those of this search.
  void restore(const Snapshot<T>& snapshot);

 private:
  void begin(Method method, int budget);
  void beginPolish();
  void beginHandling(const GpuMat& constraints);
  Domain domainWith(Equalities equalities) const;
  Matrix outcomesOf(const GpuMat& costs, const GpuMat& constraints);
  GpuMat uploaded(const Matrix& values, GpuMat& memory);
  void endStep();
  std::vector<GlobalOptimizer::Result> ownResults() const;
  double costOf(double stored) const;
  // Whether the algorithm keeps doubles in its work space, whatever T is.
  bool keepsDoubles() const {
    return job_.settings.method == Method::Cma || job_.settings.method == Method::Polish;
  }
  double* doubles() const { return reinterpret_cast<double*>(job_.reals); }
  size_t doublesPerRun() const { return job_.sizes.reals * sizeof(T) / sizeof(double); }

  Problem problem_;
  Stream stream_;
  detail::Context& context_;
  size_t runs_;
  size_t dims_;
  std::unique_ptr<Stepper<T>> stepper_;
  bool isFused_;
  bool isConstrained_ = false;
  Job<T> job_{};
  std::vector<State> states_;
  std::vector<int> reasons_;
  std::vector<int> firstRows_;
  GpuMat proposed_;
  std::optional<ConstraintHandler> handler_;
  GpuMat fromHandler_;

  detail::Array<T> bounds_;
  detail::Array<int> isInteger_;
  detail::Array<T> rows_;
  detail::Array<T> best_;
  detail::Array<T> batch_;
  detail::Array<Record> records_;
  detail::Array<State> deviceStates_;
  detail::Array<int> deviceFirstRows_;
  std::unique_ptr<detail::Buffer> zeroed_;
};

}  // namespace annex::optim
