// The camera models against OpenCV's projections, and their derivatives against differences.
#include <opencv2/calib3d.hpp>

#include <annex/detail/lens.hpp>
#include <annex/scene.hpp>

#include "support/backend_test.hpp"

namespace annex::test {
namespace {

Camera distortingCamera(int model) {
  Camera camera = Camera::ideal(static_cast<CameraModel>(model), {641, 479}, 500);
  const double coefficients[] = {-0.2, 0.06, 0.002, -0.003, 0.01, 0.02, -0.01, 0.004};
  const int focals = detail::focalLengthsOf(camera.model);
  camera.parameters[0] += 7;
  std::copy_n(coefficients, detail::coefficientsOf(camera.model),
              camera.parameters.begin() + focals + 2);
  return camera;
}

TEST(Cameras, ProjectAsOpenCvDoesAndUndistortBack) {
  for (int model = 0; model < detail::kCameraModels; ++model) {
    const Camera camera = distortingCamera(model);
    EXPECT_EQ(Camera::modelNamed(cv::toLowerCase(Camera::nameOf(camera.model))), camera.model);
    const auto lens = detail::Lens<double>::of(camera.model, camera.parameters.data());
    const std::vector<cv::Point3d> points{{0, 0, 2}, {0.001, 0, 1}, {-1.2, 0.9, 2}, {0.3, -0.2, 1}};
    std::vector<cv::Point2d> expected;
    const cv::Vec3d none;
    if (camera.model == CameraModel::OpenCvFisheye) {
      cv::fisheye::projectPoints(points, expected, none, none, camera.matrix(), cv::Vec4d(lens.k));
    } else {
      cv::projectPoints(points, none, none, camera.matrix(), cv::Vec<double, 8>(lens.k), expected);
    }
    std::vector<cv::Point2f> pixels(expected.begin(), expected.end());
    camera.undistort(pixels);
    for (size_t i = 0; i < points.size(); ++i) {
      EXPECT_LT(cv::norm(camera.project(points[i]) - expected[i]), 1e-8) << model;
      const cv::Point3d ideal = camera.matrix() * points[i] / points[i].z;
      EXPECT_LT(std::hypot(pixels[i].x - ideal.x, pixels[i].y - ideal.y), 1e-3) << model;
    }
  }
}

TEST(Cameras, DerivativesAgreeWithDifferences) {
  constexpr double kStep = 1e-7;
  using Ray = detail::Vec2<double>;
  for (int model = 0; model < detail::kCameraModels; ++model) {
    const Camera camera = distortingCamera(model);
    const auto lens = detail::Lens<double>::of(camera.model, camera.parameters.data());
    for (const Ray ray : {Ray{0.5, -0.3}, Ray{0.002, 0.001}}) {
      const detail::Distorted<double> here = lens.distort(ray);
      const auto expectSlope = [&](Ray moved, Ray slope) {
        EXPECT_NEAR((moved.x - here.at.x) / kStep, slope.x, 1e-6) << model;
        EXPECT_NEAR((moved.y - here.at.y) / kStep, slope.y, 1e-6) << model;
      };
      expectSlope(lens.distort({ray.x + kStep, ray.y}).at, here.byX);
      expectSlope(lens.distort({ray.x, ray.y + kStep}).at, here.byY);
      for (int i = 0; i < detail::coefficientsOf(camera.model); ++i) {
        auto changed = lens;
        changed.k[i] += kStep;
        expectSlope(changed.distort(ray).at, here.byCoefficient[i]);
      }
    }
  }
}

}  // namespace
}  // namespace annex::test
