// Points and their pixels in one image, projected by OpenCV.
#pragma once

#include <opencv2/calib3d.hpp>

namespace annex::test {

struct PoseProblem {
  // The first `right` pixels are true but for noise, and the others random.
  PoseProblem(int count, int right, bool isPlanar, uint64_t seed,
              const std::vector<double>& distortion = {}) {
    cv::RNG rng(seed);
    turn = {rng.uniform(-0.7, 0.7), rng.uniform(-0.7, 0.7), rng.uniform(-2.0, 2.0)};
    shift = {rng.uniform(-0.5, 0.5), rng.uniform(-0.5, 0.5), rng.uniform(5.0, 7.0)};
    for (int i = 0; i < count; ++i)
      points.push_back(
          {rng.uniform(-2.0, 2.0), rng.uniform(-2.0, 2.0), isPlanar ? 0 : rng.uniform(-1.0, 1.0)});
    cv::projectPoints(points, turn, shift, camera, distortion, pixels);
    for (int i = 0; i < count; ++i) {
      pixels[i] = i < right ? pixels[i] + cv::Point2d{rng.gaussian(0.5), rng.gaussian(0.5)}
                            : cv::Point2d{rng.uniform(0.0, 1280.0), rng.uniform(0.0, 960.0)};
    }
  }

  bool isNear(const cv::Vec3d& rvec, const cv::Vec3d& tvec, double tolerance = 0.05) const {
    return cv::norm(rvec - turn) < tolerance && cv::norm(tvec - shift) < 6 * tolerance;
  }

  cv::Matx33d camera{900, 0, 640, 0, 920, 480, 0, 0, 1};
  cv::Vec3d turn;
  cv::Vec3d shift;
  std::vector<cv::Point3d> points;
  std::vector<cv::Point2d> pixels;
};

}  // namespace annex::test
