// The pinhole cameras of the undistorted images, and the model in their terms.
#include <set>
#include <unordered_map>

#include "dataset/dataset.hpp"
#include "upright.hpp"

namespace annex::sfm {
namespace {

// Half the width and height, in rays, of the largest centred rectangle that the photograph fills.
cv::Vec2d reachOf(const Camera& camera) {
  constexpr int kSamples = 32;
  // Beyond 60 degrees a pinhole stretches a fisheye's pixels over four times.
  constexpr double kWidest = 1.73;
  const detail::Lens<double> lens = lensOf(camera);
  const auto isFilled = [&](double x, double y) {
    constexpr double kRounding = 1e-3;
    const detail::Distorted<double> ray = lens.distort({x, y});
    const detail::Vec2<double> pixel = lens.project({x, y, 1});
    const bool isFolded = ray.byX.x <= 0 || ray.byX.x * ray.byY.y <= ray.byX.y * ray.byY.x;
    return !isFolded && std::abs(2 * pixel.x - camera.size.width) < camera.size.width + kRounding &&
           std::abs(2 * pixel.y - camera.size.height) < camera.size.height + kRounding;
  };
  // The largest share of `reach` for which the border, and a ring half as far out, are filled.
  const auto shrunk = [&](const cv::Vec2d& reach) {
    double low = 0;
    for (int halvings = 0; halvings < 30 && low < 1; ++halvings) {
      const cv::Vec2d trial = reach * (low + std::ldexp(1.0, -halvings));
      bool fits = true;
      for (int i = -kSamples; i <= kSamples; ++i) {
        const cv::Vec2d along = trial * (1.0 * i / kSamples);
        for (const double side : {-1.0, -0.5, 0.5, 1.0})
          fits = fits && isFilled(along[0], side * trial[1]) && isFilled(side * trial[0], along[1]);
      }
      if (fits) low += std::ldexp(1.0, -halvings);
    }
    return reach * low;
  };
  const double width = shrunk({std::max(kWidest, camera.size.width / lens.focal.x / 2), 0})[0];
  const double height = shrunk({0, std::max(kWidest, camera.size.height / lens.focal.y / 2)})[1];
  return shrunk({width, height});
}

// It keeps the focal lengths, and so the detail in the middle. Its sides can be halved for each
// level.
Camera pinholeOf(const Camera& camera, int quarterTurns) {
  constexpr int kUnit = 1 << (kImageLevels - 1);
  const auto sideOf = [](double half) {
    return std::max(static_cast<int>((2 * half + 0.01) / kUnit), 1) * kUnit;
  };
  const cv::Vec2d reach = reachOf(camera);
  detail::Vec2<double> focal = lensOf(camera).focal;
  cv::Size size(sideOf(reach[0] * focal.x), sideOf(reach[1] * focal.y));
  if (quarterTurns % 2 == 1) {
    std::swap(focal.x, focal.y);
    std::swap(size.width, size.height);
  }
  return {
      CameraModel::Pinhole, size, {focal.x, focal.y, size.width / 2.0, size.height / 2.0}, true};
}

// Letters, digits, - and _, in which two names differ by more than case.
class FlatNames {
 public:
  std::string add(const std::string& name) {
    constexpr size_t kLongest = 100;
    std::string stem;
    for (const char letter : std::filesystem::path(name).replace_extension().string()) {
      const bool isPlain = (letter >= '0' && letter <= '9') ||
                           ((letter | ' ') >= 'a' && (letter | ' ') <= 'z') ||
                           (letter == '-' && !stem.empty());
      if (isPlain || stem.empty() || stem.back() != '_') stem += isPlain ? letter : '_';
    }
    stem.resize(std::min(stem.size(), kLongest));
    std::string unique = stem;
    for (int& copies = copies_[stem]; !taken_.insert(cv::toLowerCase(unique)).second;)
      unique = stem + "-" + std::to_string(++copies + 1);
    return unique + ".jpg";
  }

 private:
  std::set<std::string> taken_;
  std::unordered_map<std::string, int> copies_;
};

}  // namespace

Undistorted undistortModel(const Reconstruction::Model& model, const QuarterTurns& quarterTurns) {
  Undistorted result;
  result.model.origin = model.origin;
  std::map<std::pair<int, int>, int> cameraIds;
  std::unordered_map<int, int> indices;
  std::vector<Pose> poses;
  std::vector<Matrix> rolls;
  std::vector<detail::Lens<double>> lenses;
  FlatNames names;
  for (const ColmapModel::Image& image : model.images) {
    const int turns = quarterTurns(image.name);
    const Camera& original = model.cameras.at(image.cameraId);
    const auto [id, isNew] =
        cameraIds.emplace(std::pair(image.cameraId, turns), cameraIds.size() + 1);
    if (isNew) result.model.cameras[id->second] = pinholeOf(original, turns);
    Pose& pose = poses.emplace_back(Pose::of(image.pose));
    pose.rotation = rolls.emplace_back(rollOf(turns)) * pose.rotation;
    indices.emplace(image.id, indices.size());
    result.model.images.push_back({image.id, names.add(image.name), id->second, pose.row(), {}});
    const std::vector<double>& k = result.model.cameras[id->second].parameters;
    const Matrix toRay = rolls.back().transposed() *
                         Matrix{{1 / k[0], 0, -k[2] / k[0], 0, 1 / k[1], -k[3] / k[1], 0, 0, 1}};
    Warp& warp =
        result.warps.emplace_back(Warp{{}, lenses.emplace_back(lensOf(original)).as<float>()});
    std::copy_n(toRay.at, 9, warp.toRay.at);
  }

  // Only the keypoints that have a point, and are still in the image, are kept.
  for (int index = 0; index < countOf(model.points); ++index) {
    ColmapModel::Point point = model.points[index];
    std::vector<std::pair<int, cv::Point2d>> sightings;
    point.error = 0;
    for (const cv::Vec2i& seen : point.track) {
      const int image = indices.at(seen[0]);
      const Camera& camera = result.model.cameras[result.model.images[image].cameraId];
      const detail::Lens<double> pinhole = lensOf(camera);
      const cv::Point2d& keypoint = model.images[image].keypoints[seen[1]];
      const detail::Vec2<double> ray = lenses[image].rayOf({keypoint.x, keypoint.y});
      const detail::Vec2<double> pixel = pinhole.project(rolls[image] * Vector{ray.x, ray.y, 1});
      if (!cv::Rect2d({}, cv::Size2d(camera.size)).contains(cv::Point2d(pixel.x, pixel.y)))
        continue;
      const detail::Vec2<double> expected =
          pinhole.project(poses[image].rotation * (vectorOf(point.position) - poses[image].centre));
      point.error += std::hypot(expected.x - pixel.x, expected.y - pixel.y);
      sightings.emplace_back(image, cv::Point2d(pixel.x, pixel.y));
    }
    if (sightings.size() < 2) continue;
    point.error /= countOf(sightings);
    point.track.clear();
    for (const auto& [image, pixel] : sightings) {
      point.track.emplace_back(model.images[image].id,
                               countOf(result.model.images[image].keypoints));
      result.model.images[image].keypoints.push_back(pixel);
    }
    result.model.points.push_back(std::move(point));
    result.pointOrigins.push_back(index);
  }
  return result;
}

}  // namespace annex::sfm
