// Tries richer models for the cameras that have the usual one, and keeps each where it lowers that
// camera's share of the cost clearly. Every term that is not needed makes the poses less certain.
#include <annex/bundle_gpu.hpp>

#include "stages.hpp"

namespace annex::sfm {
namespace {

constexpr Effort kTrial{1, 12, 3e-4};

std::vector<double> costsOfCameras(const Scene& scene) {
  return costsBy(scene, scene.capture->cameraOf, scene.cameras.size());
}

// The camera of another model that comes nearest to this one where it has keypoints, by a linear
// fit of the first two radial terms.
Camera converted(const Camera& camera, CameraModel model) {
  constexpr int kRadii = 20;
  const detail::Lens<double> from = lensOf(camera);
  detail::Lens<double> to{model, from.focal, from.centre, {}};
  cv::Matx22d normal = cv::Matx22d::eye() * 1e-12;
  cv::Vec2d gradient;
  for (int i = 1; i <= kRadii; ++i) {
    const double radius = 0.45 * longerSideOf(camera) * i / kRadii;
    const detail::Distorted<double> ideal =
        to.distort({from.rayOf({from.centre.x + radius, from.centre.y}).x, 0});
    const cv::Vec2d row(ideal.byCoefficient[0].x, ideal.byCoefficient[1].x);
    normal += row * row.t();
    gradient += row * (radius / from.focal.x - ideal.at.x);
  }
  const cv::Vec2d terms = normal.solve(gradient, cv::DECOMP_LU);
  std::copy_n(terms.val, 2, to.k);
  Camera result{model, camera.size, std::vector<double>(detail::parametersOf(model)),
                camera.hasKnownFocalLength};
  to.store(result.parameters.data());
  return result;
}

// change(scene, camera) makes one camera richer. A camera keeps that if its cost falls below
// `share`.
template <typename Change>
void tryOn(Scene& scene, std::vector<int> cameras, double share, Change change) {
  const std::vector<double> before = costsOfCameras(scene);
  for (bool isFirst = true; !cameras.empty(); isFirst = false) {
    Scene trial = scene;
    for (const int camera : cameras) change(trial, camera);
    adjust(trial, kTrial);
    const std::vector<double> after = costsOfCameras(trial);
    const auto end = std::remove_if(cameras.begin(), cameras.end(), [&](int camera) {
      return !(after[camera] < share * before[camera]);
    });
    if (end == cameras.end() || !isFirst) {
      scene = std::move(trial);
      return;
    }
    cameras.erase(end, cameras.end());
  }
}

// At the image's corner, as a share of the radius.
double distortionOf(const Camera& camera) {
  const detail::Lens<double> lens = lensOf(camera);
  const double radius = std::hypot(camera.size.width, camera.size.height) / 2 / lens.focal.x;
  return std::abs(lens.distort({radius, 0}).at.x / radius - 1);
}

}  // namespace

void chooseLenses(Scene& scene) {
  std::vector<int> users(scene.cameras.size());
  for (int image = 0; image < scene.capture->imageCount(); ++image)
    users[scene.capture->cameraOf[image]] += scene.isPlaced(image) ? 1 : 0;
  std::vector<int> undistorted;
  for (int i = 0; i < countOf(users); ++i) {
    if (users[i] > 0 && (scene.heldCameras[i] & BundleOptions::HoldDistortion) != 0)
      undistorted.push_back(i);
  }
  tryOn(scene, undistorted, 0.9, [](Scene& trial, int camera) {
    trial.heldCameras[camera] &= ~BundleOptions::HoldDistortion;
  });
  const auto camerasWhere = [&](const auto& holds) {
    std::vector<int> cameras;
    for (int i = 0; i < countOf(users); ++i) {
      if (users[i] >= kLeastImagesForLens &&
          scene.capture->cameras[i].model == CameraModel::SimpleRadial && holds(scene.cameras[i]))
        cameras.push_back(i);
    }
    return cameras;
  };
  const auto to = [](CameraModel model) {
    return [model](Scene& trial, int camera) {
      trial.cameras[camera] = converted(trial.cameras[camera], model);
    };
  };
  const auto hasModel = [](CameraModel model) {
    return [model](const Camera& camera) { return camera.model == model; };
  };
  tryOn(scene, camerasWhere(hasModel(CameraModel::SimpleRadial)), 0.93, to(CameraModel::Radial));
  // Tangential terms and a second focal length can stand in for a tilt of every camera, so they
  // must pay more.
  tryOn(scene, camerasWhere([](const Camera& camera) {
          return camera.model == CameraModel::SimpleRadial || camera.model == CameraModel::Radial;
        }),
        0.75, to(CameraModel::OpenCv));
  tryOn(scene, camerasWhere([](const Camera& camera) {
          return camera.model != CameraModel::OpenCvFisheye && distortionOf(camera) > 0.05;
        }),
        0.8, to(CameraModel::OpenCvFisheye));
}

}  // namespace annex::sfm
