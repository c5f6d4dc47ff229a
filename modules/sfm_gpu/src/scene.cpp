#include "types.hpp"

namespace annex::sfm {

void Scene::undistort() {
  // A ray wider than this has no use in a pinhole's coordinates.
  constexpr double kWidestRay = 12;
  idealPixels.resize(capture->pixels.size());
  parallelFor(capture->imageCount(), [&](int image) {
    const detail::Lens<double> lens = lensOf(cameraOf(image));
    const double focal = idealFocalLength(image);
    for (int i = capture->firstKeypoints[image]; i < capture->firstKeypoints[image + 1]; ++i) {
      const cv::Point2f pixel = capture->pixels[i];
      const detail::Vec2<double> ray = lens.rayOf({pixel.x, pixel.y});
      const detail::Vec2<double> back = lens.project({ray.x, ray.y, 1});
      const bool hasRay = std::abs(back.x - pixel.x) + std::abs(back.y - pixel.y) < 0.1 &&
                          std::abs(ray.x) + std::abs(ray.y) < kWidestRay;
      idealPixels[i] = hasRay ? cv::Point2d(ray.x, ray.y) * focal : cv::Point2d(NAN, NAN);
    }
  });
}

cv::Mat Scene::idealCameras() const {
  cv::Mat_<double> rows(capture->imageCount(), 9, 0.0);
  for (int image = 0; image < rows.rows; ++image) {
    rows(image, 0) = rows(image, 4) = idealFocalLength(image);
    rows(image, 8) = 1;
  }
  return rows;
}

std::vector<cv::Vec6d> Scene::poseRows() const {
  std::vector<cv::Vec6d> rows(poses.size());
  for (int image = 0; image < countOf(rows); ++image)
    rows[image] = isPlaced(image) ? poses[image].row() : cv::Vec6d::all(NAN);
  return rows;
}

std::vector<int> Scene::pointsOfKeypoints() const {
  std::vector<int> pointOf(capture->pixels.size(), -1);
  for (int track = 0; track < tracks.count(); ++track)
    std::for_each(tracks.begin(track), tracks.end(track),
                  [&](int keypoint) { pointOf[keypoint] = track; });
  return pointOf;
}

}  // namespace annex::sfm
