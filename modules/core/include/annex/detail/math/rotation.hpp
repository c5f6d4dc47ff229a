// Rotations as unit quaternions, matrices and rotation vectors, for both back ends.
#pragma once

#include <annex/detail/math/matrix.hpp>

namespace annex::detail {

template <typename T>
struct Quaternion {
  T w;
  Vec3<T> v;

  // A rotation vector lies along the axis, and its length is the angle in radians.
  ANNEX_HD static Quaternion ofVector(const Vec3<T>& vector) {
    const T angle = std::sqrt(dot(vector, vector));
    return {std::cos(angle / 2),
            vector * (angle > T(1e-10) ? std::sin(angle / 2) / angle : T(0.5))};
  }

  // Starts from the largest component, which keeps the digits at every angle (Shepperd, 1978).
  ANNEX_HD static Quaternion ofMatrix(const Mat3<T>& matrix) {
    const T* m = matrix.at;
    const T trace = m[0] + m[4] + m[8];
    Quaternion q{m[3] - m[1], {m[2] + m[6], m[5] + m[7], 1 + 2 * m[8] - trace}};
    if (trace >= greater(m[0], greater(m[4], m[8]))) {
      q = {1 + trace, {m[7] - m[5], m[2] - m[6], m[3] - m[1]}};
    } else if (m[0] >= greater(m[4], m[8])) {
      q = {m[7] - m[5], {1 + 2 * m[0] - trace, m[1] + m[3], m[2] + m[6]}};
    } else if (m[4] >= m[8]) {
      q = {m[2] - m[6], {m[1] + m[3], 1 + 2 * m[4] - trace, m[5] + m[7]}};
    }
    return q.normalized();
  }

  ANNEX_HD Quaternion normalized() const {
    const T scale = (w < 0 ? -1 : 1) / std::sqrt(w * w + dot(v, v));
    return {w * scale, v * scale};
  }
  ANNEX_HD Quaternion inverse() const { return {w, v * T(-1)}; }
  // The rotation `first`, and then this one.
  ANNEX_HD Quaternion operator*(const Quaternion& first) const {
    return {w * first.w - dot(v, first.v), first.v * w + v * first.w + cross(v, first.v)};
  }

  ANNEX_HD Mat3<T> matrix() const {
    return Mat3<T>::identity() * (w * w - dot(v, v)) + Mat3<T>::outer(v, v * T(2)) +
           Mat3<T>::skew(v * (2 * w));
  }
  // The angle is at most pi.
  ANNEX_HD Vec3<T> vector() const {
    const T sine = std::sqrt(dot(v, v));
    const T scale = sine > T(1e-10) ? 2 * std::atan2(sine, std::abs(w)) / sine : 2;
    return v * (w < 0 ? -scale : scale);
  }
};

}  // namespace annex::detail
