// What the fundamental and the essential matrix share. Both are an F with x2^T F x1 = 0. See
// transfer.hpp for the members of a model.
#pragma once

#include "loss.hpp"
#include "math.hpp"
#include "pair.hpp"

namespace annex::geometry {

// An orthonormal basis of the matrices that fit the sample. Householder reflections need no
// pivoting, so all indices are constants.
template <int Count>
ANNEX_HD void nullSpaceOf(const Match<float> (&s)[Count], Mat3<float> (&basis)[9 - Count]) {
  Mat3<float> rows[Count];
  ANNEX_UNROLL
  for (int i = 0; i < Count; ++i) rows[i] = Mat3<float>::outer(s[i].second(), s[i].first());
  // Reflection k acts on the elements from k on. Its vector, of length sqrt(2), replaces row k.
  const auto reflect = [&](int k, Mat3<float>& v) {
    float along = 0;
    ANNEX_UNROLL
    for (int j = 0; j < 9; ++j) along += j >= k ? rows[k].at[j] * v.at[j] : -0.0F;
    ANNEX_UNROLL
    for (int j = 0; j < 9; ++j) v.at[j] -= j >= k ? along * rows[k].at[j] : 0.0F;
  };
  ANNEX_UNROLL
  for (int k = 0; k < Count; ++k) {
    float squared = 1e-30F;
    ANNEX_UNROLL
    for (int j = 0; j < 9; ++j) squared += j >= k ? rows[k].at[j] * rows[k].at[j] : -0.0F;
    const float length = copysignf(sqrtf(squared), rows[k].at[k]);
    rows[k].at[k] += length;
    rows[k] = rows[k] * (1 / sqrtf(length * rows[k].at[k]));
    ANNEX_UNROLL
    for (int i = 1; i < Count; ++i) {
      if (i > k) reflect(k, rows[i]);
    }
  }
  ANNEX_UNROLL
  for (int i = 0; i < 9 - Count; ++i) {
    basis[i] = {};
    basis[i].at[Count + i] = 1;
    ANNEX_UNROLL
    for (int k = Count - 1; k >= 0; --k) reflect(k, basis[i]);
  }
}

// The epipole in the second image, with any length and sign.
template <typename T>
ANNEX_HD Vec3<T> secondEpipole(const Mat3<T>& f) {
  const Mat3<T> c = f.cofactors();
  return longest(c.col(0), c.col(1), c.col(2));
}

// One Newton step towards a determinant of 0, which removes a small third singular value.
template <typename T>
ANNEX_HD Mat3<T> towardsRankTwo(const Mat3<T>& f) {
  const Mat3<T> c = f.cofactors();
  return f - c * (dot(f.row(0), c.row(0)) / dot(c, c));
}

struct EpipolarModel {
  static constexpr bool kIsEpipolar = true;
  static constexpr bool kNeedsArea = true;
  static constexpr Tuning kTuning{{4, 9}, {2, 1}, 0, 6};
  static constexpr int kMostDraws = 32;

  template <int Size>
  ANNEX_HD static bool isUsable(const Match<float> (&sample)[Size]) {
    return !hasRepeats(sample);
  }

  template <typename T>
  ANNEX_HD static T squaredError(const Mat3<T>& f, const Match<T>& m, const Metric<T>& metric) {
    const Lines<T> lines(f, m, metric);
    return quotient(lines.miss * lines.miss, lines.inSecond + lines.inFirst);
  }

 protected:
  // The epipolar lines of a match, and the terms of Sampson's denominator.
  template <typename T>
  struct Lines {
    ANNEX_HD Lines(const Mat3<T>& f, const Match<T>& m, const Metric<T>& metric)
        : second(f * m.first()),
          first{dot(f.col(0), m.second()), dot(f.col(1), m.second()), 0},
          miss(dot(second, m.second())),
          inSecond(metric.second * (second.x * second.x + second.y * second.y)),
          inFirst(metric.first * (first.x * first.x + first.y * first.y)) {}

    Vec3<T> second, first;
    T miss, inSecond, inFirst;
  };

  // Returns the signed Sampson error, and sets `slope` to its derivative by each element of F.
  template <typename T>
  ANNEX_HD static T sampson(const Mat3<T>& f, const Match<T>& m, const Metric<T>& metric,
                            Mat3<T>& slope) {
    const Lines<T> lines(f, m, metric);
    const T perLength = 1 / std::sqrt(lines.inSecond + lines.inFirst);
    const T error = lines.miss * perLength;
    const T pull = error * perLength * perLength;
    const Vec3<T> inSecond{lines.second.x, lines.second.y, 0};
    slope = Mat3<T>::outer(m.second() * perLength - inSecond * (pull * metric.second), m.first()) -
            Mat3<T>::outer(m.second(), lines.first * (pull * metric.first));
    return error;
  }
};

}  // namespace annex::geometry
