// A COLMAP database of a flight over hills, as another program would write it: keypoints of two
// columns, and matches with no descriptors and no matrices.
#pragma once

#include <string>

#include <annex/scene.hpp>

#include "support/room.hpp"

namespace annex::test {

struct Survey {
  int columns = 5;
  int rows = 4;
  int pointsPerImage = 60;  // that are new; each image sees about 12 times as many
  int falsePairs = 0;   // between distant images, each with matches that one rigid motion explains
  bool hasGps = false;  // whose altitudes drift by 100 m
  double gpsError = 0;  // in metres east for each metre that a camera is above the usual height

  // The images are named by their index, from 0, and the true poses are in metres east, north and
  // up.
  std::vector<RoomPose> write(const std::string& database) const;
};

// How far a model is from the true poses, after the best similarity.
struct PoseErrors {
  // `poseOf` takes an image's name.
  PoseErrors(const ColmapModel& model, const std::function<RoomPose(const std::string&)>& poseOf);

  double degrees = 0;   // the largest of any rotation
  double distance = 0;  // the largest of any centre, as a share of their spread
  // From the model to the truth.
  cv::Matx33d rotation;
  double scale = 0;
};

}  // namespace annex::test
