// Fits a model to the GPS positions of its images.
#pragma once

#include <complex>
#include <optional>

#include "upright.hpp"

namespace annex::sfm {

// A point X moves to scale * rotation * X + shift.
struct Similarity {
  Matrix rotation;
  double scale;
  Vector shift;
};

// Where GPS puts a model.
struct Placement {
  Similarity move;
  cv::Vec3d origin;
  double miss;        // of the median fix, as a share of their spread
  double heightMiss;  // the same for their altitudes
};

// The images that have a position.
class Fixes {
 public:
  Fixes(std::vector<Vector> centres, std::vector<cv::Vec3d> gps);

  // The direction in the model along which neither east nor north changes, if the fixes cover an
  // area. A receiver's errors can put it tens of degrees off.
  std::optional<Vector> normal() const;

  // `level` turns the model upright. Nothing if the fixes do not follow the cameras, as when a
  // small subject lies within the error of GPS.
  std::optional<Placement> fit(const Matrix& level) const;

 private:
  // East and north, in metres.
  using Flat = std::complex<double>;

  std::vector<Vector> centres_;
  std::vector<cv::Vec3d> gps_;
  std::vector<Flat> places_;
  cv::Vec3d origin_;
};

}  // namespace annex::sfm
