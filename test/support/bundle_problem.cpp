#include "support/bundle_problem.hpp"

#include <opencv2/core/affine.hpp>

namespace annex::test {
namespace {

cv::Affine3d transformOf(const cv::Vec6d& pose) {
  return {cv::Vec3d(pose.val), cv::Vec3d(pose.val + 3)};
}

cv::Vec6d poseOf(const cv::Vec3d& turn, const cv::Vec3d& centre) {
  const cv::Vec3d shift = cv::Affine3d(turn, cv::Vec3d()) * -centre;
  return {turn[0], turn[1], turn[2], shift[0], shift[1], shift[2]};
}

double lossOf(double error, const BundleOptions& options) {
  const double scale = options.lossScale;
  if (options.loss == BundleOptions::Loss::Cauchy)
    return scale * scale * std::log(1 + error * error / (scale * scale));
  return options.loss == BundleOptions::Loss::Huber && error > scale
             ? 2 * scale * error - scale * scale
             : error * error;
}

}  // namespace

BundleProblem BundleProblem::make(const BundleShape& shape, uint64_t seed) {
  cv::RNG rng(seed);
  const auto noise = [&](double size) {
    return cv::Vec3d{rng.gaussian(size), rng.gaussian(size), rng.gaussian(size)};
  };
  BundleProblem made;
  for (int i = 0; i < shape.cameras; ++i) {
    Camera& camera =
        made.cameras.emplace_back(Camera::ideal(shape.model, {1000, 800}, 700 + 10 * i));
    if (const auto zero = std::find(camera.parameters.begin(), camera.parameters.end(), 0);
        zero != camera.parameters.end())
      *zero = -0.05;
  }
  for (int i = 0; i < shape.images; ++i) {
    const double angle = shape.isStraight ? 0 : 2.0 * i / shape.images;
    const cv::Vec3d centre = shape.isStraight ? cv::Vec3d(0, 0, 0.5 * i)
                                              : cv::Vec3d(std::sin(angle), 0, -std::cos(angle)) * 5;
    made.poses.push_back(poseOf(cv::Vec3d(0, angle, 0) + noise(shape.isStraight ? 0.03 : 0.15),
                                centre + noise(shape.isStraight ? 0.02 : 0.5)));
    made.imageCameras.push_back(i % shape.cameras);
  }
  for (int point = 0; point < shape.points; ++point) {
    const cv::Vec3d aside(point % 2 == 0 ? 3 : -3, 0, rng.uniform(7.0, 7 + 0.5 * shape.images));
    made.points.push_back(shape.isStraight ? aside + noise(0.7) : noise(0.9));
    for (int image = 0; image < shape.images; ++image) {
      const cv::Vec3d place = transformOf(made.poses[image]) * made.points.back();
      if (std::hypot(place[0], place[1]) > 0.9 * place[2] || place[2] > 11 ||
          rng.uniform(0, 5) == 0)
        continue;
      cv::Vec2d pixel;
      projectPlainly(shape.model, made.cameras[made.imageCameras[image]].parameters.data(),
                     place.val, pixel.val);
      made.observations.emplace_back(image, point);
      made.pixels.emplace_back(
          pixel + cv::Vec2d(noise(rng.uniform(0.0, 1.0) < shape.outliers ? 8 : 0.4).val));
    }
  }
  for (int i = 0; i < shape.images; ++i)
    made.poses[i] =
        poseOf(cv::Vec3d(made.poses[i].val) + noise(0.002), made.centreOf(i) + noise(0.01));
  for (cv::Vec3d& point : made.points) point += noise(0.02);
  for (Camera& camera : made.cameras) camera.parameters[0] *= 1.01;
  return made;
}

BundleSummary BundleProblem::adjust(const BundleOptions& options, cv::OutputArray errors,
                                    Stream& stream) {
  return BundleAdjuster(options).adjust(cameras, imageCameras, poses, points, observations, pixels,
                                        errors, stream);
}

cv::Vec3d BundleProblem::centreOf(int image) const {
  const cv::Affine3d transform = transformOf(poses[image]);
  return transform.rotation().t() * -transform.translation();
}

double BundleProblem::errorOf(size_t observation) const {
  const int image = observations[observation][0];
  const Camera& camera = cameras[imageCameras[image]];
  const cv::Vec3d place = transformOf(poses[image]) * points[observations[observation][1]];
  cv::Vec2d pixel;
  projectPlainly(camera.model, camera.parameters.data(), place.val, pixel.val);
  return cv::norm(pixel - cv::Vec2d(pixels[observation]));
}

double BundleProblem::cost(const BundleOptions& options) const {
  double sum = 0;
  for (size_t i = 0; i < observations.size(); ++i) sum += lossOf(errorOf(i), options);
  for (size_t image = 0; image < options.positionPriors.size(); ++image) {
    const cv::Vec6d& prior = options.positionPriors[image];
    for (int axis = 0; axis < 3; ++axis)
      sum += std::pow((centreOf(static_cast<int>(image))[axis] - prior[axis]) / prior[3 + axis], 2);
  }
  return sum / 2;
}

}  // namespace annex::test
