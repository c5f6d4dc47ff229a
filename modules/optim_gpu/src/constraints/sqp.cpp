#include "constraints/sqp.hpp"

#include <algorithm>
#include <cfloat>

namespace annex::optim {
namespace {

// The work grows with the cube of the variables that move together, so more go in random blocks.
constexpr int kLargestBlock = 128;
constexpr double kLengths[] = {1, 0.5, 0.2, 0.06};
// Each failed line search shortens all of those by this factor.
constexpr double kShortening = 0.02;
constexpr int kMostFailures = 5;
// The evaluations that are kept for getting back to a feasible point.
constexpr int kMostRestorations = 10;
constexpr double kLongestStep = 10;  // in scales

double epsilonOf(const Domain& domain) { return domain.isFloat ? FLT_EPSILON : DBL_EPSILON; }

// The size of a variable, as far as rounding and differences are concerned.
double magnitudeOf(const Domain& domain, int d, double value) {
  return std::max(std::abs(value), std::min((domain.upper[d] - domain.lower[d]) * 1e-3, 1.0));
}

double within(const Domain& domain, int d, double value) {
  const double bounded = std::clamp(value, domain.lower[d], domain.upper[d]);
  return domain.isFloat ? static_cast<float>(bounded) : bounded;
}

// What one unit of the constraint `from` is worth in the constraint `to`. The first row of `slopes`
// is the cost's.
double factorBetween(const Matrix& slopes, int from, int to) {
  const double factor = cv::norm(slopes.row(1 + to)) / cv::norm(slopes.row(1 + from));
  return std::isnormal(factor) ? factor : 1;
}

Matrix constraintsOf(const Matrix& outcome) { return outcome.colRange(1, outcome.cols); }

}  // namespace

Sqp::Sqp(const Domain& domain, const Matrix& start, int evaluationsLeft) {
  tolerances_ = Matrix(domain.equalities.bands.size(), 0.0);
  if (!start.empty() && !domain.continuous.empty() && evaluationsLeft > 0)
    candidates_ = start.clone();
}

int Sqp::evaluationsPerIteration(int dims) {
  return 2 * dims + 1 + static_cast<int>(std::size(kLengths));
}

void Sqp::accept(const Domain& domain, const Matrix& outcomes, int evaluationsLeft) {
  if (phase_ == Phase::Start) {
    moveTo(0, outcomes);
    candidates_ = Matrix();
    if (cv::checkRange(constraintsOf(outcome_))) beginBlock(domain);
  } else if (phase_ == Phase::Probe) {
    differentiate(domain, outcomes);
    plan(domain);
  } else if (phase_ == Phase::Restore) {
    if (violationOf(outcomes[0]) < violationOf(outcome_[0])) moveTo(0, outcomes);
    ++failures_;
    restore(domain);
  } else if (const double before = outcome_(0); moveToBest(outcomes)) {
    // The last digits of one block are worth less than the first of the next.
    const bool isSpent =
        block_.size() < domain.continuous.size() &&
        std::abs(before - outcome_(0)) < 0.02 * std::abs(outcomeBeforeBlock_(0) - outcome_(0));
    failures_ = 0;
    isSpent ? restore(domain) : probe(domain);
  } else if (phase_ == Phase::FullStep) {
    correct(domain, outcomes);
    backtrack(domain);
  } else {
    ++failures_;
    backtrack(domain);
  }
  const bool isShort = candidates_.rows + kMostRestorations > evaluationsLeft;
  if (isShort && phase_ != Phase::Restore && !slopes_.empty() && !candidates_.empty()) {
    failures_ = 0;
    blocks_ = INT_MAX;
    restore(domain);
  }
  if (candidates_.rows > evaluationsLeft) candidates_ = Matrix();
}

// With few variables, every block has them all, and a new one only starts the matrix afresh.
void Sqp::beginBlock(const Domain& domain) {
  block_ = domain.continuous;
  if (block_.size() > kLargestBlock) {
    cv::RNG random(++blocks_);
    for (int i = 0; i < kLargestBlock; ++i)
      std::swap(block_[i], block_[random.uniform(i, static_cast<int>(block_.size()))]);
    block_.resize(kLargestBlock);
  } else {
    ++blocks_;
  }
  scales_ = Matrix(1, static_cast<int>(block_.size()));
  for (int i = 0; i < scales_.cols; ++i) {
    const int d = block_[i];
    scales_(i) = std::min(domain.upper[d] - domain.lower[d], std::max(std::abs(point_(d)), 1.0));
  }
  outcomeBeforeBlock_ = outcome_;
  slopes_ = hessian_ = lastGradient_ = Matrix();
  penalties_ = Matrix(tolerances_.size(), 0.0);
  probe(domain);
}

void Sqp::endBlock(const Domain& domain) {
  const bool isWhole = domain.continuous.size() == block_.size();
  const int patience = isWhole ? 1 : 3 * static_cast<int>(domain.continuous.size()) / kLargestBlock;
  const bool hasGained = std::abs(outcome_(0) - outcomeBeforeBlock_(0)) >
                             1e5 * epsilonOf(domain) * std::abs(outcome_(0)) ||
                         violationOf(outcome_[0]) < violationOf(outcomeBeforeBlock_[0]) / 2;
  idleBlocks_ = hasGained ? 0 : idleBlocks_ + 1;
  candidates_ = Matrix();
  if (idleBlocks_ < patience && blocks_ < 20 * patience) beginBlock(domain);
}

void Sqp::probe(const Domain& domain) {
  phase_ = Phase::Probe;
  candidates_ = cv::repeat(point_, 2 * scales_.cols, 1);
  for (int i = 0; i < candidates_.rows; ++i) {
    const int d = block_[i / 2];
    const double reach =
        std::min((domain.isFloat ? 2e-3 : 2e-6) * magnitudeOf(domain, d, point_(d)),
                 (domain.upper[d] - domain.lower[d]) / 4);
    candidates_(i, d) = within(domain, d, point_(d) + (i % 2 == 0 ? reach : -reach));
  }
}

// A probe that a bound stopped, or whose value is not finite, leaves a one-sided difference.
void Sqp::differentiate(const Domain& domain, const Matrix& outcomes) {
  slopes_ = Matrix(outcomes.cols, scales_.cols);
  Matrix curvatures(scales_.size());
  Matrix sizes(1, outcomes.cols, 0.0);
  for (int row = 0; row < slopes_.rows; ++row) {
    for (int i = 0; i < slopes_.cols; ++i) {
      const int d = block_[i];
      double reach[2];
      double slope[2];
      for (int side = 0; side < 2; ++side) {
        const double rise = outcomes(2 * i + side, row) - outcome_(row);
        reach[side] =
            std::isfinite(rise) ? (candidates_(2 * i + side, d) - point_(d)) / scales_(i) : 0;
        slope[side] = reach[side] != 0 ? rise / reach[side] : 0;
      }
      const bool isCentral = reach[0] != 0 && reach[1] != 0;
      const double curvature = isCentral ? 2 * (slope[0] - slope[1]) / (reach[0] - reach[1]) : 0;
      slopes_(row, i) = isCentral ? slope[0] - curvature * reach[0] / 2 : slope[0] + slope[1];
      sizes(row) += std::abs(slopes_(row, i)) / scales_(i) * magnitudeOf(domain, d, point_(d));
      if (row == 0) curvatures(i) = std::abs(curvature);
    }
  }
  margins_ = Matrix(tolerances_.size());
  for (int c = 0; c < margins_.cols; ++c) {
    const bool isEquality = domain.equalities.partners[c] >= 0;
    const double half = isEquality ? domain.equalities.widths(c) / 2 : HUGE_VAL;
    margins_(c) = std::min((domain.isFloat ? 1 : 8) * epsilonOf(domain) * sizes(1 + c), half);
    tolerances_(c) = std::max((domain.isFloat ? 1e-6 : 1e-11) * sizes(1 + c) - half, 0.0);
  }
  if (!hessian_.empty()) return updateHessian();
  // The first matrix moves no variable by more than its scale.
  const double steepest = cv::norm(slopes_.row(0), cv::NORM_INF);
  hessian_ = cv::Mat::diag(
      cv::max(cv::max(curvatures, cv::abs(slopes_.row(0))), steepest > 0 ? 1e-3 * steepest : 1));
}

// Powell's damping keeps the matrix positive definite.
void Sqp::updateHessian() {
  if (lastGradient_.empty()) return;
  const Matrix expected = lastMove_ * hessian_;
  Matrix change = slopes_.row(0) + multipliers_ * slopes_.rowRange(1, slopes_.rows) - lastGradient_;
  const double curvature = expected.dot(lastMove_);
  const double found = change.dot(lastMove_);
  if (!(curvature > 0)) return;
  if (found < 0.2 * curvature) {
    const double share = 0.8 * curvature / (curvature - found);
    change = share * change + (1 - share) * expected;
  }
  const Matrix updated =
      hessian_ + change.t() * change / change.dot(lastMove_) - expected.t() * expected / curvature;
  if (cv::checkRange(updated)) hessian_ = updated;
}

QuadraticProgram Sqp::programAt(const Domain& domain, const Matrix& values) const {
  QuadraticProgram program{
      hessian_,          slopes_.row(0),         slopes_.rowRange(1, slopes_.rows).clone(),
      values + margins_, Matrix(scales_.size()), Matrix(scales_.size())};
  // Away from an equality, the tangents of two unlike halves may have no point in common.
  for (int c = 0; c < margins_.cols; ++c) {
    const int first = domain.equalities.partners[c];
    if (first < 0 || first > c || domain.equalities.widths(c) > 0) continue;
    const double factor = -factorBetween(slopes_, first, c);
    program.slopes.row(first).convertTo(program.slopes.row(c), CV_64F, factor);
    program.values(c) = std::min(program.values(c), factor * program.values(first));
  }
  for (int i = 0; i < scales_.cols; ++i) {
    const int d = block_[i];
    program.lower(i) = std::max((domain.lower[d] - point_(d)) / scales_(i), -kLongestStep);
    program.upper(i) = std::min((domain.upper[d] - point_(d)) / scales_(i), kLongestStep);
  }
  return program;
}

void Sqp::plan(const Domain& domain) {
  const QuadraticProgram program = programAt(domain, constraintsOf(outcome_));
  const QuadraticSolution solution = solve(program);
  step_ = solution.step;
  multipliers_ = Matrix(solution.multipliers.size());
  Matrix predicted = outcome_ + step_ * slopes_.t();
  for (int c = 0; c < multipliers_.cols; ++c) {
    // Of an equality's two multipliers only the difference means something. Both halves get the
    // penalty, since a step can miss it on either side.
    const int partner = domain.equalities.partners[c];
    const double net =
        solution.multipliers(c) -
        (partner >= 0 ? solution.multipliers(partner) * factorBetween(slopes_, c, partner) : 0);
    multipliers_(c) = std::max(net, 0.0);
    penalties_(c) = std::max(1.5 * std::abs(net), (penalties_(c) + 1.5 * std::abs(net)) / 2);
  }
  lastGradient_ =
      solution.isFeasible ? Matrix(program.gradient + multipliers_ * program.slopes) : Matrix();
  failures_ = 0;
  const double merit = meritOf(outcome_[0]);
  if (!(merit - meritOf(predicted[0]) > 2 * epsilonOf(domain) * std::abs(merit)))
    return restore(domain);
  phase_ = Phase::FullStep;
  candidates_ = pointAfter(domain, step_);
}

// A step along a curved constraint leaves it, which can raise the merit however good the step is.
// The correction bends the path back.
void Sqp::correct(const Domain& domain, const Matrix& outcome) {
  correction_ = Matrix(step_.size(), 0.0);
  if (!cv::checkRange(constraintsOf(outcome))) return;
  const Matrix values = constraintsOf(outcome - step_ * slopes_.t());
  correction_ = solve(programAt(domain, values)).step - step_;
  if (cv::norm(correction_) > cv::norm(step_)) correction_ = 0;
}

void Sqp::backtrack(const Domain& domain) {
  if (failures_ == kMostFailures) {
    failures_ = 0;
    return restore(domain);
  }
  phase_ = Phase::Backtrack;
  candidates_ = Matrix();
  for (const double share : kLengths) {
    const double length = share * std::pow(kShortening, failures_);
    candidates_.push_back(pointAfter(domain, length * step_ + length * length * correction_));
  }
}

// The shortest step that meets the linearised constraints, aimed further inside with each try.
void Sqp::restore(const Domain& domain) {
  if (violationOf(outcome_[0]) == 0 || failures_ == kMostRestorations) return endBlock(domain);
  QuadraticProgram program = programAt(domain, constraintsOf(outcome_));
  program.hessian = Matrix::eye(hessian_.size());
  program.gradient = Matrix(scales_.size(), 0.0);
  for (int c = 0; c < margins_.cols; ++c) {
    const bool isEquality = domain.equalities.partners[c] >= 0;
    const double extra = margins_(c) * std::pow(4, failures_) + std::max(outcome_(1 + c), 0.0) / 4;
    program.values(c) +=
        std::min(extra, isEquality ? domain.equalities.widths(c) / 2 - margins_(c) : HUGE_VAL);
  }
  // The solver's accuracy is absolute, so the program is solved in units of the step's length.
  double length = DBL_MIN;
  for (int c = 0; c < margins_.cols; ++c) {
    const double slope = cv::norm(program.slopes.row(c), cv::NORM_INF);
    if (slope > 0) length = std::max(length, std::min(program.values(c) / slope, 1.0));
  }
  program.values /= length;
  program.lower = cv::max(program.lower / length, -1e3);
  program.upper = cv::min(program.upper / length, 1e3);
  phase_ = Phase::Restore;
  candidates_ = pointAfter(domain, solve(program).step * length);
}

Matrix Sqp::pointAfter(const Domain& domain, const Matrix& step) const {
  Matrix point = point_.clone();
  for (int i = 0; i < step.cols; ++i) {
    const int d = block_[i];
    if (std::isfinite(step(i))) point(d) = within(domain, d, point(d) + step(i) * scales_(i));
  }
  return point;
}

double Sqp::violationOf(const double* outcome) const {
  double sum = 0;
  for (int c = 0; c < tolerances_.cols; ++c)
    sum += outcome[1 + c] <= tolerances_(c) ? 0 : outcome[1 + c];
  return std::isnan(sum) ? HUGE_VAL : sum;
}

// From a point whose cost is not finite, only the constraints count.
double Sqp::meritOf(const double* outcome) const {
  double merit = std::isfinite(outcome_(0)) ? outcome[0] : 0;
  for (int c = 0; c < penalties_.cols; ++c) {
    const double excess = outcome[1 + c] + margins_(c);
    if (!(excess <= 0)) merit += penalties_(c) * excess;
  }
  return std::isfinite(merit) ? merit : HUGE_VAL;
}

bool Sqp::moveToBest(const Matrix& outcomes) {
  int best = 0;
  for (int i = 1; i < outcomes.rows; ++i)
    best = meritOf(outcomes[i]) < meritOf(outcomes[best]) ? i : best;
  if (!(meritOf(outcomes[best]) < meritOf(outcome_[0])) ||
      !cv::checkRange(constraintsOf(outcomes.row(best))))
    return false;
  lastMove_ = Matrix(scales_.size());
  for (int i = 0; i < scales_.cols; ++i)
    lastMove_(i) = (candidates_(best, block_[i]) - point_(block_[i])) / scales_(i);
  moveTo(best, outcomes);
  return true;
}

void Sqp::moveTo(int candidate, const Matrix& outcomes) {
  point_ = candidates_.row(candidate).clone();
  outcome_ = outcomes.row(candidate).clone();
}

void Sqp::visit(Archive& archive) {
  archive(phase_, failures_, blocks_, idleBlocks_, candidates_, point_, outcome_,
          outcomeBeforeBlock_, block_, scales_, slopes_, hessian_, step_, correction_, lastMove_,
          lastGradient_, multipliers_, penalties_, margins_, tolerances_);
}

}  // namespace annex::optim
