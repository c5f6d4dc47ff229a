#include "camera.hpp"

#include <algorithm>
#include <sstream>

#include <annex/detail/error.hpp>
#include <annex/detail/lens.hpp>

namespace annex::collection {
namespace {

// The names of each model's parameters.
constexpr const char* kParameterNames[] = {"f,cx,cy",
                                           "fx,fy,cx,cy",
                                           "f,cx,cy,k",
                                           "f,cx,cy,k1,k2",
                                           "fx,fy,cx,cy,k1,k2,p1,p2",
                                           "fx,fy,cx,cy,k1,k2,k3,k4",
                                           "fx,fy,cx,cy,k1,k2,p1,p2,k3,k4,k5,k6"};

}  // namespace

using detail::require;

CameraChoice::CameraChoice(const std::string& text) {
  std::string spaced = text;
  std::replace_if(spaced.begin(), spaced.end(), [](char c) { return c == ',' || c == ':'; }, ' ');
  std::istringstream words(spaced);
  words.imbue(std::locale::classic());
  std::string name;
  words >> name;
  model_ = Camera::modelNamed(name);
  while (words.good() && !(words >> std::ws).eof()) {
    words >> parameters_.emplace_back();
    require(!words.fail(), "parameter ", parameters_.size(), " of the camera '", text,
            "' is not a number");
  }
  if (parameters_.empty()) return;
  require(parameters_.size() == static_cast<size_t>(detail::parametersOf(model_)),
          "the camera has ", parameters_.size(), " parameters but must be ", Camera::nameOf(model_),
          ",", kParameterNames[std::max(static_cast<int>(model_), 0)]);
  require(parameters_[0] > 0 && parameters_[detail::focalLengthsOf(model_) - 1] > 0,
          "the camera's focal length must be positive");
}

std::string CameraChoice::text() const {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  text.precision(15);
  text << Camera::nameOf(model_);
  for (const double parameter : parameters_) text << ',' << parameter;
  return text.str();
}

std::optional<Camera> CameraChoice::cameraFor(const Shot& shot) const {
  constexpr double kUsualFocalLength = 1.2;  // times the long side, as COLMAP guesses
  const double guess = kUsualFocalLength * std::max(shot.size.width, shot.size.height);
  Camera camera = Camera::ideal(model_, shot.size, shot.focalLength > 0 ? shot.focalLength : guess);
  if (hasParameters()) camera.parameters = parameters_;
  camera.hasKnownFocalLength = hasParameters() || shot.isTrusted;
  const cv::Point2d centre(camera.matrix()(0, 2), camera.matrix()(1, 2));
  if (!cv::Rect2d({}, shot.size).contains(centre)) return std::nullopt;
  return camera;
}

}  // namespace annex::collection
