// COLMAP's camera models.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <opencv2/core.hpp>

namespace annex::collection {

// What a photograph's file says of its camera.
struct Shot {
  cv::Size size;
  double focalLength = 0;  // pixels; 0 if unknown
  // Equal for photographs of one make, model, focal length and size. Empty if those are unknown.
  std::string cameraKey;
};

struct Camera {
  int model = 0;
  cv::Size size;
  std::vector<double> parameters;
  bool hasKnownFocalLength = false;

  // Zeros unless the focal length and the model are known.
  cv::Matx33d matrix() const;
  // Moves pixels to where a camera with that matrix and no distortion would see them.
  void undistort(std::vector<cv::Point2f>& pixels) const;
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
  int model_ = 0;
  std::vector<double> parameters_;
};

}  // namespace annex::collection
