// The poses under which three points lie on three rays.
//
// The three depths d must give the triangle its side lengths. Two combinations of those three
// equations are conics d^T A d = 0 and d^T B d = 0. One member of their pencil is a pair of lines,
// and each line meets the conics in two points (Persson and Nordberg, 2018; Ding, Yang, Larsson,
// Olsson and Astrom, 2023).
#pragma once

#include "pose/jobs.hpp"

namespace annex::geometry {

// A real root of x^3 + b x^2 + c x + d, by Newton's method from Kahan's start, beyond an outer
// root.
ANNEX_HD double rootOfCubic(double b, double c, double d) {
  const auto valueAt = [&](double x) { return ((x + b) * x + c) * x + d; };
  const auto slopeAt = [&](double x) { return (3 * x + 2 * b) * x + c; };
  double x = -b / 3;
  const double reach = greater<double>(cbrtf(static_cast<float>(std::abs(valueAt(x)))),
                                       std::sqrt(greater(-slopeAt(x), 0.0)));
  x -= std::copysign(1.33 * reach, valueAt(x));
  for (int step = 0; step < 40; ++step) {
    const double move = valueAt(x) / slopeAt(x);
    if (!(std::abs(move) > 1e-13 * (reach + std::abs(x)))) break;
    x -= move;
  }
  return x;
}

// The rays have length 1. Calls emit(pose) up to four times.
template <typename Emit>
ANNEX_HD void solveP3p(const Vec3<double> (&points)[3], const Vec3<double> (&rays)[3], Emit emit) {
  using Vector = Vec3<double>;
  using Matrix = Mat3<double>;
  const Vector side1 = points[1] - points[0];
  const Vector side2 = points[2] - points[0];
  const Vector normal = cross(side1, side2);
  const double squared01 = dot(side1, side1);
  const double squared02 = dot(side2, side2);
  const double squared12 = dot(side2 - side1, side2 - side1);
  if (!(dot(normal, normal) > 1e-12 * squared01 * squared02)) return;
  const Matrix fromTriangle = Matrix::ofRows(side1, side2, normal).transposed().inverse();

  const double cosine01 = dot(rays[0], rays[1]);
  const double cosine02 = dot(rays[0], rays[2]);
  const double cosine12 = dot(rays[1], rays[2]);
  const Matrix form12{{0, 0, 0, 0, 1, -cosine12, 0, -cosine12, 1}};
  Matrix a =
      unit(Matrix{{1, -cosine01, 0, -cosine01, 1, 0, 0, 0, 0}} * squared12 - form12 * squared01);
  Matrix b =
      unit(Matrix{{1, 0, -cosine02, 0, 0, 0, -cosine02, 0, 1}} * squared12 - form12 * squared02);
  if (std::abs(b.determinant()) < std::abs(a.determinant())) {
    const Matrix other = a;
    a = b;
    b = other;
  }
  const double leading = b.determinant();
  const double mix = leading == 0
                         ? 0
                         : rootOfCubic(dot(a, b.cofactors()) / leading,
                                       dot(a.cofactors(), b) / leading, a.determinant() / leading);
  const Matrix pair = a + b * mix;
  const Matrix conic = std::abs(mix) < 1 ? b : a;

  // The cofactors of a pair of lines are -p p^T, where p is their common point. Adding skew(p)
  // leaves the outer product of the two lines.
  const Matrix cofactors = pair.cofactors();
  const double squaredLength = -(cofactors.at[0] + cofactors.at[4] + cofactors.at[8]);
  if (!(squaredLength > 0)) return;
  const Vector common = unit(longest(cofactors.row(0), cofactors.row(1), cofactors.row(2)));
  const Matrix product = pair + Matrix::skew(common * std::sqrt(squaredLength));
  ANNEX_NO_UNROLL
  for (int solution = 0; solution < 4; ++solution) {
    const Matrix lines = solution < 2 ? product : product.transposed();
    const Vector along = cross(longest(lines.row(0), lines.row(1), lines.row(2)), common);
    // The depths are s common + t along, where ss s^2 + 2 st s t + tt t^2 = 0.
    const double ss = dot(common, conic * common);
    const double st = dot(common, conic * along);
    const double tt = dot(along, conic * along);
    const double root = -st - std::copysign(std::sqrt(st * st - ss * tt), st);
    Vector depths = solution % 2 == 0 ? common * root + along * ss : common * tt + along * root;
    depths = depths * std::copysign(std::sqrt(squared12 / dot(depths, form12 * depths)), depths.x);
    if (!(depths.x > 0 && depths.y > 0 && depths.z > 0)) continue;
    const Vector first = rays[0] * depths.x;
    const Vector seen1 = rays[1] * depths.y - first;
    const Vector seen2 = rays[2] * depths.z - first;
    const Matrix rotation =
        Matrix::ofRows(seen1, seen2, cross(seen1, seen2)).transposed() * fromTriangle;
    emit(Rigid<double>{rotation, first - rotation * points[0]});
  }
}

}  // namespace annex::geometry
