// A primal-dual interior point method. Every constraint is elastic: it may be violated by an amount
// t >= 0 at a high price. So the program always has a solution and an interior, even where two
// constraints make an equality or contradict each other.
#include "constraints/quadratic_program.hpp"

#include <algorithm>
#include <vector>

namespace annex::optim {
namespace {

// These hold for a program whose objective and constraints are scaled to slopes of about 1.
constexpr double kPrice = 1e4;
constexpr double kPriceOfBounds = 1e7;
constexpr double kLastGap = 1e-15;
// Keeps the Newton system regular when constraints become active.
constexpr double kRegularisation = 1e-10;
constexpr int kMostIterations = 100;

// One constraint a . d + value + slack - excess = 0, with 0 < multiplier < price.
struct Row {
  double value;
  double price;
  double slack = 1 + std::max(-value, 0.0);
  double excess = slack + value;
  double multiplier = 1 / slack;
  double change = 0;  // of the multiplier, in the present step

  double room() const { return price - multiplier; }
  double weight() const { return 1 / (slack / multiplier + excess / room() + kRegularisation); }
  double residual(double product, double gap) const {
    return product + value + gap / multiplier - gap / room();
  }
  double slackChange(double gap) const { return (gap - slack * change) / multiplier - slack; }
  double excessChange(double gap) const { return (gap + excess * change) / room() - excess; }

  // The longest step that keeps all four quantities positive.
  double longestStep(double gap) const {
    const auto until = [](double now, double rate) { return rate < 0 ? now / -rate : HUGE_VAL; };
    return std::min({until(slack, slackChange(gap)), until(excess, excessChange(gap)),
                     until(multiplier, change), until(room(), -change)});
  }
  void move(double length, double gap) {
    const double nextSlack = slack + length * slackChange(gap);
    excess += length * excessChange(gap);
    slack = nextSlack;
    multiplier += length * change;
  }
};

// The rows are those of A, then the upper bounds, then the lower ones.
class InteriorPoint {
 public:
  explicit InteriorPoint(const QuadraticProgram& program)
      : count_(program.slopes.rows),
        dims_(program.gradient.cols),
        scale_(std::max(cv::norm(program.gradient, cv::NORM_INF),
                        cv::norm(program.hessian, cv::NORM_INF))),
        hessian_(program.hessian / scale_),
        gradient_(program.gradient / scale_),
        slopes_(program.slopes.clone()),
        norms_(1, count_),
        step_(1, dims_, 0.0) {
    for (int i = 0; i < count_; ++i) {
      norms_(i) = cv::norm(slopes_.row(i), cv::NORM_INF);
      // No step within the bounds changes a constraint that is flat or far away.
      const bool matters = norms_(i) > 1e-12 * std::abs(program.values(i));
      if (!matters) norms_(i) = HUGE_VAL;
      slopes_.row(i) *= 1 / norms_(i);
      rows_.push_back({matters ? program.values(i) / norms_(i) : -1, kPrice});
    }
    for (int d = 0; d < dims_; ++d) rows_.push_back({-program.upper(d), kPriceOfBounds});
    for (int d = 0; d < dims_; ++d) rows_.push_back({program.lower(d), kPriceOfBounds});
  }

  QuadraticSolution run() {
    double centring = 0.5;
    for (int iteration = 0; iteration < kMostIterations && meanGap() > kLastGap; ++iteration) {
      const double length = advance(centring * meanGap());
      if (length == 0) break;
      centring = std::clamp(1 - length, 0.05, 0.5);
    }
    QuadraticSolution solution{step_, Matrix(1, count_), true};
    for (int i = 0; i < count_; ++i) {
      solution.multipliers(i) = rows_[i].multiplier * scale_ / norms_(i);
      solution.isFeasible &= rows_[i].excess < 1e-8;
    }
    return solution;
  }

 private:
  double meanGap() const {
    double sum = 0;
    for (const Row& row : rows_) sum += row.slack * row.multiplier + row.excess * row.room();
    return sum / (2.0 * static_cast<double>(rows_.size()));
  }

  // Each row's a . vector.
  Matrix productsWith(const Matrix& vector) const {
    Matrix products;
    cv::hconcat(std::vector<cv::Mat>{vector * slopes_.t(), vector, -vector}, products);
    return products;
  }

  // One Newton step towards the central path at `gap`. Returns its length, or 0 if it failed.
  double advance(double gap) {
    const Matrix products = productsWith(step_);
    Matrix system = hessian_.clone();
    Matrix side = step_ * hessian_ + gradient_;
    Matrix weighted(slopes_.size());
    for (int i = 0; i < products.cols; ++i) {
      const Row& row = rows_[i];
      const double pull = row.multiplier + row.weight() * row.residual(products(i), gap);
      if (i < count_) {
        for (int d = 0; d < dims_; ++d) {
          weighted(i, d) = row.weight() * slopes_(i, d);
          side(d) += pull * slopes_(i, d);
        }
      } else {
        const int d = (i - count_) % dims_;
        system(d, d) += row.weight();
        side(d) += i - count_ < dims_ ? pull : -pull;
      }
    }
    system += slopes_.t() * weighted;
    for (int d = 0; d < dims_; ++d) system(d, d) = system(d, d) * (1 + 1e-14) + 1e-14;
    Matrix move = -side;
    if (!cv::Cholesky(system[0], system.step, dims_, move[0], sizeof(double), 1) ||
        !cv::checkRange(move))
      return 0;
    const Matrix changes = productsWith(move);
    double length = 1;
    for (int i = 0; i < products.cols; ++i) {
      Row& row = rows_[i];
      row.change = row.weight() * (changes(i) + row.residual(products(i), gap));
      length = std::min(length, 0.995 * row.longestStep(gap));
    }
    for (Row& row : rows_) row.move(length, gap);
    step_ += length * move;
    return length;
  }

  int count_;
  int dims_;
  double scale_;
  Matrix hessian_;
  Matrix gradient_;
  Matrix slopes_;
  Matrix norms_;
  Matrix step_;
  std::vector<Row> rows_;
};

}  // namespace

QuadraticSolution solve(const QuadraticProgram& program) {
  QuadraticSolution solution = InteriorPoint(program).run();
  solution.step = cv::min(cv::max(solution.step, program.lower), program.upper);
  return solution;
}

}  // namespace annex::optim
