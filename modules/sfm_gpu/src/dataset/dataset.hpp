// From the largest model to the files that trainers read. Each part has a file of its own.
#pragma once

#include "dataset/output_folder.hpp"
#include "dataset/pixels.hpp"
#include "types.hpp"

namespace annex::sfm {

// Each image is also written at a half, a quarter and an eighth of its size.
constexpr int kImageLevels = 4;
// As in images_4.
inline std::string levelFolder(const std::string& name, int level) {
  return level == 0 ? name : name + "_" + std::to_string(1 << level);
}
inline std::string maskNameOf(const std::string& image) {
  return std::filesystem::path(image).replace_extension(".png");
}

// undistortion.cpp
struct Undistorted {
  Reconstruction::Model model;
  std::vector<Warp> warps;        // of each image
  std::vector<int> pointOrigins;  // indices into the original model
};
Undistorted undistortModel(const Reconstruction::Model& model, const QuarterTurns& quarterTurns);

// images.cpp
struct WrittenImages {
  bool hasMasks = false;
  std::vector<std::string> thumbnails;  // JPEG files
};
// Stages the images of `undistorted`, which is of the first model, and colours the points of all.
// Returns nothing if `progress` cancelled.
std::optional<WrittenImages> writeImages(std::vector<Reconstruction::Model>& models,
                                         const Undistorted& undistorted,
                                         const std::string& photographs,
                                         const CollectionOptions& options,
                                         const OutputFolder& folder,
                                         const ProgressCallback& progress, Stream& stream);

// trainer_files.cpp: stages sparse/0, transforms.json and points.ply.
void writeTrainerFiles(const ColmapModel& model, bool hasMasks, const OutputFolder& folder);

// report.cpp: stages report.json and report.html.
void writeReports(const ReconstructedScene& scene, const std::vector<std::string>& thumbnails,
                  const OutputFolder& folder);

}  // namespace annex::sfm
