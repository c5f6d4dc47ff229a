// Tests and refines one extremum of the difference of Gaussians, on either back end.
#pragma once

#include <cmath>

#include "sift/types.hpp"

namespace annex::sift {

// The difference of Gaussians around one pixel. It is never stored: layer l is plane l + 1 minus
// plane l.
class Neighbourhood {
 public:
  ANNEX_HD Neighbourhood(const Plane& layer, int row, int col)
      : centre_(layer.row(row) + col),
        pitch_(layer.pitch),
        area_(static_cast<ptrdiff_t>(layer.area())) {}

  ANNEX_HD float operator()(int ds, int dy, int dx) const {
    const float* pixel = centre_ + ds * area_ + dy * pitch_ + dx;
    return pixel[area_] - pixel[0];
  }

 private:
  const float* centre_;
  ptrdiff_t pitch_;
  ptrdiff_t area_;
};

// Whether the centre is a maximum, if it is positive, or else a minimum among its 26 neighbours.
// Ties count as extrema.
ANNEX_HD bool isExtremum(const Neighbourhood& dog) {
  const float sign = dog(0, 0, 0) > 0 ? 1.0F : -1.0F;
  const float centre = sign * dog(0, 0, 0);
  // Most candidates fail here, having touched little memory.
  if (greater(sign * dog(-1, 0, 0), sign * dog(1, 0, 0)) > centre) return false;
  float highest = centre;
  for (int ds = -1; ds <= 1; ++ds) {
    for (int dy = -1; dy <= 1; ++dy) {
      for (int dx = -1; dx <= 1; ++dx) highest = greater(highest, sign * dog(ds, dy, dx));
    }
  }
  return highest <= centre;
}

struct Vector3 {
  float x;
  float y;
  float s;
};

ANNEX_HD float determinant(const Vector3& a, const Vector3& b, const Vector3& c) {
  return a.x * (b.y * c.s - c.y * b.s) - b.x * (a.y * c.s - c.y * a.s) +
         c.x * (a.y * b.s - b.y * a.s);
}

// A quadratic fitted to a neighbourhood, for an image scaled to 0..1.
struct Quadratic {
  ANNEX_HD explicit Quadratic(const Neighbourhood& dog) {
    constexpr float kUnit = 1.0F / 255;
    const float twice = 2 * dog(0, 0, 0);
    value = dog(0, 0, 0) * kUnit;
    slope = {(dog(0, 0, 1) - dog(0, 0, -1)) * (kUnit / 2),
             (dog(0, 1, 0) - dog(0, -1, 0)) * (kUnit / 2),
             (dog(1, 0, 0) - dog(-1, 0, 0)) * (kUnit / 2)};
    xx = (dog(0, 0, 1) + dog(0, 0, -1) - twice) * kUnit;
    yy = (dog(0, 1, 0) + dog(0, -1, 0) - twice) * kUnit;
    ss = (dog(1, 0, 0) + dog(-1, 0, 0) - twice) * kUnit;
    xy = (dog(0, 1, 1) - dog(0, 1, -1) - dog(0, -1, 1) + dog(0, -1, -1)) * (kUnit / 4);
    xs = (dog(1, 0, 1) - dog(1, 0, -1) - dog(-1, 0, 1) + dog(-1, 0, -1)) * (kUnit / 4);
    ys = (dog(1, 1, 0) - dog(1, -1, 0) - dog(-1, 1, 0) + dog(-1, -1, 0)) * (kUnit / 4);
  }

  // Where the slope vanishes, by Cramer's rule; the centre if the Hessian is singular.
  ANNEX_HD Vector3 vertex() const {
    const Vector3 a{xx, xy, xs};
    const Vector3 b{xy, yy, ys};
    const Vector3 c{xs, ys, ss};
    const float volume = determinant(a, b, c);
    if (volume == 0) return {0, 0, 0};
    const float factor = -1 / volume;
    return {factor * determinant(slope, b, c), factor * determinant(a, slope, c),
            factor * determinant(a, b, slope)};
  }

  ANNEX_HD float valueAtVertex(const Vector3& at) const {
    return value + 0.5F * (slope.x * at.x + slope.y * at.y + slope.s * at.s);
  }

  ANNEX_HD bool isEdge(float ratio) const {
    const float trace = xx + yy;
    const float product = xx * yy - xy * xy;
    return product <= 0 || trace * trace * ratio >= (ratio + 1) * (ratio + 1) * product;
  }

  float value;
  Vector3 slope{};
  float xx, yy, ss, xy, xs, ys;
};

ANNEX_HD int nearestInt(float value) { return static_cast<int>(rintf(value)); }

ANNEX_HD bool isInsideBorder(const ScaleSpace::Octave& octave, int row, int col) {
  return col >= kBorder && col < octave.width - kBorder && row >= kBorder &&
         row < octave.height - kBorder;
}

// Walks to the pixel nearest the true extremum. Returns false if there is none, or if it is faint
// or on an edge. The result depends only on the pixel reached, so duplicates are exactly equal.
ANNEX_HD bool refineExtremum(const ScaleSpace& space, const Thresholds& thresholds, int octave,
                             int layer, int row, int col, Extremum& result) {
  constexpr int kMaxSteps = 5;
  constexpr float kFarOutside = 1e6F;
  for (int step = 0; step < kMaxSteps; ++step) {
    const Quadratic fit(Neighbourhood(space.plane(octave, layer), row, col));
    const Vector3 at = fit.vertex();
    if (fabsf(at.x) < 0.5F && fabsf(at.y) < 0.5F && fabsf(at.s) < 0.5F) {
      const auto layers = static_cast<float>(space.layers);
      const float response = fabsf(fit.valueAtVertex(at));
      if (response * layers < thresholds.contrast || fit.isEdge(thresholds.edge)) return false;
      const float toImage = static_cast<float>(1 << octave) * space.resampling.step;
      const float scale = thresholds.sigma * exp2f((static_cast<float>(layer) + at.s) / layers);
      const float size = 2 * scale * toImage;
      const int packed =
          ((octave + space.firstOctave) & 255) | layer << 8 | nearestInt((at.s + 0.5F) * 255) << 16;
      result = {(static_cast<float>(col) + at.x) * toImage + space.reportedOrigin,
                (static_cast<float>(row) + at.y) * toImage + space.reportedOrigin,
                size,
                thresholds.weighsBySize ? response * size : response,
                packed,
                col,
                row,
                scale};
      return true;
    }
    if (!(fabsf(at.x) + fabsf(at.y) + fabsf(at.s) < kFarOutside)) return false;
    col += nearestInt(at.x);
    row += nearestInt(at.y);
    layer += nearestInt(at.s);
    if (layer < 1 || layer > space.layers || !isInsideBorder(space.octaves[octave], row, col)) {
      return false;
    }
  }
  return false;
}

}  // namespace annex::sift
