// Finds the equalities among the constraints: pairs such as h - b <= 0 and a - h <= 0, where b - a
// is 0 or tiny beside the range of h. The halves may also be different functions of h.
//
// A random point never meets an equality, and a population that has reached one cannot move along
// it. So the global search sees each equality widened to a band, and the polish closes the band.
#pragma once

#include "constraints/archive.hpp"

namespace annex::optim {

struct Equalities {
  // `values` has a row of constraint values for each point of a first population. `epsilon` is that
  // of their type.
  static Equalities among(const Matrix& values, double epsilon);
  static Equalities none(int constraints);

  bool hasBands() const { return cv::countNonZero(bands) > 0; }
  void visit(Archive& archive) { archive(partners, widths, bands); }

  // Each has a value per constraint.
  std::vector<int> partners;  // the other half of its equality, or -1
  Matrix widths;              // b - a
  Matrix bands;               // by how much the global search may violate it
};

}  // namespace annex::optim
