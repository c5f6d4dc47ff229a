#include "annex_match/verification.hpp"

#include <iostream>
#include <map>
#include <stdexcept>

namespace annex::apps {
namespace {

const std::map<std::string, TwoViewModel> kModels{{"homography", TwoViewModel::Homography},
                                                  {"affine", TwoViewModel::Affine},
                                                  {"fundamental", TwoViewModel::Fundamental},
                                                  {"essential", TwoViewModel::Essential}};

// COLMAP's guess: a field of view of 45 degrees along the longer side.
double guessedFocalLength(const cv::Mat& image) { return 1.2 * std::max(image.cols, image.rows); }

// `values` is f, or f,cx,cy, or fx,fy,cx,cy, or empty.
cv::Matx33d cameraOf(std::vector<double> values, const cv::Mat& image) {
  if (values.empty()) values = {guessedFocalLength(image)};
  if (values.size() == 1) values = {values[0], (image.cols - 1) / 2.0, (image.rows - 1) / 2.0};
  if (values.size() == 3) values = {values[0], values[0], values[1], values[2]};
  return {values[0], 0, values[2], 0, values[1], values[3], 0, 0, 1};
}

void printMatrix(const std::string& name, const cv::Matx33d& m, int rows = 3) {
  std::cout << name << ":\n";
  for (int row = 0; row < rows; ++row)
    std::cout << cv::format("%15.7g %15.7g %15.7g\n", m(row, 0), m(row, 1), m(row, 2));
}

void printPose(const TwoViewGeometry& geometry) {
  cv::Vec3d axis;
  cv::Rodrigues(geometry.R, axis);
  printMatrix("rotation", geometry.R);
  std::cout << cv::format("angle: %.3f degrees\n", cv::norm(axis) * 180 / CV_PI);
  if (geometry.t == cv::Vec3d()) {
    std::cout << "translation: none that can be measured\n";
  } else {
    std::cout << cv::format("translation: %.7g %.7g %.7g\n", geometry.t[0], geometry.t[1],
                            geometry.t[2]);
  }
}

}  // namespace

void ModelOptions::check() const {
  for (const std::vector<double>& camera : {cameraA, cameraB}) {
    if (camera.empty()) continue;
    if (model != "essential") throw std::runtime_error("--camera needs --model essential");
    if (camera.size() == 2 || camera.size() > 4 || !cv::checkRange(camera) || camera[0] <= 0 ||
        (camera.size() == 4 && camera[1] <= 0))
      throw std::runtime_error(
          "a camera is f, or f,cx,cy, or fx,fy,cx,cy, with positive focal lengths");
  }
}

Verified verify(const ModelOptions& options, const Side& query, const Side& train,
                const Matches& matches) {
  TwoViewOptions settings;
  settings.model = kModels.at(options.model);
  // A small overlap has few matches. The test against chance still keeps unrelated images apart.
  if (!options.isEpipolar()) settings.minInliers = 8;
  if (options.threshold > 0) {
    settings.epipolarThreshold = options.threshold;
    settings.transferThreshold = options.threshold * (options.isEpipolar() ? 3 : 1);
  }
  std::vector<cv::Matx33d> cameras;
  if (options.model == "essential") {
    cameras = {cameraOf(options.cameraA, query.image),
               cameraOf(options.cameraB.empty() ? options.cameraA : options.cameraB, train.image)};
  }
  std::vector<std::vector<uchar>> masks;
  const std::vector<TwoViewGeometry> found = estimateTwoViews(
      {query.keypoints, train.keypoints}, {{0, 1}}, {matches}, cameras, masks, settings);
  return {found[0], masks[0]};
}

void print(const ModelOptions& options, const Side& query, const TwoViewGeometry& geometry) {
  if (options.model == "essential" && options.cameraA.empty()) {
    std::cout << "focal length: " << guessedFocalLength(query.image)
              << " px is a guess; give --camera for an accurate pose\n";
  }
  if (geometry.verdict == TwoViewVerdict::None) {
    std::cout << options.model << ": none\n";
    return;
  }
  if (options.isEpipolar() && geometry.verdict == TwoViewVerdict::PlanarOrPanoramic)
    std::cout << "scene: nearly planar, or the camera only turned; the geometry is less certain\n";
  if (options.model == "homography") printMatrix("homography", geometry.H);
  if (options.model == "affine") printMatrix("affine", geometry.H, 2);
  if (options.model == "fundamental") printMatrix("fundamental", geometry.F);
  if (options.model == "essential") printMatrix("essential", geometry.E);
  if (geometry.hasPose != 0) printPose(geometry);
}

}  // namespace annex::apps
