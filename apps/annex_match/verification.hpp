// Fits a model to annex_match's matches, and prints it.
#pragma once

#include <string>

#include <annex/geometry_gpu.hpp>

#include "annex_match/side.hpp"

namespace annex::apps {

struct ModelOptions {
  // Throws if the flags contradict each other.
  void check() const;
  bool isEpipolar() const { return model == "fundamental" || model == "essential"; }

  std::string model = "homography";
  double threshold = 0;  // 0 leaves the model's own
  std::vector<double> cameraA;
  std::vector<double> cameraB;
};

struct Verified {
  TwoViewGeometry geometry;
  std::vector<uchar> agrees;  // per match
};

Verified verify(const ModelOptions& options, const Side& query, const Side& train,
                const Matches& matches);

void print(const ModelOptions& options, const Side& query, const TwoViewGeometry& geometry);

}  // namespace annex::apps
