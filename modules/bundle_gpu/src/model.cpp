// Adjusts a COLMAP model, through the arrays that the adjuster takes.
#include <unordered_map>

#include <annex/bundle_gpu.hpp>
#include <annex/detail/error.hpp>

namespace annex {

BundleSummary BundleAdjuster::adjust(ColmapModel& model, Stream& stream) const {
  model.check();
  std::vector<Camera> cameras;
  std::unordered_map<int, int> cameraIndices;
  for (const auto& [id, camera] : model.cameras) {
    cameraIndices[id] = static_cast<int>(cameras.size());
    cameras.push_back(camera);
  }
  std::vector<int> imageCameras;
  std::vector<cv::Vec6d> poses;
  std::unordered_map<int, int> imageIndices;
  for (const ColmapModel::Image& image : model.images) {
    imageIndices[image.id] = static_cast<int>(poses.size());
    imageCameras.push_back(cameraIndices.at(image.cameraId));
    poses.push_back(image.pose);
  }
  std::vector<cv::Vec3d> points;
  std::vector<cv::Vec2i> observations;
  std::vector<cv::Point2f> pixels;
  for (const ColmapModel::Point& point : model.points) {
    for (const cv::Vec2i& seen : point.track) {
      const int image = imageIndices.at(seen[0]);
      observations.emplace_back(image, static_cast<int>(points.size()));
      pixels.push_back(model.images[image].keypoints[seen[1]]);
    }
    points.push_back(point.position);
  }

  std::vector<float> errors;
  BundleSummary summary =
      adjust(cameras, imageCameras, poses, points, observations, pixels, errors, stream);
  for (auto& [id, camera] : model.cameras) camera = cameras[cameraIndices.at(id)];
  for (size_t i = 0; i < poses.size(); ++i) model.images[i].pose = poses[i];
  const float* error = errors.data();
  for (size_t i = 0; i < points.size(); ++i) {
    ColmapModel::Point& point = model.points[i];
    point.position = points[i];
    double sum = 0;
    int counted = 0;
    for (const float* end = error + point.track.size(); error != end; ++error) {
      if (!std::isfinite(*error)) continue;
      sum += *error;
      ++counted;
    }
    point.error = counted > 0 ? sum / counted : -1;
  }
  return summary;
}

}  // namespace annex
