// Whether a match fits the poses of its two images, by Sampson's distance.
#pragma once

#include "types.hpp"

namespace annex::sfm {

class EpipolarTest {
 public:
  EpipolarTest(const Scene& scene, const Link& link) {
    const Pose& a = scene.poses[link.first];
    const Pose& b = scene.poses[link.second];
    const auto fromPixels = [&](int image) {
      return Matrix{{1, 0, 0, 0, 1, 0, 0, 0, scene.idealFocalLength(image)}};
    };
    const Vector baseline = b.centre - a.centre;
    const Matrix essential =
        b.rotation * Matrix::skew(lengthOf(baseline) > 0 ? unit(baseline) : Vector{1, 0, 0}) *
        a.rotation.transposed();
    fundamental_ = unit(fromPixels(link.second) * essential * fromPixels(link.first));
  }

  bool holds(cv::Point2f first, cv::Point2f second, double threshold) const {
    const Vector p{first.x, first.y, 1};
    const Vector q{second.x, second.y, 1};
    const Vector line = fundamental_ * p;
    const double x = dot(fundamental_.col(0), q);
    const double y = dot(fundamental_.col(1), q);
    return dot(line, q) * dot(line, q) <=
           threshold * threshold * (line.x * line.x + line.y * line.y + x * x + y * y);
  }

 private:
  Matrix fundamental_{};
};

}  // namespace annex::sfm
