#include "camera.hpp"

#include <algorithm>
#include <array>
#include <sstream>

#include <opencv2/calib3d.hpp>

#include <annex/detail/error.hpp>

namespace annex::collection {
namespace {

using detail::require;

struct Model {
  const char* name;
  size_t focalLengths;  // the principal point follows them, and then the distortion
  size_t parameters;
  const char* order;
};

// In the order of COLMAP's numbers. The distortion of each is the start of OpenCV's coefficients.
constexpr std::array<Model, 7> kModels{{
    {"SIMPLE_PINHOLE", 1, 3, "f,cx,cy"},
    {"PINHOLE", 2, 4, "fx,fy,cx,cy"},
    {"SIMPLE_RADIAL", 1, 4, "f,cx,cy,k"},
    {"RADIAL", 1, 5, "f,cx,cy,k1,k2"},
    {"OPENCV", 2, 8, "fx,fy,cx,cy,k1,k2,p1,p2"},
    {"OPENCV_FISHEYE", 2, 8, "fx,fy,cx,cy,k1,k2,k3,k4"},
    {"FULL_OPENCV", 2, 12, "fx,fy,cx,cy,k1,k2,p1,p2,k3,k4,k5,k6"},
}};
constexpr int kFisheye = 5;

int modelNamed(const std::string& name) {
  std::string all;
  for (size_t model = 0; model < kModels.size(); ++model) {
    if (cv::toUpperCase(name) == kModels[model].name) return static_cast<int>(model);
    all += std::string(model == 0 ? "" : ", ") + kModels[model].name;
  }
  detail::reject("the camera starts with '", name, "' but must start with one of ", all);
}

}  // namespace

cv::Matx33d Camera::matrix() const {
  if (!hasKnownFocalLength || static_cast<size_t>(model) >= kModels.size() ||
      parameters.size() != kModels[model].parameters)
    return {};
  const size_t centre = kModels[model].focalLengths;
  return {parameters[0],
          0,
          parameters[centre],
          0,
          parameters[centre - 1],
          parameters[centre + 1],
          0,
          0,
          1};
}

void Camera::undistort(std::vector<cv::Point2f>& pixels) const {
  const cv::Matx33d intrinsics = matrix();
  if (pixels.empty() || intrinsics(2, 2) == 0) return;
  cv::Vec<double, 8> distortion;
  std::copy(parameters.data() + kModels[model].focalLengths + 2,
            parameters.data() + parameters.size(), distortion.val);
  std::vector<cv::Point2f> moved;
  if (model == kFisheye) {
    cv::fisheye::undistortPoints(pixels, moved, intrinsics, cv::Vec4d(distortion.val),
                                 cv::noArray(), intrinsics);
  } else if (cv::norm(distortion) > 0) {
    // OpenCV's five steps leave whole pixels of error in the corners of a wide lens.
    const cv::TermCriteria steps(cv::TermCriteria::COUNT | cv::TermCriteria::EPS, 30, 0.01);
    cv::undistortPoints(pixels, moved, intrinsics, distortion, cv::noArray(), intrinsics, steps);
  } else {
    return;
  }
  pixels = std::move(moved);
}

CameraChoice::CameraChoice(const std::string& text) {
  std::string spaced = text;
  std::replace_if(spaced.begin(), spaced.end(), [](char c) { return c == ',' || c == ':'; }, ' ');
  std::istringstream words(spaced);
  words.imbue(std::locale::classic());
  std::string name;
  words >> name;
  model_ = modelNamed(name);
  const Model& model = kModels[model_];
  while (words.good() && !(words >> std::ws).eof()) {
    words >> parameters_.emplace_back();
    require(!words.fail(), "parameter ", parameters_.size(), " of the camera '", text,
            "' is not a number");
  }
  if (parameters_.empty()) return;
  require(parameters_.size() == model.parameters, "the camera has ", parameters_.size(),
          " parameters but must be ", model.name, ",", model.order);
  require(parameters_[0] > 0 && parameters_[model.focalLengths - 1] > 0,
          "the camera's focal length must be positive");
}

std::string CameraChoice::text() const {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  text.precision(15);
  text << kModels[model_].name;
  for (const double parameter : parameters_) text << ',' << parameter;
  return text.str();
}

std::optional<Camera> CameraChoice::cameraFor(const Shot& shot) const {
  constexpr double kUsualFocalLength = 1.2;  // times the long side, as COLMAP guesses
  const Model& model = kModels[model_];
  Camera camera{model_, shot.size, parameters_, hasParameters() || shot.focalLength > 0};
  if (!hasParameters()) {
    const double guess = kUsualFocalLength * std::max(shot.size.width, shot.size.height);
    camera.parameters.assign(model.focalLengths, shot.focalLength > 0 ? shot.focalLength : guess);
    camera.parameters.push_back(shot.size.width / 2.0);
    camera.parameters.push_back(shot.size.height / 2.0);
    camera.parameters.resize(model.parameters);
  }
  const cv::Point2d centre(camera.parameters[model.focalLengths],
                           camera.parameters[model.focalLengths + 1]);
  if (!cv::Rect2d({}, shot.size).contains(centre)) return std::nullopt;
  return camera;
}

}  // namespace annex::collection
