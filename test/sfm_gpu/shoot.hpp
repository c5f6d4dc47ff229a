// Photographs of a Room in a temporary folder, with their true poses.
#pragma once

#include <opencv2/imgcodecs.hpp>

#include <annex/sfm_gpu.hpp>

#include "support/backend_test.hpp"
#include "support/survey.hpp"

namespace annex::test {

struct Shoot {
  // The name is that of the photograph's number, unless one is given.
  void take(const RoomPose& pose, std::string name = {}) {
    if (name.empty()) name = cv::format("%zu.png", poses.size());
    std::vector<uchar> bytes;
    cv::imencode(".png", room.photograph(lens, pose), bytes);
    put(name, {bytes.begin(), bytes.end()});
    poses[name] = pose;
  }

  void put(const std::string& name, const std::string& content) const {
    const std::filesystem::path path = root / ("photos/" + name);
    std::filesystem::create_directories(path.parent_path());
    putContent(path, content);
  }

  void walkAround(int steps, double degrees = 12) {
    for (int i = 0; i < steps; ++i) take(aroundTheBoxes(degrees * i));
  }

  ReconstructedScene reconstruct(const ProgressCallback& progress = {}) const {
    return Reconstructor(options).run(root / "photos", root / "scene", progress);
  }

  PoseErrors errorsOf(const ColmapModel& model) const {
    return {model, [&](const std::string& name) { return poses.at(name); }};
  }

  TemporaryFolder root;
  Room room;
  RoomLens lens;
  ReconstructorOptions options;
  std::map<std::string, RoomPose> poses;
};

}  // namespace annex::test
