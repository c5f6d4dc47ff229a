// Vectors and matrices of order 3 for both back ends.
#pragma once

#include <cmath>

#include <annex/detail/view.hpp>

// A small array stays in the GPU's registers only if every loop over it is unrolled.
#ifdef __CUDA_ARCH__
#define ANNEX_UNROLL _Pragma("unroll")
#define ANNEX_NO_UNROLL _Pragma("unroll 1")
#elif defined(__GNUC__) && !defined(__clang__) && !defined(__CUDACC__)
#define ANNEX_UNROLL _Pragma("GCC unroll 64")
#define ANNEX_NO_UNROLL
#else
#define ANNEX_UNROLL
#define ANNEX_NO_UNROLL
#endif

// GCC would unroll a short loop first, and could then no longer vectorise it.
#ifdef __CUDACC__
#define ANNEX_VECTORISE ANNEX_UNROLL
#else
#define ANNEX_VECTORISE _Pragma("GCC unroll 1")
#endif

namespace annex::detail {

// a / b. In float on the GPU it is good to two ulp, which saves a branch in the scoring loop.
template <typename T>
ANNEX_HD T quotient(T a, T b) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(T) == sizeof(float)) return __fdividef(a, b);
#endif
  return a / b;
}

template <typename T>
struct Vec3 {
  T x, y, z;

  ANNEX_HD Vec3 operator+(const Vec3& v) const { return {x + v.x, y + v.y, z + v.z}; }
  ANNEX_HD Vec3 operator-(const Vec3& v) const { return {x - v.x, y - v.y, z - v.z}; }
  ANNEX_HD Vec3 operator*(T factor) const { return {x * factor, y * factor, z * factor}; }

  template <typename U>
  ANNEX_HD Vec3<U> as() const {
    return {static_cast<U>(x), static_cast<U>(y), static_cast<U>(z)};
  }
};

template <typename T>
ANNEX_HD T dot(const Vec3<T>& a, const Vec3<T>& b) {
  return a.x * b.x + a.y * b.y + a.z * b.z;
}

template <typename T>
ANNEX_HD Vec3<T> cross(const Vec3<T>& a, const Vec3<T>& b) {
  return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

template <typename T>
ANNEX_HD Vec3<T> unit(const Vec3<T>& v) {
  return v * (1 / std::sqrt(dot(v, v)));
}

template <typename T>
ANNEX_HD Vec3<T> longest(const Vec3<T>& a, const Vec3<T>& b, const Vec3<T>& c) {
  const Vec3<T> longer = dot(a, a) > dot(b, b) ? a : b;
  return dot(longer, longer) > dot(c, c) ? longer : c;
}

// Row-major.
template <typename T>
struct Mat3 {
  T at[9];

  ANNEX_HD static Mat3 ofRows(const Vec3<T>& a, const Vec3<T>& b, const Vec3<T>& c) {
    return {{a.x, a.y, a.z, b.x, b.y, b.z, c.x, c.y, c.z}};
  }
  ANNEX_HD static Mat3 identity() { return {{1, 0, 0, 0, 1, 0, 0, 0, 1}}; }
  // The matrix of the cross product with v.
  ANNEX_HD static Mat3 skew(const Vec3<T>& v) {
    return {{0, -v.z, v.y, v.z, 0, -v.x, -v.y, v.x, 0}};
  }
  ANNEX_HD static Mat3 outer(const Vec3<T>& a, const Vec3<T>& b) {
    return ofRows(b * a.x, b * a.y, b * a.z);
  }

  ANNEX_HD Vec3<T> row(int i) const { return {at[3 * i], at[3 * i + 1], at[3 * i + 2]}; }
  ANNEX_HD Vec3<T> col(int i) const { return {at[i], at[3 + i], at[6 + i]}; }
  ANNEX_HD Mat3 transposed() const { return ofRows(col(0), col(1), col(2)); }
  // The inverse's transpose, times the determinant.
  ANNEX_HD Mat3 cofactors() const {
    return ofRows(cross(row(1), row(2)), cross(row(2), row(0)), cross(row(0), row(1)));
  }
  ANNEX_HD T determinant() const { return dot(row(0), cross(row(1), row(2))); }
  ANNEX_HD Mat3 inverse() const { return cofactors().transposed() * (1 / determinant()); }

  ANNEX_HD Mat3 operator+(const Mat3& m) const {
    return ofRows(row(0) + m.row(0), row(1) + m.row(1), row(2) + m.row(2));
  }
  ANNEX_HD Mat3 operator-(const Mat3& m) const { return *this + m * T(-1); }
  ANNEX_HD Mat3 operator*(T factor) const {
    return ofRows(row(0) * factor, row(1) * factor, row(2) * factor);
  }
  ANNEX_HD Vec3<T> operator*(const Vec3<T>& v) const {
    return {dot(row(0), v), dot(row(1), v), dot(row(2), v)};
  }
  ANNEX_HD Mat3 operator*(const Mat3& m) const {
    const Mat3 columns = m.transposed();
    return ofRows(columns * row(0), columns * row(1), columns * row(2));
  }

  template <typename U>
  ANNEX_HD Mat3<U> as() const {
    Mat3<U> converted{};
    ANNEX_UNROLL
    for (int i = 0; i < 9; ++i) converted.at[i] = static_cast<U>(at[i]);
    return converted;
  }
};

// The sum of the products of the elements.
template <typename T>
ANNEX_HD T dot(const Mat3<T>& a, const Mat3<T>& b) {
  return dot(a.row(0), b.row(0)) + dot(a.row(1), b.row(1)) + dot(a.row(2), b.row(2));
}

template <typename T>
ANNEX_HD Mat3<T> unit(const Mat3<T>& m) {
  return m * (1 / std::sqrt(dot(m, m)));
}

}  // namespace annex::detail
