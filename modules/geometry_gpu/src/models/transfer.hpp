// The models that map a point of the first image to a point of the second. The error is the
// distance from there to the match, as in OpenCV.
//
// Every model in this folder is a class with:
//
//   kSampleSize, kMostRoots               the matches of a sample, and how many models it can give
//   isUsable(sample), kMostDraws          OpenCV's test of a sample, and how often to try for one
//   solve(sample, metric, mirrors, emit)  calls emit(matrix) for each model through the sample
//   squaredError(m, match, metric)        in squared thresholds; NaN or above 1 for an outlier
//   kParameters, linearise(), stepFrom()  one Gauss-Newton step
//   project(m)                            the nearest valid matrix
//   inPixels(m, frames)                   the result, scaled as OpenCV scales it
#pragma once

#include "loss.hpp"
#include "math.hpp"
#include "pair.hpp"

namespace annex::geometry {

struct TransferModel {
  static constexpr int kMostRoots = 1;
  // One in five random samples of a homography is usable, and fewer where many points coincide.
  static constexpr int kMostDraws = 32;
  static constexpr bool kIsEpipolar = false;
  static constexpr bool kUsesCameras = false;
  static constexpr bool kNeedsArea = true;  // matches along one line leave the model open
  // The usual threshold of 3 px is several times the noise. The narrow losses keep a model that
  // lies between two nearby planes from beating the one that fits either exactly.
  static constexpr Tuning kTuning{{1, 4}, {0.3F, 1}, 8, 2};

  template <typename T>
  ANNEX_HD static Mat3<T> project(const Mat3<T>& m) {
    return m;
  }

  ANNEX_HD static Mat3<double> inPixels(const Mat3<double>& m, const Frames& frames) {
    Mat3<double> result = frames.second.matrix().inverse() * m * frames.first.matrix();
    // The last element is 0 if the origin maps to infinity.
    const Vec3<double> last = result.row(2);
    if (!(std::abs(last.z) > 1e-14 * std::sqrt(dot(last, last)))) return unit(result);
    result = result * (1 / result.at[8]);
    result.at[8] = 1;
    return result;
  }

 protected:
  // Twice the signed area of a triangle, or 0 if its corners are on a line to within rounding.
  ANNEX_HD static float areaOf(const Vec3<float>& a, const Vec3<float>& b, const Vec3<float>& c) {
    const Vec3<float> u = b - a;
    const Vec3<float> v = c - a;
    const float area = u.x * v.y - u.y * v.x;
    return fabsf(area) > 1e-5F * (dot(u, u) + dot(v, v)) ? area : 0;
  }

  // 1 if a triangle has the same orientation in both images, -1 if not, and 0 if it has no area.
  ANNEX_HD static float turnOf(const Match<float>& a, const Match<float>& b,
                               const Match<float>& c) {
    const float product =
        areaOf(a.first(), b.first(), c.first()) * areaOf(a.second(), b.second(), c.second());
    return product == 0 ? 0 : copysignf(1, product);
  }
};

struct Homography : TransferModel {
  static constexpr int kSampleSize = 4;
  static constexpr int kParameters = 9;

  ANNEX_HD static bool isUsable(const Match<float> (&s)[kSampleSize]) {
    const float first = turnOf(s[0], s[1], s[2]);
    return first * turnOf(s[1], s[2], s[3]) > 0 && first * turnOf(s[2], s[3], s[0]) > 0 &&
           first * turnOf(s[3], s[0], s[1]) > 0;
  }

  // Three points are a projective basis, in which the fourth has coordinates that are ratios of
  // areas. If only some of the four triangles change their orientation, the map would fold the
  // image.
  template <typename Emit>
  ANNEX_HD static void solve(const Match<float> (&s)[kSampleSize], const Metric<float>& /*metric*/,
                             bool mayMirror, Emit emit) {
    float ratios[4];
    ANNEX_UNROLL
    for (int i = 0; i < 4; ++i) {
      const Match<float>&a = s[(i + 1) % 4], &b = s[(i + 2) % 4], &c = s[(i + 3) % 4];
      const float before = areaOf(a.first(), b.first(), c.first());
      ratios[i] = before == 0 ? 0 : areaOf(a.second(), b.second(), c.second()) / before;
      if (!(ratios[i] * (mayMirror ? ratios[0] : 1) > 0)) return;
    }
    const auto term = [&](int i, int j, int k) {
      return Mat3<float>::outer(s[i].second() * ratios[i], cross(s[j].first(), s[k].first()));
    };
    const Mat3<float> h = term(0, 1, 2) + term(1, 2, 0) + term(2, 0, 1);
    emit(unit(h));
  }

  template <typename T>
  ANNEX_HD static T squaredError(const Mat3<T>& h, const Match<T>& m, const Metric<T>& metric) {
    const Vec3<T> image = h * m.first();
    const T dx = image.x - m.x2 * image.z;
    const T dy = image.y - m.y2 * image.z;
    return quotient(dx * dx + dy * dy, image.z * image.z * metric.second);
  }

  template <typename T>
  ANNEX_HD static void linearise(const Mat3<T>& h, const Match<T>& m, const Metric<T>& /*metric*/,
                                 T weight, NormalEquations<T, kParameters>& equations) {
    const Vec3<T> p = m.first() * (1 / dot(h.row(2), m.first()));
    const T u = dot(h.row(0), p);
    const T v = dot(h.row(1), p);
    equations.template add<0b111000111>({p.x, p.y, p.z, 0, 0, 0, -u * p.x, -u * p.y, -u * p.z},
                                        u - m.x2, weight);
    equations.template add<0b111111000>({0, 0, 0, p.x, p.y, p.z, -v * p.x, -v * p.y, -v * p.z},
                                        v - m.y2, weight);
  }

  template <typename T>
  ANNEX_HD static Mat3<T> stepFrom(const Mat3<T>& h, NormalEquations<T, kParameters>& equations) {
    Mat3<T> step{};
    equations.forbid(h.at);
    equations.solve(step.at);
    return h + step;
  }

  template <typename T>
  ANNEX_HD static Mat3<T> project(const Mat3<T>& h) {
    return unit(h);
  }
};

// The last row of these two is 0, 0, 1.
struct AffineModel : TransferModel {
  template <typename T>
  ANNEX_HD static T squaredError(const Mat3<T>& a, const Match<T>& m, const Metric<T>& metric) {
    const Vec3<T> miss = a * m.first() - m.second();
    return (miss.x * miss.x + miss.y * miss.y) * (1 / metric.second);
  }
};

struct Affine : AffineModel {
  static constexpr int kSampleSize = 3;
  static constexpr int kParameters = 6;

  ANNEX_HD static bool isUsable(const Match<float> (&s)[kSampleSize]) {
    return turnOf(s[0], s[1], s[2]) != 0;
  }

  template <typename Emit>
  ANNEX_HD static void solve(const Match<float> (&s)[kSampleSize], const Metric<float>& /*metric*/,
                             bool mayMirror, Emit emit) {
    const float turn = turnOf(s[0], s[1], s[2]);
    if (!((mayMirror ? fabsf(turn) : turn) > 0)) return;
    const Mat3<float> from =
        Mat3<float>::ofRows(s[0].first(), s[1].first(), s[2].first()).inverse();
    emit(Mat3<float>::ofRows(from * Vec3<float>{s[0].x2, s[1].x2, s[2].x2},
                             from * Vec3<float>{s[0].y2, s[1].y2, s[2].y2}, {0, 0, 1}));
  }

  template <typename T>
  ANNEX_HD static void linearise(const Mat3<T>& a, const Match<T>& m, const Metric<T>& /*metric*/,
                                 T weight, NormalEquations<T, kParameters>& equations) {
    const Vec3<T> miss = a * m.first() - m.second();
    equations.template add<0b000111>({m.x1, m.y1, 1, 0, 0, 0}, miss.x, weight);
    equations.template add<0b111000>({0, 0, 0, m.x1, m.y1, 1}, miss.y, weight);
  }

  template <typename T>
  ANNEX_HD static Mat3<T> stepFrom(const Mat3<T>& a, NormalEquations<T, kParameters>& equations) {
    T s[kParameters];
    equations.solve(s);
    return a + Mat3<T>{{s[0], s[1], s[2], s[3], s[4], s[5], 0, 0, 0}};
  }
};

// A rotation, a uniform scaling and a shift.
struct Similarity : AffineModel {
  static constexpr int kSampleSize = 2;
  static constexpr int kParameters = 4;
  static constexpr bool kNeedsArea = false;

  ANNEX_HD static bool isUsable(const Match<float> (&s)[kSampleSize]) { return !hasRepeats(s); }

  template <typename Emit>
  ANNEX_HD static void solve(const Match<float> (&s)[kSampleSize], const Metric<float>& /*metric*/,
                             bool /*mayMirror*/, Emit emit) {
    const Vec3<float> u = s[1].first() - s[0].first();
    const Vec3<float> v = s[1].second() - s[0].second();
    if (!(dot(u, u) > 0 && dot(v, v) > 0)) return;
    const float a = dot(u, v) / dot(u, u);
    const float b = cross(u, v).z / dot(u, u);
    emit(matrixOf(a, b, s[0].x2 - a * s[0].x1 + b * s[0].y1, s[0].y2 - b * s[0].x1 - a * s[0].y1,
                  1.0F));
  }

  template <typename T>
  ANNEX_HD static void linearise(const Mat3<T>& a, const Match<T>& m, const Metric<T>& /*metric*/,
                                 T weight, NormalEquations<T, kParameters>& equations) {
    const Vec3<T> miss = a * m.first() - m.second();
    equations.template add<0b0111>({m.x1, -m.y1, 1, 0}, miss.x, weight);
    equations.template add<0b1011>({m.y1, m.x1, 0, 1}, miss.y, weight);
  }

  template <typename T>
  ANNEX_HD static Mat3<T> stepFrom(const Mat3<T>& a, NormalEquations<T, kParameters>& equations) {
    T s[kParameters];
    equations.solve(s);
    return a + matrixOf(s[0], s[1], s[2], s[3], T(0));
  }

 private:
  template <typename T>
  ANNEX_HD static Mat3<T> matrixOf(T cosine, T sine, T x, T y, T last) {
    return {{cosine, -sine, x, sine, cosine, y, 0, 0, last}};
  }
};

}  // namespace annex::geometry
