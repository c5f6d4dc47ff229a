// People and gimbals keep a camera's x axis level, however far it looks up or down, so up is the
// direction at right angles to those axes. If the camera keeps its heading, that leaves a choice,
// and the most usual way to hold and move it wins. GPS gives north and the scale, and has a say in
// that choice. Its altitudes drift too much to have one in the tilt.
#include "upright.hpp"

#include <annex/detail/math/loss.hpp>

#include "gps.hpp"

namespace annex::sfm {
namespace {

// Of the cameras' path in the fit of up, where their x axes have 1.
constexpr double kPathWeight = 0.05;

// What the path of cameras that look down adds to upOf()'s matrix. Such a camera may be fixed to a
// drone, which leans but holds its height. So the path counts the more, the flatter it is beside
// `slope`, the median square of the x axes' slopes. The climb to the usual height counts little.
Matrix flightTiltOf(const std::vector<Vector>& centres, const Vector& up, double slope,
                    double scale) {
  constexpr double kMostPathWeight = 4;
  const int count = countOf(centres);
  const Vector mean = meanOf(centres);
  double squaredRadius = 1e-300;
  std::vector<double> heights(count);
  for (int i = 0; i < count; ++i) {
    squaredRadius += dot(centres[i] - mean, centres[i] - mean) / count;
    heights[i] = dot(centres[i], up);
  }
  const double usual = medianOf(heights);
  std::vector<double> misses(count);
  std::vector<double> weights(count);
  double total = 0;
  Vector middle{};
  for (int i = 0; i < count; ++i) {
    misses[i] = std::pow(heights[i] - usual, 2) / squaredRadius;
    weights[i] = std::pow(detail::gemanMcClureShare(misses[i], 1 / (scale * scale)), 2);
    total += weights[i];
    middle = middle + centres[i] * weights[i];
  }
  Matrix spread{};
  for (int i = 0; i < count; ++i) {
    const Vector offset = centres[i] - middle * (1 / total);
    spread = spread + Matrix::outer(offset, offset) * (weights[i] / count / squaredRadius);
  }
  // The wobble of a straight path says nothing.
  return (spread + Matrix::identity() * 0.01) *
         std::clamp(slope / (medianOf(misses) + 1e-12), kPathWeight, kMostPathWeight);
}

// Where the x axes leave it open, the path `centres` is taken to be level, if there is one, and
// then `hint` decides.
Vector upOf(const std::vector<Pose>& poses, const std::vector<Vector>& centres,
            const Vector& hint) {
  Vector up = unit(hint);
  for (const double scale : {1.0, 0.3, 0.1, 0.1, 0.1, 0.1}) {
    Matrix tilt = Matrix::identity() * 0.002;
    std::vector<double> slopes;
    double downwards = 0;
    for (const Pose& pose : poses) {
      const Vector across = pose.rotation.row(0);
      slopes.push_back(std::pow(dot(across, up), 2));
      tilt = tilt +
             Matrix::outer(across, across) *
                 (detail::gemanMcClureShare(slopes.back(), 1 / (scale * scale)) / countOf(poses));
      downwards -= dot(pose.rotation.row(2), up) / countOf(poses);
    }
    if (!centres.empty())
      tilt = tilt + (downwards > std::cos(30 * kDegree)
                         ? flightTiltOf(centres, up, medianOf(slopes), scale)
                         : spreadOf(centres) * kPathWeight);
    // A hint that has been overruled would still pull, as the top of a drone's images does.
    up = unit(tilt.inverse() * (dot(up, unit(hint)) > std::cos(45 * kDegree) ? hint : up));
  }
  return up;
}

Vector meanAxisOf(const std::vector<Pose>& poses, int axis) {
  Vector sum{};
  for (const Pose& pose : poses) sum = sum + pose.rotation.row(axis);
  return sum * (1.0 / countOf(poses));
}

// Cameras that circle about their common x axis lie on their side, as above a turntable, and do not
// pass under the subject. This turns them so that they look at it from above.
void turnIfOnTheirSide(std::vector<Pose>& poses) {
  const Vector across = meanAxisOf(poses, 0);
  if (lengthOf(across) < 0.7 || lengthOf(meanAxisOf(poses, 1)) > 0.3) return;
  const Matrix roll = rollOf(dot(across, meanAxisOf(poses, 2)) > 0 ? 1 : 3);
  for (Pose& pose : poses) pose.rotation = roll * pose.rotation;
}

// The first camera's x axis becomes the world's, as nearly as it can.
Matrix levelFrameOf(const Vector& up, const Pose& first) {
  const Vector x = unit(longest(first.rotation.row(0) - up * dot(up, first.rotation.row(0)),
                                cross(up, first.rotation.row(1)) * 1e-3, Vector{}));
  return Matrix::ofRows(x, cross(up, x), up);
}

// For cameras that look ahead and for those that look down, each with and without a level path.
std::vector<Vector> candidatesForUp(const std::vector<Pose>& poses,
                                    const std::vector<Vector>& centres) {
  const Vector top = meanAxisOf(poses, 1) * -1.0;
  const Vector back = meanAxisOf(poses, 2) * -1.0;
  std::vector<Vector> candidates;
  if (lengthOf(top) > 0.1) candidates = {upOf(poses, centres, top), upOf(poses, {}, top)};
  if (lengthOf(back) > 0.1)
    candidates.insert(candidates.end(), {upOf(poses, centres, back), upOf(poses, {}, back)});
  if (candidates.empty())
    candidates.push_back(upOf(poses, centres, poses[0].rotation.row(1) * -1.0));
  return candidates;
}

// How unusual the capture would be with this up. A camera that looks straight down has 1, one that
// looks 45 degrees up has the same, and a vertical path has 0.8.
double oddnessOf(const std::vector<Pose>& poses, const std::vector<Vector>& centres,
                 const Vector& up) {
  double sum = 0;
  for (const Pose& pose : poses) {
    const double roll = std::abs(dot(pose.rotation.row(0), up));
    const double pitch =
        std::atan2(dot(pose.rotation.row(2), up), -dot(pose.rotation.row(1), up)) / kDegree;
    const double beyondDown = std::max(-100 - pitch, 0.0) / 20;
    const double ofPitch = std::pow(pitch / (pitch > 0 ? 45 : 90), 2) + beyondDown * beyondDown;
    sum += std::min(ofPitch, 3.0) + std::min(std::pow(roll / 0.2, 2), 1.5);
  }
  return sum / countOf(poses) + 0.8 * std::sqrt(std::abs(dot(up, spreadOf(centres) * up)));
}

// On the same scale. Fixes that fit to their noise outweigh an unusual pitch, and rough ones hardly
// count.
double oddnessOf(const std::optional<Placement>& placed) {
  return placed ? 0.7 * (std::log(std::max(placed->miss, 0.05)) + placed->heightMiss) : 0.5;
}

void transform(ColmapModel& model, const Similarity& by) {
  const auto moved = [&](const Vector& point) { return by.rotation * point * by.scale + by.shift; };
  for (ColmapModel::Image& image : model.images) {
    const Pose pose = Pose::of(image.pose);
    image.pose = Pose{pose.rotation * by.rotation.transposed(), moved(pose.centre)}.row();
  }
  for (ColmapModel::Point& point : model.points) {
    const Vector place = moved(vectorOf(point.position));
    point.position = {place.x, place.y, place.z};
  }
}

}  // namespace

void standUpright(Reconstruction::Model& model, const std::map<int, cv::Vec3d>& gps,
                  const QuarterTurns& quarterTurns) {
  constexpr size_t kLeastFixes = 4;
  constexpr double kUsualRadius = 4;
  std::vector<Pose> poses(model.images.size());
  parallelFor(countOf(poses), [&](int i) {
    poses[i] = Pose::of(model.images[i].pose);
    poses[i].rotation = rollOf(quarterTurns(model.images[i].name)) * poses[i].rotation;
  });
  turnIfOnTheirSide(poses);
  std::vector<Vector> centres;
  std::vector<Vector> fixedCentres;
  std::vector<cv::Vec3d> places;
  for (size_t i = 0; i < poses.size(); ++i) {
    centres.push_back(poses[i].centre);
    if (const auto fix = gps.find(model.images[i].id); fix != gps.end()) {
      fixedCentres.push_back(poses[i].centre);
      places.push_back(fix->second);
    }
  }
  std::vector<Vector> candidates = candidatesForUp(poses, centres);
  std::optional<Fixes> fixes;
  if (places.size() >= kLeastFixes) fixes.emplace(fixedCentres, places);
  if (const std::optional<Vector> normal = fixes ? fixes->normal() : std::nullopt)
    candidates.push_back(*normal);

  double least = HUGE_VAL;
  Matrix level = Matrix::identity();
  std::optional<Placement> placed;
  for (const Vector& up : candidates) {
    const Matrix frame = levelFrameOf(up, poses[0]);
    const std::optional<Placement> fit = fixes ? fixes->fit(frame) : std::nullopt;
    // The earlier candidates are the more exact ones.
    if (const double oddness = oddnessOf(poses, centres, up) + oddnessOf(fit);
        oddness < least - 0.1)
      std::tie(least, level, placed) = std::tie(oddness, frame, fit);
  }
  if (placed) {
    model.origin = placed->origin;
    return transform(model, placed->move);
  }
  const Vector mean = meanOf(centres);
  double radius = 0;
  for (const Vector& centre : centres) radius += lengthOf(centre - mean) / countOf(centres);
  transform(model, {level, kUsualRadius / radius, level * mean * (-kUsualRadius / radius)});
}

}  // namespace annex::sfm
