#include <array>

#include <annex/detail/error.hpp>
#include <annex/detail/lens.hpp>
#include <annex/scene.hpp>

namespace annex {
namespace {

constexpr std::array<const char*, detail::kCameraModels> kModelNames{
    "SIMPLE_PINHOLE", "PINHOLE",        "SIMPLE_RADIAL", "RADIAL",
    "OPENCV",         "OPENCV_FISHEYE", "FULL_OPENCV"};

bool isKnown(CameraModel model) { return static_cast<size_t>(model) < kModelNames.size(); }

detail::Lens<double> lensOf(const Camera& camera) {
  if (!camera.isValid()) {
    detail::reject("a camera of the model ", Camera::nameOf(camera.model), " has ",
                   camera.parameters.size(), " parameters but must have ",
                   detail::parametersOf(camera.model));
  }
  return detail::Lens<double>::of(camera.model, camera.parameters.data());
}

}  // namespace

Camera Camera::ideal(CameraModel model, cv::Size size, double focalLength) {
  Camera camera{model, size, std::vector<double>(detail::focalLengthsOf(model), focalLength),
                false};
  if (model != CameraModel::Bal)
    camera.parameters.insert(camera.parameters.end(), {size.width / 2.0, size.height / 2.0});
  camera.parameters.resize(detail::parametersOf(model));
  return camera;
}

CameraModel Camera::modelNamed(const std::string& name) {
  std::string all;
  for (size_t model = 0; model < kModelNames.size(); ++model) {
    if (cv::toUpperCase(name) == kModelNames[model]) return static_cast<CameraModel>(model);
    all += std::string(model == 0 ? "" : ", ") + kModelNames[model];
  }
  detail::reject("the camera starts with '", name, "' but must start with one of ", all);
}

std::string Camera::nameOf(CameraModel model) {
  if (model == CameraModel::Bal) return "BAL";
  detail::require(
      isKnown(model), "the camera model is number ", static_cast<int>(model),
      ", but only COLMAP's models from 0 (SIMPLE_PINHOLE) to 6 (FULL_OPENCV) are supported");
  return kModelNames[static_cast<int>(model)];
}

bool Camera::isValid() const {
  return (isKnown(model) || model == CameraModel::Bal) &&
         parameters.size() == static_cast<size_t>(detail::parametersOf(model));
}

cv::Matx33d Camera::matrix() const {
  const detail::Lens<double> lens = lensOf(*this);
  return {lens.focal.x, 0, lens.centre.x, 0, lens.focal.y, lens.centre.y, 0, 0, 1};
}

cv::Point2d Camera::project(const cv::Point3d& point) const {
  const detail::Vec2<double> pixel = lensOf(*this).project({point.x, point.y, point.z});
  return {pixel.x, pixel.y};
}

void Camera::undistort(std::vector<cv::Point2f>& pixels) const {
  const detail::Lens<double> lens = lensOf(*this);
  if (model != CameraModel::OpenCvFisheye && cv::Vec<double, 8>(lens.k) == cv::Vec<double, 8>())
    return;
  for (cv::Point2f& pixel : pixels) {
    const detail::Vec2<double> ray = lens.rayOf({pixel.x, pixel.y});
    pixel = cv::Point2d(lens.focal.x * ray.x + lens.centre.x, lens.focal.y * ray.y + lens.centre.y);
  }
}

}  // namespace annex
