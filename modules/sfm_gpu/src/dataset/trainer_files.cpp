#include <nlohmann/json.hpp>

#include <annex/detail/error.hpp>
#include <annex/detail/files.hpp>

#include "dataset/dataset.hpp"

namespace annex::sfm {
namespace {

using Json = nlohmann::ordered_json;

// The original Gaussian splatting reads normals, so they are there, as zeros.
std::string plyOf(const ColmapModel& model) {
  std::string file = detail::concat("ply\nformat binary_little_endian 1.0\nelement vertex ",
                                    model.points.size(), '\n');
  for (const char* name : {"x", "y", "z", "nx", "ny", "nz"})
    file += detail::concat("property float ", name, '\n');
  file += "property uchar red\nproperty uchar green\nproperty uchar blue\nend_header\n";
  for (const ColmapModel::Point& point : model.points) {
    const cv::Vec3f numbers[2] = {point.position, {}};
    file.append(reinterpret_cast<const char*>(numbers), sizeof numbers)
        .append(point.colour.val, point.colour.val + 3);
  }
  return file;
}

Json intrinsicsOf(const Camera& camera) {
  const std::vector<double>& k = camera.parameters;
  return {{"w", camera.size.width},
          {"h", camera.size.height},
          {"fl_x", k[0]},
          {"fl_y", k[1]},
          {"cx", k[2]},
          {"cy", k[3]}};
}

// From the camera to the world, with OpenGL's axes: y up and z backward.
Json transformOf(const Pose& pose) {
  const Matrix& r = pose.rotation;
  const double centre[] = {pose.centre.x, pose.centre.y, pose.centre.z};
  Json rows;
  for (int i = 0; i < 3; ++i) rows.push_back({r.at[i], -r.at[3 + i], -r.at[6 + i], centre[i]});
  rows.push_back({0.0, 0.0, 0.0, 1.0});
  return rows;
}

Json transformsOf(const ColmapModel& model, bool hasMasks) {
  const bool isShared = model.cameras.size() == 1;
  Json all{{"camera_model", "PINHOLE"}, {"ply_file_path", "points.ply"}};
  if (isShared) all.update(intrinsicsOf(model.cameras.begin()->second));
  for (const ColmapModel::Image& image : model.images) {
    Json frame{{"file_path", "images/" + image.name}, {"colmap_im_id", image.id}};
    if (hasMasks) frame["mask_path"] = "masks/" + maskNameOf(image.name);
    if (!isShared) frame.update(intrinsicsOf(model.cameras.at(image.cameraId)));
    frame["transform_matrix"] = transformOf(Pose::of(image.pose));
    all["frames"].push_back(std::move(frame));
  }
  return all;
}

}  // namespace

void writeTrainerFiles(const ColmapModel& model, bool hasMasks, const OutputFolder& folder) {
  model.write(folder.stage("sparse/0"));
  const std::string ply = plyOf(model);
  detail::writeFile(folder.stage("points.ply"), ply);
  // Otherwise the original Gaussian splatting makes this file itself, and would keep it for a later
  // model.
  detail::writeFile(folder.stage("sparse/0/points3D.ply"), ply);
  detail::writeFile(folder.stage("transforms.json"), transformsOf(model, hasMasks).dump(1) + '\n');
}

}  // namespace annex::sfm
