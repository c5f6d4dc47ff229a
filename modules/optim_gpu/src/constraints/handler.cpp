#include "constraints/handler.hpp"

#include <algorithm>

namespace annex::optim {

ConstraintHandler::ConstraintHandler(Domain domain, int runs, int budget)
    : domain_(std::move(domain)),
      budget_(budget),
      results_(runs, {{}, HUGE_VAL, 0, GlobalOptimizer::Stop::Cancelled, {}, HUGE_VAL}),
      polishes_(runs, Sqp(domain_, {}, 0)) {}

int ConstraintHandler::reservedEvaluations() const {
  constexpr int kIterations = 200;
  if (domain_.continuous.empty()) return 0;
  const int perIteration =
      Sqp::evaluationsPerIteration(static_cast<int>(domain_.continuous.size()));
  // Without the polish there is no point on an equality at all.
  const int least = domain_.equalities.hasBands() ? std::min(budget_ / 2, 20 * perIteration) : 0;
  return std::max(least, std::min(budget_ / 10, kIterations * perIteration));
}

void ConstraintHandler::note(int run, const Matrix& candidates, const Matrix& outcomes) {
  Result& result = results_[run];
  std::vector<GlobalOptimizer::Improvement>& history = result.history;
  result.evaluations += outcomes.rows;
  for (int i = 0; i < outcomes.rows; ++i) {
    const double violation = polishes_[run].violationOf(outcomes[i]);
    const double cost = violation == 0 ? outcomes(i, 0) : HUGE_VAL;
    if (violation == 0 ? !(cost < result.cost) : !(violation < result.violation)) continue;
    result.x = candidates.row(i).clone();
    result.cost = cost;
    result.violation = violation;
  }
  // The last entry follows the run until it is far enough from the one before.
  const int before = history.size() < 2 ? 0 : history[history.size() - 2].evaluations;
  if (!history.empty() && history.back().evaluations - before <= before / kRecordSpacing)
    history.pop_back();
  history.push_back({result.evaluations, result.cost});
}

Matrix ConstraintHandler::relax(const Matrix& candidates, const Matrix& outcomes,
                                const std::vector<int>& counts) {
  for (int run = 0, first = 0; run < static_cast<int>(counts.size()); first += counts[run++]) {
    const cv::Range rows(first, first + counts[run]);
    if (!rows.empty()) note(run, candidates.rowRange(rows), outcomes.rowRange(rows));
  }
  Matrix values = outcomes.colRange(1, outcomes.cols).clone();
  for (int y = 0; y < values.rows; ++y) {
    // A caller may leave out the cost of an infeasible point, which then keeps its violation.
    for (int c = 0; c < values.cols && outcomes(y, 0) < HUGE_VAL; ++c)
      values(y, c) -= domain_.equalities.bands(c);
  }
  return values;
}

void ConstraintHandler::beginPolish(const std::vector<Result>& global) {
  if (!hasResults()) results_ = global;
  isPolishing_ = true;
  for (size_t run = 0; run < results_.size(); ++run) {
    results_[run].reason = global[run].reason;
    polishes_[run] = Sqp(domain_, global[run].x, budget_ - results_[run].evaluations);
  }
}

bool ConstraintHandler::hasCandidates() const {
  return std::any_of(polishes_.begin(), polishes_.end(),
                     [](const Sqp& polish) { return !polish.candidates().empty(); });
}

Matrix ConstraintHandler::candidates() const {
  Matrix all;
  for (const Sqp& polish : polishes_) {
    if (!polish.candidates().empty()) all.push_back(polish.candidates());
  }
  return all;
}

void ConstraintHandler::accept(const Matrix& outcomes) {
  int first = 0;
  for (int run = 0; run < static_cast<int>(polishes_.size()); ++run) {
    Sqp& polish = polishes_[run];
    if (polish.candidates().empty()) continue;
    const Matrix own = outcomes.rowRange(first, first + polish.candidates().rows);
    first += own.rows;
    note(run, polish.candidates(), own);
    polish.accept(domain_, own, budget_ - results_[run].evaluations);
  }
}

void ConstraintHandler::visit(Archive& archive) {
  archive(isPolishing_);
  domain_.equalities.visit(archive);
  for (Sqp& polish : polishes_) polish.visit(archive);
  for (Result& result : results_) {
    Matrix x = result.x;
    archive(x, result.cost, result.evaluations, result.reason, result.violation);
    result.x = x;
    for (GlobalOptimizer::Improvement& entry : archive.resized(result.history))
      archive(entry.evaluations, entry.cost);
  }
}

}  // namespace annex::optim
