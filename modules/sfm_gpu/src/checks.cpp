// Global steps give every image some pose. These checks find those that have no good reason for
// theirs.
#include "disjoint_sets.hpp"
#include "epipolar_test.hpp"
#include "stages.hpp"

namespace annex::sfm {
namespace {

// How many matches the poses explain, of how many. Each must lie on its epipolar line and, if its
// other keypoint has a point, near that. A mirrored pose under a long lens fails only the second.
struct Agreement {
  // For the image on that side of the link.
  void add(const Scene& scene, const std::vector<int>& pointOf, const Link& link, int side) {
    constexpr int kMostTested = 200;
    const int image = side == 0 ? link.first : link.second;
    const Pose& pose = scene.poses[image];
    const EpipolarTest epipolar(scene, link);
    const int stride = detail::divUp(countOf(link.matches), kMostTested);
    for (int i = 0; i < countOf(link.matches); i += stride) {
      const cv::Vec2i& match = link.matches[i];
      onLines += cv::Vec2d(
          epipolar.holds(scene.idealPixels[match[0]], scene.idealPixels[match[1]], kMostError)
              ? stride
              : 0,
          stride);
      const int point = pointOf[match[1 - side]];
      if (point < 0 || scene.tracks.lengthOf(point) - (pointOf[match[side]] == point ? 1 : 0) < 2)
        continue;
      const Vector place = pose.rotation * (vectorOf(scene.points[point]) - pose.centre);
      const cv::Point2d miss =
          cv::Point2d(place.x, place.y) * (scene.idealFocalLength(image) / place.z) -
          cv::Point2d(scene.idealPixels[match[side]]);
      atPoints += cv::Vec2d(place.z > 0 && cv::norm(miss) < kMostError ? stride : 0, stride);
    }
  }

  bool isEnough() const {
    return onLines[0] >= 0.35 * onLines[1] && atPoints[0] >= 0.55 * atPoints[1];
  }

  cv::Vec2d onLines;
  cv::Vec2d atPoints;
};

// Whether the image's pose explains the matches of its strongest links.
bool agreesWithLinks(const Scene& scene, const std::vector<int>& pointOf, int image) {
  constexpr int kStrongest = 5;
  int links = 0;
  Agreement agreement;
  for (const int index : scene.capture->linksOf[image]) {
    const Link& link = scene.capture->links[index];
    if (scene.areTogether(link) && links++ < kStrongest)
      agreement.add(scene, pointOf, link, link.first == image ? 0 : 1);
  }
  return agreement.isEnough();
}

// Two parts that are each right can be joined by a mirrored pose, which the other links of its two
// images outvote. Where the links between them together fail, the smaller part is left out, to be
// placed again by its points, or becomes a group if it is large. Returns whether there was such a
// joint.
bool cutFalseJoints(Scene& scene, const std::vector<int>& pointOf) {
  constexpr size_t kMostPlacedAgain = 24;
  constexpr size_t kMostJoints = 1000;
  DisjointSets parts(scene.poses.size());
  const auto partsOf = [&](const Link& link) {
    return std::minmax({parts.rootOf(link.first), parts.rootOf(link.second)});
  };
  std::vector<std::pair<const Link*, cv::Vec2d>> joints;
  for (const Link& link : scene.capture->links) {
    const std::pair<int, int> ends = partsOf(link);
    if (!scene.areTogether(link) || ends.first == ends.second) continue;
    Agreement agreement;
    for (const int side : {0, 1}) agreement.add(scene, pointOf, link, side);
    if (agreement.atPoints[1] < 2 * kLeastSupport ||
        2 * agreement.onLines[0] < agreement.onLines[1])
      continue;
    cv::Vec2d across = agreement.atPoints;
    for (const auto& [joint, atPoints] : joints)
      across += partsOf(*joint) == ends ? atPoints : cv::Vec2d();
    if (across[0] >= 0.75 * across[1]) {
      parts.attach(ends.second, ends.first);
    } else if (joints.size() < kMostJoints) {
      joints.emplace_back(&link, agreement.atPoints);
    }
  }
  std::map<int, std::vector<int>> members;
  for (int image = 0; image < scene.capture->imageCount(); ++image)
    members[parts.rootOf(image)].push_back(image);
  bool hasCut = false;
  for (const auto& [joint, atPoints] : joints) {
    const std::vector<int>* smaller = &members[parts.rootOf(joint->first)];
    const std::vector<int>* larger = &members[parts.rootOf(joint->second)];
    if (smaller->size() > larger->size()) std::swap(smaller, larger);
    if (smaller == larger || smaller->size() < 2 || !scene.areTogether(*joint)) continue;
    hasCut = true;
    const int group = scene.groupOf[joint->first];
    for (const int image : *smaller) scene.leaveOut(image, Reason::Disagrees);
    if (smaller->size() <= kMostPlacedAgain) continue;
    // A group is named after one of its images.
    std::replace(scene.groupOf.begin(), scene.groupOf.end(), group, larger->front());
    for (const int image : *smaller) scene.groupOf[image] = smaller->front();
  }
  return hasCut;
}

// A set of images holds together if an incremental mapper could have built it: from one pair, by
// adding each image that sees enough points of which the set has two views already. Parts that
// share only a link, or one image, have no common scale.
class RigidParts {
 public:
  explicit RigidParts(const Scene& scene)
      : scene_(scene),
        pointsOf_(scene.poses.size()),
        partOf_(scene.poses.size(), -1),
        views_(scene.tracks.count()),
        known_(scene.poses.size()) {
    for (int track = 0; track < scene.tracks.count(); ++track)
      forViews(track, [&](int image) { pointsOf_[image].push_back(track); });
  }

  // For each image its part, or -1. A larger part that is found later takes over the images that it
  // reaches.
  std::vector<int> find() {
    std::vector<size_t> sizes;
    for (const Link& link : scene_.capture->links) {
      if (!scene_.areTogether(link) ||
          (partOf_[link.first] >= 0 && partOf_[link.first] == partOf_[link.second]))
        continue;
      const auto sizeAt = [&](int image) { return partOf_[image] < 0 ? 0 : sizes[partOf_[image]]; };
      if (std::min(sizeAt(link.first), sizeAt(link.second)) > 2 ||
          (std::max(sizeAt(link.first), sizeAt(link.second)) > 2 && ++failures_ > kMostFailures))
        continue;
      const std::vector<int> part = growFrom(link);
      for (const int image : part) {
        if (sizeAt(image) < part.size()) partOf_[image] = countOf(sizes);
      }
      sizes.push_back(part.size());
    }
    return partOf_;
  }

 private:
  static constexpr int kLeastKnown = 10;
  static constexpr int kMostFailures = 20;

  template <typename Visit>
  void forViews(int track, Visit visit) const {
    std::for_each(scene_.tracks.begin(track), scene_.tracks.end(track), [&](int keypoint) {
      if (const int image = scene_.capture->imageOf[keypoint]; scene_.isPlaced(image)) visit(image);
    });
  }

  std::vector<int> growFrom(const Link& link) {
    std::vector<int> part{link.first, link.second};
    std::vector<int> touched;
    for (size_t next = 0; next < part.size(); ++next) {
      for (const int point : pointsOf_[part[next]]) {
        if (++views_[point] != 2) continue;
        forViews(point, [&](int image) {
          if (++known_[image] == 1) touched.push_back(image);
          if (known_[image] == kLeastKnown && image != link.first && image != link.second)
            part.push_back(image);
        });
      }
    }
    const bool hasPoints = std::min(known_[link.first], known_[link.second]) >= kLeastSupport;
    for (const int image : touched) known_[image] = 0;
    for (const int image : part) {
      for (const int point : pointsOf_[image]) views_[point] = 0;
    }
    return hasPoints ? part : std::vector<int>();
  }

  const Scene& scene_;
  std::vector<std::vector<int>> pointsOf_;
  std::vector<int> partOf_;
  std::vector<int> views_;  // of each point, in the part that is growing
  std::vector<int> known_;  // points of each image that have two of those
  int failures_ = 0;
};

}  // namespace

Change checkImages(Scene& scene) {
  const int images = scene.capture->imageCount();
  const std::vector<int> before = scene.groupOf;
  const std::vector<int> pointOf = scene.pointsOfKeypoints();
  std::vector<int> points(images);
  for (const int keypoint : scene.tracks.keypoints) ++points[scene.capture->imageOf[keypoint]];
  std::vector<char> fails(images);
  parallelFor(images, [&](int image) {
    fails[image] = scene.isPlaced(image) && (points[image] < kLeastSupport ||
                                             !agreesWithLinks(scene, pointOf, image))
                       ? 1
                       : 0;
  });
  for (int image = 0; image < images; ++image) {
    if (fails[image] != 0)
      scene.leaveOut(image, points[image] < kLeastSupport ? Reason::FewPoints : Reason::Disagrees);
  }

  if (cutFalseJoints(scene, pointOf)) return Change::Split;
  const std::vector<int> parts = RigidParts(scene).find();
  std::map<int, std::vector<int>> members;
  for (int image = 0; image < images; ++image) members[parts[image]].push_back(image);
  // Two images alone are a model only where there is nothing else.
  const size_t least =
      std::any_of(members.begin(), members.end(),
                  [](const auto& part) { return part.first >= 0 && part.second.size() > 2; })
          ? 3
          : 2;
  for (const auto& [part, own] : members) {
    for (const int image : own) {
      if (part >= 0 && own.size() >= least) {
        scene.groupOf[image] = own[0];
      } else if (scene.isPlaced(image)) {
        scene.leaveOut(image, Reason::NoThirdView);
      }
    }
  }
  // Groups may have new names.
  std::map<int, int> successors;
  Change change = Change::None;
  for (int image = 0; image < images; ++image) {
    if (!scene.isPlaced(image) && before[image] >= 0) change = Change::Dropped;
    if (scene.isPlaced(image) &&
        successors.emplace(before[image], scene.groupOf[image]).first->second !=
            scene.groupOf[image])
      return Change::Split;
  }
  return change;
}

}  // namespace annex::sfm
