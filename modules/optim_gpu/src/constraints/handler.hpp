// The host's part of a search with constraints. It widens the equalities for the global algorithm,
// keeps each run's best point that really meets them, and ends each run with the polish of sqp.hpp.
#pragma once

#include "constraints/sqp.hpp"
#include "problem.hpp"

namespace annex::optim {

class ConstraintHandler {
 public:
  using Result = GlobalOptimizer::Result;

  // `budget` is that of each run in all.
  ConstraintHandler(Domain domain, int runs, int budget);

  // What the polish should get of the budget.
  int reservedEvaluations() const;
  const Equalities& equalities() const { return domain_.equalities; }

  // Whether results() is the truth. If not, the global algorithm's own results are.
  bool hasResults() const { return isPolishing_ || domain_.equalities.hasBands(); }
  const std::vector<Result>& results() const { return results_; }

  // Notes a step of the global algorithm, which had `counts` candidates of each run. Returns the
  // constraint values that the algorithm is to see.
  Matrix relax(const Matrix& candidates, const Matrix& outcomes, const std::vector<int>& counts);

  // `global` is the algorithm's own results.
  void beginPolish(const std::vector<Result>& global);
  bool isPolishing() const { return isPolishing_; }
  bool hasCandidates() const;
  Matrix candidates() const;
  void accept(const Matrix& outcomes);

  void visit(Archive& archive);

 private:
  void note(int run, const Matrix& candidates, const Matrix& outcomes);

  Domain domain_;
  int budget_;
  bool isPolishing_ = false;
  std::vector<Result> results_;
  std::vector<Sqp> polishes_;
};

}  // namespace annex::optim
