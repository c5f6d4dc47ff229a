// Points from matches, once the poses are known.
#include <annex/geometry_gpu.hpp>

#include "epipolar_test.hpp"
#include "stages.hpp"

namespace annex::sfm {
namespace {

using LinkMatches = std::vector<std::vector<cv::Vec2i>>;

// For each link, the matches that fit the poses. A link of which too few do has none.
LinkMatches agreeingMatches(const Scene& scene) {
  // Of a false link's matches, a few fit any epipolar geometry by chance.
  constexpr double kLeastShare = 0.35;
  const std::vector<Link>& links = scene.capture->links;
  LinkMatches agreeing(links.size());
  detail::parallelForRanges(
      countOf(links),
      [&](int first, int end) {
        for (int i = first; i < end; ++i) {
          if (!scene.areTogether(links[i])) continue;
          const EpipolarTest geometry(scene, links[i]);
          agreeing[i].reserve(links[i].matches.size());
          for (const cv::Vec2i& match : links[i].matches) {
            if (geometry.holds(scene.idealPixels[match[0]], scene.idealPixels[match[1]],
                               kMostError))
              agreeing[i].push_back(match);
          }
          if (countOf(agreeing[i]) < kLeastShare * countOf(links[i].matches)) agreeing[i] = {};
        }
      },
      16 * cv::getNumThreads());
  return agreeing;
}

}  // namespace

void addPoints(Scene& scene, const Tracks& tracks, double threshold) {
  if (tracks.count() == 0) return;
  std::vector<int> images(tracks.keypoints.size());
  std::vector<cv::Point2f> pixels(images.size());
  parallelFor(countOf(images), [&](int i) {
    images[i] = scene.capture->imageOf[tracks.keypoints[i]];
    pixels[i] = scene.idealPixels[tracks.keypoints[i]];
  });
  cv::Mat_<double> points;
  cv::Mat mask;
  triangulateTracksAsync(tracks.starts, images, pixels, scene.idealCameras(), scene.poseRows(),
                         points, mask, {threshold, kLeastAngle}, *scene.stream);
  for (int track = 0; track < tracks.count(); ++track) {
    for (int i = tracks.starts[track]; i < tracks.starts[track + 1]; ++i) {
      if (mask.data[i] != 0) scene.tracks.keypoints.push_back(tracks.keypoints[i]);
    }
    if (scene.tracks.close()) scene.points.emplace_back(points[track]);
  }
  scene.errors.resize(scene.tracks.keypoints.size());
}

// The keypoints that a round has rejected may belong to other points, so the next round joins those
// alone.
void triangulateAgain(Scene& scene) {
  constexpr int kRounds = 2;
  LinkMatches matches = agreeingMatches(scene);
  scene.tracks = {};
  scene.points.clear();
  std::vector<const std::vector<cv::Vec2i>*> lists;
  lists.reserve(matches.size());
  for (const std::vector<cv::Vec2i>& list : matches) lists.push_back(&list);
  for (int round = 1;; ++round) {
    addPoints(scene, joinMatches(*scene.capture, lists), kMostError);
    if (round == kRounds) break;
    const std::vector<int> pointOf = scene.pointsOfKeypoints();
    parallelFor(countOf(matches), [&](int link) {
      const auto isUsed = [&](const cv::Vec2i& match) {
        return pointOf[match[0]] >= 0 || pointOf[match[1]] >= 0;
      };
      matches[link].erase(std::remove_if(matches[link].begin(), matches[link].end(), isUsed),
                          matches[link].end());
    });
  }
}

}  // namespace annex::sfm
