#include "support/room.hpp"

#include <opencv2/imgproc.hpp>

#include "support/scene.hpp"

namespace annex::test {
namespace {

cv::Vec3d rayThrough(const RoomLens& lens, cv::Point2d pixel) {
  const cv::Point2d seen =
      (pixel - cv::Point2d(lens.size.width, lens.size.height) / 2) / lens.focalLength;
  const double radius = cv::norm(seen);
  if (lens.isFisheye) return {seen.x, seen.y, radius > 0 ? radius / std::tan(radius) : 1};
  double scale = 1;
  for (int i = 0; i < 20 && lens.radial != 0; ++i)
    scale = 1 / (1 + lens.radial * radius * radius * scale * scale);
  return {seen.x * scale, seen.y * scale, 1};
}

// `place` is from 0 to 1.
cv::Vec3f colourAt(const cv::Mat& picture, cv::Point2d place) {
  const double x = std::clamp(place.x * picture.cols - 0.5, 0.0, picture.cols - 1.001);
  const double y = std::clamp(place.y * picture.rows - 0.5, 0.0, picture.rows - 1.001);
  const auto between = [&](int row) {
    const auto* pair = picture.ptr<cv::Vec3b>(row) + static_cast<int>(x);
    return cv::Vec3f(pair[0]) + (cv::Vec3f(pair[1]) - cv::Vec3f(pair[0])) * (x - std::floor(x));
  };
  const cv::Vec3f upper = between(static_cast<int>(y));
  return upper + (between(static_cast<int>(y) + 1) - upper) * (y - std::floor(y));
}

cv::Mat tintedShapes(uint64_t seed) {
  cv::RNG random(seed);
  cv::Mat picture;
  cv::cvtColor(makeScene({200, 200}, seed), picture, cv::COLOR_GRAY2BGR);
  cv::multiply(
      picture,
      cv::Scalar(random.uniform(0.4, 1.0), random.uniform(0.7, 1.0), random.uniform(0.4, 1.0)),
      picture);
  return picture;
}

}  // namespace

RoomPose RoomPose::lookingAt(const cv::Vec3d& centre, const cv::Vec3d& target) {
  const cv::Vec3d z = cv::normalize(target - centre);
  const cv::Vec3d x = cv::normalize(z.cross({0, 0, 1}));
  const cv::Vec3d y = z.cross(x);
  return {{x[0], x[1], x[2], y[0], y[1], y[2], z[0], z[1], z[2]}, centre};
}

RoomPose aroundTheBoxes(double degrees) {
  const double angle = degrees * CV_PI / 180;
  return RoomPose::lookingAt(
      {3.2 * std::cos(angle), 3.2 * std::sin(angle), 1.8 + 0.3 * std::sin(3 * angle)},
      {0.3 * std::sin(5 * angle), 0.3 * std::cos(7 * angle), 0.7});
}

Room::Room(uint64_t seed) : Room([seed](int face) { return tintedShapes(100 * seed + face); }) {}

Room::Room(const std::function<cv::Mat(int)>& pictureOf) {
  const auto add = [&](const cv::Vec3d& corner, const cv::Vec3d& across, const cv::Vec3d& down) {
    Face face{corner,
              across / across.dot(across),
              down / down.dot(down),
              cv::normalize(across.cross(down)),
              {pictureOf(static_cast<int>(faces_.size()))}};
    while (std::min(face.levels.back().rows, face.levels.back().cols) > 8) {
      const cv::Mat larger = face.levels.back();
      cv::resize(larger, face.levels.emplace_back(), larger.size() / 2, 0, 0, cv::INTER_AREA);
    }
    faces_.push_back(std::move(face));
  };
  // Upright faces along a square, `panels` to a side. A positive side turns them outward.
  const auto addSides = [&](cv::Vec3d corner, double side, double height, int panels) {
    cv::Vec3d across(std::abs(side) / panels, 0, 0);
    for (int i = 1; i <= 4 * panels; ++i) {
      add(corner + cv::Vec3d(0, 0, height), across, {0, 0, -height});
      corner += across;
      if (i % panels == 0) across = cv::Vec3d(-across[1], across[0], 0) * (side > 0 ? 1 : -1);
    }
  };
  addSides({-4, 4, 0}, -8, 3, 2);
  for (const auto& [x, y, side, height] :
       {std::tuple(-1.1, -0.9, 1.2, 1.2), {0.4, 0.2, 0.8, 0.7}}) {
    addSides({x, y, 0}, side, height, 1);
    add({x, y + side, height}, {side, 0, 0}, {0, -side, 0});
  }
  for (const double x : {-4, 0}) {
    for (const double y : {0, 4}) add({x, y, 0}, {4, 0, 0}, {0, -4, 0});
  }
}

// `pixel` is the angle that one covers.
cv::Vec3f Room::colourAlong(const cv::Vec3d& centre, const cv::Vec3d& ray, double pixel) const {
  const Face* nearest = nullptr;
  double distance = 100;
  cv::Point2d place;
  for (const Face& face : faces_) {
    const double facing = ray.dot(face.normal);
    if (facing <= 0) continue;
    const double length = (face.corner - centre).dot(face.normal) / facing;
    if (length <= 0 || length >= distance) continue;
    const cv::Vec3d hit = centre + ray * length - face.corner;
    const cv::Point2d on(hit.dot(face.across), hit.dot(face.down));
    if (on.x >= 0 && on.x <= 1 && on.y >= 0 && on.y <= 1)
      std::tie(nearest, distance, place) = std::tuple(&face, length, on);
  }
  if (nearest == nullptr) return cv::Vec3f::all(220);
  const double texels = pixel * distance * cv::norm(nearest->across) * nearest->levels[0].cols /
                        std::sqrt(ray.dot(nearest->normal));
  const double level =
      std::clamp(std::log2(texels), 0.0, static_cast<double>(nearest->levels.size()) - 1.001);
  const cv::Vec3f finer = colourAt(nearest->levels[cvFloor(level)], place);
  return level == 0 ? finer
                    : finer + (colourAt(nearest->levels[cvFloor(level) + 1], place) - finer) *
                                  (level - std::floor(level));
}

cv::Mat Room::photograph(const RoomLens& lens, const RoomPose& pose) const {
  cv::Mat_<cv::Vec3b> image(lens.size);
  const cv::Matx33d toWorld = pose.rotation.t();
  image.forEach([&](cv::Vec3b& colour, const int* at) {
    colour = colourAlong(pose.centre,
                         toWorld * cv::normalize(rayThrough(lens, {at[1] + 0.5, at[0] + 0.5})),
                         1 / lens.focalLength);
  });
  return image;
}

}  // namespace annex::test
