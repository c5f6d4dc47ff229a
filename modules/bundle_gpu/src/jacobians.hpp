// The derivatives of one observation. types.hpp has the notation.
#pragma once

#include "types.hpp"

namespace annex::bundle {

// An image, as far as derivatives need it.
struct Viewpoint {
  ANNEX_HD explicit Viewpoint(const ImageState& image)
      : toWorld(image.rotation.as<float>().transposed()), lens(image.lens.as<float>()) {}

  Mat3<float> toWorld;
  Lens<float> lens;
};

template <int D>
struct Jacobian {
  ANNEX_HD Jacobian(const Viewpoint& view, const Ray& ray) {
    constexpr Columns kColumns = Columns::ofSize(D);
    const detail::Distorted<float> bent = view.lens.distort({ray.x, ray.y});
    const float scales[2] = {ray.weight * view.lens.focal.x, ray.weight * view.lens.focal.y};
    ANNEX_UNROLL
    for (int axis = 0; axis < 2; ++axis) {
      const auto along = [axis](const detail::Vec2<float>& v) { return axis == 0 ? v.x : v.y; };
      // By the point in the camera's frame, times its depth.
      const float byX = scales[axis] * along(bent.byX);
      const float byY = scales[axis] * along(bent.byY);
      const Vec3<float> byPlace{byX, byY, -byX * ray.x - byY * ray.y};
      const Vec3<float> byTurn = cross(Vec3<float>{ray.x, ray.y, 1}, byPlace);
      const Vec3<float> byCentre = view.toWorld * byPlace * -ray.inverseDepth;
      float* row = rows[axis];
      row[0] = byTurn.x;
      row[1] = byTurn.y;
      row[2] = byTurn.z;
      row[3] = byCentre.x;
      row[4] = byCentre.y;
      row[5] = byCentre.z;
      ANNEX_UNROLL
      for (int i = 0; i < kColumns.focalLengths; ++i)
        row[kPoseUnknowns + i] =
            kColumns.focalLengths == 1 || i == axis ? ray.weight * along(bent.at) : 0;
      if constexpr (kColumns.centres > 0) {
        row[kPoseUnknowns + kColumns.focalLengths + axis] = ray.weight;
        row[kPoseUnknowns + kColumns.focalLengths + 1 - axis] = 0;
      }
      ANNEX_UNROLL
      for (int i = 0; i < kColumns.coefficients; ++i)
        row[D - kColumns.coefficients + i] = scales[axis] * along(bent.byCoefficient[i]);
    }
  }

  // Jp, since a point and a centre move against each other.
  ANNEX_HD PointRows byPoint() const {
    return {{-rows[0][3], -rows[0][4], -rows[0][5]}, {-rows[1][3], -rows[1][4], -rows[1][5]}};
  }

  ANNEX_HD Float2 times(const float (&x)[D]) const {
    Float2 product{0, 0};
    ANNEX_UNROLL
    for (int i = 0; i < D; ++i)
      product = {product.x + rows[0][i] * x[i], product.y + rows[1][i] * x[i]};
    return product;
  }

  ANNEX_HD void addTransposedTimes(Float2 v, float* sums) const {
    ANNEX_UNROLL
    for (int i = 0; i < D; ++i) sums[i] += rows[0][i] * v.x + rows[1][i] * v.y;
  }

  float rows[2][D];
};

// v - Q t
ANNEX_HD Float2 lessPointsShare(Float2 v, const PointRows& q, const Float4& t) {
  const Vec3<float> sum{t.x, t.y, t.z};
  return {v.x - dot(q.first, sum), v.y - dot(q.second, sum)};
}

}  // namespace annex::bundle
