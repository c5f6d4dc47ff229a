// Places left-out images by PnP, against the group with which they share most points.
#include <annex/geometry_gpu.hpp>

#include "stages.hpp"

namespace annex::sfm {
namespace {

struct Candidate {
  int image;
  int group;
  int keypoints;  // that have a point
  double focalLength;
};

// The group, and the pairs of a keypoint of the image and a point.
std::pair<int, std::vector<std::pair<int, int>>> sightingsOf(const Scene& scene,
                                                             const std::vector<int>& pointOf,
                                                             int image) {
  std::map<int, std::vector<std::pair<int, int>>> byGroup;
  for (const int index : scene.capture->linksOf[image]) {
    const Link& link = scene.capture->links[index];
    const int side = link.first == image ? 0 : 1;
    for (const cv::Vec2i& match : link.matches) {
      const int point = pointOf[match[1 - side]];
      if (point >= 0 && scene.isPlaced(link.otherThan(image)))
        byGroup[scene.groupOf[link.otherThan(image)]].emplace_back(match[side], point);
    }
  }
  std::pair<int, std::vector<std::pair<int, int>>> best;
  for (auto& [group, list] : byGroup) {
    std::sort(list.begin(), list.end());
    list.erase(std::unique(list.begin(), list.end()), list.end());
    if (list.size() > best.second.size()) best = {group, std::move(list)};
  }
  return best;
}

}  // namespace

bool placeMoreImages(Scene& scene, std::vector<char>& wasPlaced) {
  constexpr int kLeastInliers = 20;
  constexpr double kLeastShare = 0.35;
  constexpr int kFocalSteps = 24;
  const Capture& capture = *scene.capture;
  const std::vector<int> pointOf = scene.pointsOfKeypoints();
  std::vector<char> isInUse(scene.cameras.size());
  for (int image = 0; image < capture.imageCount(); ++image)
    isInUse[capture.cameraOf[image]] |= scene.isPlaced(image) ? 1 : 0;

  std::vector<Candidate> candidates;
  std::vector<int> starts{0};
  std::vector<cv::Vec3d> points;
  std::vector<cv::Point2f> pixels;
  std::vector<cv::Vec<double, 9>> cameras;
  for (int image = 0; image < capture.imageCount(); ++image) {
    if (scene.isPlaced(image) || wasPlaced[image] != 0) continue;
    const auto [group, sightings] = sightingsOf(scene, pointOf, image);
    if (countOf(sightings) < kLeastInliers) continue;
    // A camera that no placed image has vouched for starts again, and tries a range of focal
    // lengths.
    const Camera& stored = capture.cameras[capture.cameraOf[image]];
    const bool isNew = isInUse[capture.cameraOf[image]] == 0;
    const bool searches = isNew && scene.hasFreeFocalLength(capture.cameraOf[image]);
    const detail::Lens<double> lens = lensOf(isNew ? stored : scene.cameraOf(image));
    const double pixel = pixelOf(stored);
    for (int step = 0; step < (searches ? kFocalSteps : 1); ++step) {
      const double focal =
          searches ? 0.4 * std::pow(1.12, step) * longerSideOf(stored) : lens.focal.x;
      candidates.push_back({image, group, 0, focal});
      for (size_t i = 0; i < sightings.size(); ++i) {
        const auto [keypoint, point] = sightings[i];
        candidates.back().keypoints += i == 0 || sightings[i - 1].first != keypoint ? 1 : 0;
        const detail::Vec2<double> ray =
            lens.rayOf({capture.pixels[keypoint].x, capture.pixels[keypoint].y});
        points.push_back(scene.points[point]);
        pixels.emplace_back(cv::Point2d(ray.x, ray.y) * (lens.focal.x / pixel));
      }
      starts.push_back(countOf(points));
      cameras.emplace_back(focal / pixel, 0, 0, 0, focal / pixel, 0, 0, 0, 1);
    }
  }
  if (candidates.empty()) return false;
  cv::Mat_<double> poses;
  cv::Mat mask;
  estimatePosesAsync(starts, points, pixels, cv::Mat(cameras), poses, mask,
                     {kMostError, 0.999, 1024, kLeastInliers}, *scene.stream);

  std::vector<int> best(capture.images.size());
  for (int i = 0; i < countOf(candidates); ++i) {
    const Candidate& candidate = candidates[i];
    const int inliers = cv::countNonZero(mask.rowRange(starts[i], starts[i + 1]));
    if (inliers < kLeastShare * candidate.keypoints || inliers <= best[candidate.image]) continue;
    best[candidate.image] = inliers;
    wasPlaced[candidate.image] = 1;
    scene.poses[candidate.image] = Pose::of(cv::Vec6d(poses[i]));
    scene.groupOf[candidate.image] = candidate.group;
    const int index = capture.cameraOf[candidate.image];
    if (isInUse[index] != 0) continue;
    Camera& camera = scene.cameras[index] = capture.cameras[index];
    const double factor = candidate.focalLength / focalLengthOf(camera);
    for (int axis = 0; axis < detail::focalLengthsOf(camera.model); ++axis)
      camera.parameters[axis] *= factor;
  }
  return std::any_of(best.begin(), best.end(), [](int inliers) { return inliers > 0; });
}

}  // namespace annex::sfm
