// The projection of each camera model and its derivatives, for both back ends.
//
// A ray is (x / z, y / z) of a point in the camera's frame. The lens distorts it, and the focal
// lengths and the principal point then give the pixel.
#pragma once

#include <annex/camera_model.hpp>
#include <annex/detail/math/matrix.hpp>

namespace annex::detail {

constexpr int kCameraModels = 7;
constexpr int kMostCameraParameters = 12;

ANNEX_HD constexpr int focalLengthsOf(CameraModel model) {
  return model == CameraModel::SimplePinhole || model == CameraModel::SimpleRadial ||
                 model == CameraModel::Radial || model == CameraModel::Bal
             ? 1
             : 2;
}

ANNEX_HD constexpr int coefficientsOf(CameraModel model) {
  if (model == CameraModel::SimpleRadial) return 1;
  if (model == CameraModel::Radial || model == CameraModel::Bal) return 2;
  if (model == CameraModel::FullOpenCv) return 8;
  return model == CameraModel::OpenCv || model == CameraModel::OpenCvFisheye ? 4 : 0;
}

ANNEX_HD constexpr int parametersOf(CameraModel model) {
  const int centre = model == CameraModel::Bal ? 0 : 2;
  return focalLengthsOf(model) + centre + coefficientsOf(model);
}

template <typename T>
struct Vec2 {
  T x, y;
};

// A distorted ray. The compiler drops whichever derivatives a caller does not read.
template <typename T>
struct Distorted {
  Vec2<T> at;
  Vec2<T> byX, byY;
  Vec2<T> byCoefficient[8];
};

// Any model, as one with two focal lengths and eight coefficients of which the unused are 0.
template <typename T>
struct Lens {
  CameraModel model;
  Vec2<T> focal;
  Vec2<T> centre;
  T k[8];

  template <typename U>
  ANNEX_HD static Lens of(CameraModel model, const U* parameters) {
    const int focals = focalLengthsOf(model);
    const auto at = [&](int i) { return static_cast<T>(parameters[i]); };
    if (model == CameraModel::Bal) return {model, {-at(0), -at(0)}, {0, 0}, {at(1), at(2)}};
    Lens lens{model, {at(0), at(focals - 1)}, {at(focals), at(focals + 1)}, {}};
    ANNEX_UNROLL
    for (int i = 0; i < 8; ++i) lens.k[i] = i < coefficientsOf(model) ? at(focals + 2 + i) : 0;
    return lens;
  }

  // The inverse of of().
  ANNEX_HD void store(T* parameters) const {
    const bool isBal = model == CameraModel::Bal;
    *parameters++ = isBal ? -focal.x : focal.x;
    if (focalLengthsOf(model) == 2) *parameters++ = focal.y;
    if (!isBal) *parameters++ = centre.x;
    if (!isBal) *parameters++ = centre.y;
    for (int i = 0; i < coefficientsOf(model); ++i) parameters[i] = k[i];
  }

  template <typename U>
  ANNEX_HD Lens<U> as() const {
    Lens<U> other{model,
                  {static_cast<U>(focal.x), static_cast<U>(focal.y)},
                  {static_cast<U>(centre.x), static_cast<U>(centre.y)},
                  {}};
    ANNEX_UNROLL
    for (int i = 0; i < 8; ++i) other.k[i] = static_cast<U>(k[i]);
    return other;
  }

  ANNEX_HD Distorted<T> distort(Vec2<T> ray) const {
    const T x = ray.x;
    const T y = ray.y;
    const T r2 = x * x + y * y;
    // The ray is multiplied by `scale`, whose derivatives are by r2 and by each coefficient.
    T scale = 1 + r2 * (k[0] + r2 * k[1]);
    T slope = k[0] + 2 * r2 * k[1];
    T by[8] = {r2, r2 * r2};
    if (model == CameraModel::OpenCvFisheye) {
      const T r = std::sqrt(r2);
      const T angle = std::atan(r);
      const T a2 = angle * angle;
      const bool isCentral = r2 < T(1e-4);
      const T share = isCentral ? 1 - r2 / 3 + r2 * r2 / 5 : angle / r;
      by[0] = share * a2;
      ANNEX_UNROLL
      for (int i = 1; i < 4; ++i) by[i] = by[i - 1] * a2;
      scale = share + k[0] * by[0] + k[1] * by[1] + k[2] * by[2] + k[3] * by[3];
      const T byAngle = 1 + a2 * (3 * k[0] + a2 * (5 * k[1] + a2 * (7 * k[2] + a2 * 9 * k[3])));
      slope = isCentral ? k[0] - T(1) / 3 : (byAngle / (1 + r2) - scale) / (2 * r2);
    } else if (model == CameraModel::FullOpenCv) {
      const T inverse = 1 / (1 + r2 * (k[5] + r2 * (k[6] + r2 * k[7])));
      scale = (scale + r2 * r2 * r2 * k[4]) * inverse;
      slope =
          (slope + 3 * r2 * r2 * k[4] - scale * (k[5] + r2 * (2 * k[6] + 3 * r2 * k[7]))) * inverse;
      by[0] *= inverse;
      by[1] *= inverse;
      by[4] = by[1] * r2;
      by[5] = -scale * by[0];
      by[6] = -scale * by[1];
      by[7] = -scale * by[4];
    }
    const T mixed = 2 * slope * x * y;
    Distorted<T> out{{x * scale, y * scale},
                     {scale + 2 * slope * x * x, mixed},
                     {mixed, scale + 2 * slope * y * y},
                     {}};
    ANNEX_UNROLL
    for (int i = 0; i < 8; ++i) out.byCoefficient[i] = {x * by[i], y * by[i]};
    if (model == CameraModel::OpenCv || model == CameraModel::FullOpenCv) {
      const Vec2<T> first = out.byCoefficient[2] = {2 * x * y, r2 + 2 * y * y};
      const Vec2<T> second = out.byCoefficient[3] = {r2 + 2 * x * x, 2 * x * y};
      out.at = {out.at.x + k[2] * first.x + k[3] * second.x,
                out.at.y + k[2] * first.y + k[3] * second.y};
      const T shear = 2 * (k[2] * x + k[3] * y);
      out.byX = {out.byX.x + 2 * k[2] * y + 6 * k[3] * x, mixed + shear};
      out.byY = {mixed + shear, out.byY.y + 6 * k[2] * y + 2 * k[3] * x};
    }
    return out;
  }

  ANNEX_HD Vec2<T> project(const Vec3<T>& point) const {
    const T inverse = 1 / point.z;
    const Vec2<T> at = distort({point.x * inverse, point.y * inverse}).at;
    return {focal.x * at.x + centre.x, focal.y * at.y + centre.y};
  }

  // By Newton's method. Beyond the radius at which the distortion folds back, it stops at the fold.
  ANNEX_HD Vec2<T> rayOf(Vec2<T> pixel) const {
    constexpr int kMostSteps = 30;
    const Vec2<T> target{(pixel.x - centre.x) / focal.x, (pixel.y - centre.y) / focal.y};
    Vec2<T> ray = target;
    for (int step = 0; step < kMostSteps && coefficientsOf(model) > 0; ++step) {
      const Distorted<T> now = distort(ray);
      const T dx = target.x - now.at.x;
      const T dy = target.y - now.at.y;
      const T determinant = now.byX.x * now.byY.y - now.byY.x * now.byX.y;
      if (dx * dx + dy * dy < (sizeof(T) == 4 ? T(1e-13) : T(1e-24)) || !(determinant > T(1e-6)))
        break;
      ray = {ray.x + (now.byY.y * dx - now.byY.x * dy) / determinant,
             ray.y + (now.byX.x * dy - now.byX.y * dx) / determinant};
    }
    return ray;
  }
};

}  // namespace annex::detail
