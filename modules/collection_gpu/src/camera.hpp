// Makes the camera of a photograph.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <annex/scene.hpp>

namespace annex::collection {

// What a photograph's file says of its camera.
struct Shot {
  cv::Size size;
  double focalLength = 0;  // pixels; 0 if unknown
  bool isTrusted = false;  // whether that is more than a guess
  bool isCropped = false;
  // Equal for photographs of one make, model, focal length and size. Empty if those are unknown.
  std::string cameraKey;
  std::optional<cv::Vec3d> gps;
};

// CollectionOptions::camera, parsed.
class CameraChoice {
 public:
  explicit CameraChoice(const std::string& text);

  bool hasParameters() const { return !parameters_.empty(); }
  // The same for all spellings of one choice.
  std::string text() const;
  // Nothing if the given principal point is outside the photograph.
  std::optional<Camera> cameraFor(const Shot& shot) const;

 private:
  CameraModel model_;
  std::vector<double> parameters_;
};

}  // namespace annex::collection
