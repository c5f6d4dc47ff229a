// The text files of "Bundle Adjustment in the Large" (Agarwal, Snavely, Seitz and Szeliski, 2010).
#pragma once

#include <annex/bundle_gpu.hpp>

#include "common/files.hpp"

namespace annex::apps {

// Each image has a camera of its own.
struct BalProblem {
  static BalProblem read(const Path& path);
  void write(const Path& path) const;

  std::vector<Camera> cameras;
  std::vector<cv::Vec6d> poses;
  std::vector<cv::Vec3d> points;
  std::vector<cv::Vec2i> observations;
  std::vector<cv::Vec2d> pixels;
};

}  // namespace annex::apps
