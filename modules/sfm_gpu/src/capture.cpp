// Reads and checks what the mapper needs of a database.
#include <unordered_map>

#include <annex/detail/error.hpp>

#include "stages.hpp"

namespace annex::sfm {
namespace {

using detail::require;

constexpr size_t kMostImages = 30'000;
constexpr size_t kMostKeypoints = 500'000'000;
constexpr int64_t kMostMatches = 1'000'000'000;

bool isVerified(const ColmapDatabase::Pair& pair) {
  using Kind = PairGeometry::Kind;
  return pair.inliers >= kLeastSupport && pair.geometry.kind != Kind::Watermark &&
         pair.geometry.kind != Kind::Degenerate;
}

void readCameras(const ColmapDatabase& database, const std::string& path, Capture& capture) {
  const std::map<int, Camera> cameras = database.cameras();
  std::unordered_map<int, int> indices;
  for (const ColmapDatabase::Image& image : capture.images) {
    const auto [entry, isNew] = indices.emplace(image.cameraId, indices.size());
    capture.cameraOf.push_back(entry->second);
    if (!isNew) continue;
    require(cameras.count(image.cameraId) > 0, path, ": ", image.name, " has camera ",
            image.cameraId, ", which does not exist");
    const Camera& camera = cameras.at(image.cameraId);
    require(camera.isValid() && camera.model != CameraModel::Bal, path, ": the camera of ",
            image.name, " has the model ", static_cast<int>(camera.model), " with ",
            camera.parameters.size(),
            " parameters, but only COLMAP's models from 0 (SIMPLE_PINHOLE) to 6 (FULL_OPENCV) are "
            "supported");
    const detail::Vec2<double> focal = lensOf(camera).focal;
    require(!camera.size.empty() && cv::checkRange(camera.parameters) && focal.x > 0 && focal.y > 0,
            path, ": the camera of ", image.name, " must have a size and a positive focal length");
    capture.cameraIds.push_back(image.cameraId);
    capture.cameras.push_back(camera);
  }
}

void readKeypoints(const ColmapDatabase& database, const std::string& path, Capture& capture) {
  capture.firstKeypoints = {0};
  for (int image = 0; image < capture.imageCount(); ++image) {
    const cv::Mat rows = database.keypoints(capture.images[image].id);
    require(rows.rows == 0 || rows.cols >= 2, path, ": the keypoints of ",
            capture.images[image].name, " are damaged");
    require(capture.pixels.size() + rows.rows <= kMostKeypoints, path, ": has over ",
            kMostKeypoints, " keypoints, which is the mapper's limit");
    for (int i = 0; i < rows.rows; ++i) capture.pixels.push_back(*rows.ptr<cv::Point2f>(i));
    capture.imageOf.resize(capture.pixels.size(), image);
    capture.firstKeypoints.push_back(countOf(capture.pixels));
  }
}

void readLinks(const ColmapDatabase& database, const std::string& path,
               const std::vector<ColmapDatabase::Pair>& pairs, Capture& capture) {
  std::unordered_map<int, int> indices;
  for (const ColmapDatabase::Image& image : capture.images)
    indices.emplace(image.id, indices.size());
  for (const ColmapDatabase::Pair& pair : pairs) {
    if (!isVerified(pair) || pair.ids[0] >= pair.ids[1] || indices.count(pair.ids[0]) == 0 ||
        indices.count(pair.ids[1]) == 0)
      continue;
    Link& link = capture.links.emplace_back(Link{indices[pair.ids[0]], indices[pair.ids[1]],
                                                 pair.geometry, database.inliers(pair.ids)});
    for (const int side : {0, 1}) {
      const int image = side == 0 ? link.first : link.second;
      const int first = capture.firstKeypoints[image];
      const unsigned count = capture.firstKeypoints[image + 1] - first;
      for (cv::Vec2i& match : link.matches) {
        if (static_cast<unsigned>(match[side]) >= count)
          detail::reject(path, ": a match names keypoint ", match[side], " of ",
                         capture.images[image].name, ", which has ", count);
        match[side] += first;
      }
    }
  }
  std::stable_sort(capture.links.begin(), capture.links.end(), [](const Link& a, const Link& b) {
    return a.matches.size() > b.matches.size();
  });
  capture.linksOf.resize(capture.images.size());
  for (int i = 0; i < countOf(capture.links); ++i) {
    for (const int image : {capture.links[i].first, capture.links[i].second})
      capture.linksOf[image].push_back(i);
  }
}

}  // namespace

Capture readCapture(const std::string& path) {
  const ColmapDatabase database(path);
  Capture capture;
  capture.images = database.images();
  require(capture.images.size() <= kMostImages, path, ": has ", capture.images.size(),
          " photographs, but the mapper's limit is ", kMostImages);
  const std::vector<ColmapDatabase::Pair> pairs = database.pairs();
  require(!capture.images.empty(), path, ": has no photographs");
  if (capture.images.size() == 1)
    detail::raise(detail::Failure::NoSolution,
                  "there is only one view, and a model needs several from different places");
  require(!pairs.empty(), path,
          ": has no verified pairs; run a matcher, or geometric verification, first");
  int64_t matches = 0;
  for (const ColmapDatabase::Pair& pair : pairs) matches += isVerified(pair) ? pair.inliers : 0;
  require(matches <= kMostMatches, path, ": has ", matches,
          " verified matches, but the mapper's limit is ", kMostMatches);
  readCameras(database, path, capture);
  readKeypoints(database, path, capture);
  readLinks(database, path, pairs, capture);
  return capture;
}

}  // namespace annex::sfm
