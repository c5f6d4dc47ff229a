// The positions of cameras and points together, from rays whose directions are known. Directions
// between cameras alone would say nothing about distances on a straight drive.
//
// An observation has the direction v, and its point lies at d from its camera, at the depth D = v .
// d. Its error is e = d / D - v. Each step minimises the sum of
//
//   w |e + step / D|^2 across the ray  +  w stiffness (step / D)^2 along it
//
// with the points eliminated. All depths start at 1, so the first step is a linear problem with one
// answer, and the stiffness, which falls from step to step, lets them move away from there only
// gradually.
#include <annex/detail/math/loss.hpp>

#include "graph_system.hpp"
#include "stages.hpp"

namespace annex::sfm {
namespace {

class Positions {
 public:
  Positions(Scene& scene, const Tracks& tracks)
      : scene_(scene),
        tracks_(tracks),
        points_(tracks.count()),
        sightings_(tracks.keypoints.size()),
        seenBy_(scene.poses.size()),
        system_(listColumns()) {}

  void run() {
    constexpr int kIterations = 24;
    for (int iteration = 0; iteration < kIterations; ++iteration) {
      const double stiffness = std::max(0.05 * std::pow(0.55, iteration), 1e-5);
      // In longer sides of the image.
      const double lossScale = std::max(0.3 * std::pow(0.8, iteration), 0.006);
      parallelFor(countOf(seenBy_),
                  [&](int image) { linearize(image, iteration == 0, stiffness, lossScale); });
      step();
    }
  }

 private:
  struct Sighting {
    int image;
    int point;
    Vector direction;
    Matrix curvature;
    Vector slope;  // by the point
  };

  struct Point {
    Vector place{};
    Matrix inverse{};  // of its curvature
    Vector slope{};
  };

  std::vector<std::vector<int>> listColumns() {
    for (int track = 0; track < tracks_.count(); ++track) {
      for (int i = tracks_.starts[track]; i < tracks_.starts[track + 1]; ++i) {
        const int image = scene_.capture->imageOf[tracks_.keypoints[i]];
        sightings_[i] = {image, track, scene_.rayOf(tracks_.keypoints[i]), {}, {}};
        if (!std::isnan(sightings_[i].direction.x)) seenBy_[image].push_back(i);
      }
    }
    std::vector<std::vector<int>> columns(seenBy_.size());
    slots_.resize(seenBy_.size());
    detail::parallelForRanges(countOf(seenBy_), [&](int first, int end) {
      std::vector<int> slotOf(seenBy_.size(), -1);
      for (int image = first; image < end; ++image) {
        columns[image] = {image};
        slotOf[image] = 0;
        forPartners(image, [&](const Sighting& /*own*/, const Sighting& other) {
          if (slotOf[other.image] < 0) {
            slotOf[other.image] = countOf(columns[image]);
            columns[image].push_back(other.image);
          }
          slots_[image].push_back(slotOf[other.image]);
        });
        for (const int other : columns[image]) slotOf[other] = -1;
      }
    });
    return columns;
  }

  template <typename Visit>
  void forPartners(int image, Visit visit) const {
    for (const int own : seenBy_[image]) {
      const int point = sightings_[own].point;
      for (int other = tracks_.starts[point]; other < tracks_.starts[point + 1]; ++other)
        visit(sightings_[own], sightings_[other]);
    }
  }

  void linearize(int image, bool isFirst, double stiffness, double lossScale) {
    const Camera& camera = scene_.cameraOf(image);
    const double view = std::min(longerSideOf(camera) / focalLengthOf(camera), 1.0);
    const double scale = lossScale * view;
    const auto offsetOf = [&](int i) {
      return points_[sightings_[i].point].place - scene_.poses[image].centre;
    };
    // A point that has come very near a camera must not outweigh all the others.
    std::vector<double> distances;
    distances.reserve(seenBy_[image].size());
    for (const int i : seenBy_[image]) distances.push_back(lengthOf(offsetOf(i)));
    const double nearest = isFirst ? 1 : 0.15 * medianOf(std::move(distances)) + 1e-9;
    for (const int i : seenBy_[image]) {
      Sighting& seen = sightings_[i];
      const Vector& v = seen.direction;
      const Vector offset = offsetOf(i);
      const double depth = std::max({dot(offset, v), 0.7 * lengthOf(offset), nearest});
      const Vector error = offset * (1 / depth) - v;
      const double along = dot(error, v);  // 0 unless the point is too near, or far off the ray
      const Vector across = error - v * along;
      const double squared = dot(across, across);
      const double weight =
          isFirst
              ? 1
              : std::pow(detail::gemanMcClureShare(dot(error, error), 1 / (scale * scale)), 0.8);
      const double hold = stiffness * view * view + (isFirst ? 0 : squared + along * along);
      seen.curvature =
          (Matrix::identity() + Matrix::outer(v, v * (hold - 1))) * (weight / (depth * depth));
      // A greater depth makes the error smaller. Without that term everything would shrink.
      seen.slope = (across + v * (hold * along - squared)) * (weight / depth);
    }
  }

  void step() {
    parallelFor(countOf(points_), [&](int index) {
      Matrix curvature{};
      Point& point = points_[index];
      point.slope = {};
      for (int i = tracks_.starts[index]; i < tracks_.starts[index + 1]; ++i) {
        curvature = curvature + sightings_[i].curvature;
        point.slope = point.slope + sightings_[i].slope;
      }
      point.inverse = curvature.determinant() > 1e-200 ? curvature.inverse() : Matrix{};
    });
    std::vector<Vector> pulls(seenBy_.size(), Vector{});
    parallelFor(countOf(seenBy_), [&](int image) {
      Matrix* row = &system_.blocks[system_.starts[image]];
      std::fill(row, row + (system_.starts[image + 1] - system_.starts[image]), Matrix{});
      const int* slot = slots_[image].data();
      for (const int own : seenBy_[image]) {
        const Sighting& seen = sightings_[own];
        const Matrix share = seen.curvature * points_[seen.point].inverse;
        row[0] = row[0] + seen.curvature * (1 + 1e-8);
        pulls[image] = pulls[image] + seen.slope - share * points_[seen.point].slope;
        for (int other = tracks_.starts[seen.point]; other < tracks_.starts[seen.point + 1];
             ++other, ++slot)
          row[*slot] = row[*slot] - share * sightings_[other].curvature;
      }
    });
    const std::vector<Vector> moves = system_.solve(std::move(pulls), 1e-2, 300);
    for (size_t image = 0; image < moves.size(); ++image)
      scene_.poses[image].centre = scene_.poses[image].centre + moves[image];
    parallelFor(countOf(points_), [&](int index) {
      Point& point = points_[index];
      Vector pull = point.slope * -1.0;
      for (int i = tracks_.starts[index]; i < tracks_.starts[index + 1]; ++i)
        pull = pull + sightings_[i].curvature * moves[sightings_[i].image];
      point.place = point.place + point.inverse * pull;
    });
  }

  Scene& scene_;
  const Tracks& tracks_;
  std::vector<Point> points_;
  std::vector<Sighting> sightings_;
  std::vector<std::vector<int>> seenBy_;
  std::vector<std::vector<int>> slots_;  // in an image's row, for each of forPartners()
  GraphSystem<Matrix> system_;
};

}  // namespace

void findPositions(Scene& scene, const Tracks& tracks) { Positions(scene, tracks).run(); }

}  // namespace annex::sfm
