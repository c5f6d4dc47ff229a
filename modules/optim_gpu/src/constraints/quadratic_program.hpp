// Minimises d^T B d / 2 + g . d, subject to A d + b <= 0 and lower <= d <= upper.
#pragma once

#include <opencv2/core.hpp>

namespace annex::optim {

// Vectors are rows.
using Matrix = cv::Mat_<double>;

struct QuadraticProgram {
  Matrix hessian;  // B, positive definite
  Matrix gradient;
  Matrix slopes;  // A, a row per constraint
  Matrix values;  // b
  Matrix lower;   // at most 0
  Matrix upper;   // at least 0
};

struct QuadraticSolution {
  Matrix step;
  Matrix multipliers;  // of the rows of A
  bool isFeasible;     // if not, the step makes the violation small instead
};

QuadraticSolution solve(const QuadraticProgram& program);

}  // namespace annex::optim
