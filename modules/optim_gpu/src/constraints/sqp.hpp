// The polish under constraints: sequential quadratic programming, as in Nocedal and Wright's
// chapter 18, with central differences, a damped BFGS matrix, an L1 merit function and a
// second-order correction. It moves along active constraints, and ends at a feasible point.
//
// It runs on the host, in double, and is driven by ask and tell. An outcome is a row with a point's
// cost and then its constraint values.
#pragma once

#include "constraints/equalities.hpp"

namespace annex::optim {

// What all runs of a search share.
struct Domain {
  std::vector<double> lower;
  std::vector<double> upper;
  std::vector<int> continuous;  // the variables that are neither integers nor fixed
  bool isFloat;
  Equalities equalities;
};

class Sqp {
 public:
  // One that is done.
  Sqp() = default;
  Sqp(const Domain& domain, const Matrix& start, int evaluationsLeft);

  static int evaluationsPerIteration(int dims);

  // A row each; none once it is done.
  const Matrix& candidates() const { return candidates_; }
  void accept(const Domain& domain, const Matrix& outcomes, int evaluationsLeft);

  // The sum of the positive constraint values. An equality counts as met within its tolerance.
  double violationOf(const double* outcome) const;

  void visit(Archive& archive);

 private:
  enum class Phase { Start, Probe, FullStep, Backtrack, Restore };

  void beginBlock(const Domain& domain);
  void endBlock(const Domain& domain);
  void probe(const Domain& domain);
  void differentiate(const Domain& domain, const Matrix& outcomes);
  void updateHessian();
  void plan(const Domain& domain);
  void correct(const Domain& domain, const Matrix& outcome);
  void backtrack(const Domain& domain);
  void restore(const Domain& domain);

  QuadraticProgram programAt(const Domain& domain, const Matrix& values) const;
  Matrix pointAfter(const Domain& domain, const Matrix& step) const;
  double meritOf(const double* outcome) const;
  // Moves to the best of the candidates, if that lowers the merit.
  bool moveToBest(const Matrix& outcomes);
  void moveTo(int candidate, const Matrix& outcomes);

  Phase phase_ = Phase::Start;
  int failures_ = 0;  // of the present line search or restoration
  int blocks_ = 0;
  int idleBlocks_ = 0;
  Matrix candidates_;
  Matrix point_;
  Matrix outcome_;
  Matrix outcomeBeforeBlock_;

  // A block is the variables that move together. Everything below is in units of their scales.
  std::vector<int> block_;
  Matrix scales_;
  Matrix slopes_;  // a row for the cost, and one per constraint
  Matrix hessian_;
  Matrix step_;
  Matrix correction_;
  Matrix lastMove_;
  Matrix lastGradient_;  // of the Lagrangian before that move; empty if the move says nothing

  // Each has a value per constraint.
  Matrix multipliers_;
  Matrix penalties_;
  Matrix margins_;     // by how much an inequality is aimed to hold, against rounding
  Matrix tolerances_;  // by how much an equality may be missed
};

}  // namespace annex::optim
