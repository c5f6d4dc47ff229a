// The links' essential matrices, from an even selection of their matches.
#include <numeric>

#include <annex/detail/arrays.hpp>
#include <annex/geometry_gpu.hpp>

#include "stages.hpp"

namespace annex::sfm {
namespace {

// So many fix a rotation far better than the unknown distortion does.
constexpr int kMostMatchesPerLink = 256;

std::vector<TwoViewGeometry> fitEssentials(const Scene& scene, const std::vector<int>& links,
                                           double threshold) {
  const Capture& capture = *scene.capture;
  std::vector<cv::Vec4i> pairs;
  std::vector<cv::Vec2i> rows;
  for (const int index : links) {
    const Link& link = capture.links[index];
    const int count = std::min(countOf(link.matches), kMostMatchesPerLink);
    const cv::Vec2i firsts(capture.firstKeypoints[link.first], capture.firstKeypoints[link.second]);
    pairs.emplace_back(link.first, link.second, countOf(rows), count);
    for (int i = 0; i < count; ++i)
      rows.push_back(link.matches[link.matches.size() * i / count] - firsts);
  }
  if (links.empty()) return {};
  Stream& stream = *scene.stream;
  const GpuMat all(cv::Mat(scene.idealPixels).reshape(2, 1), stream);
  std::vector<GpuMat> keypoints(capture.imageCount());
  for (int image = 0; image < capture.imageCount(); ++image) {
    if (capture.firstKeypoints[image] < capture.firstKeypoints[image + 1])
      keypoints[image] =
          all.colRange(capture.firstKeypoints[image], capture.firstKeypoints[image + 1]);
  }
  TwoViewOptions options{TwoViewModel::Essential, threshold, 2 * threshold};
  options.maxIterations = 512;
  options.minInliers = 10;
  options.sorted = false;
  GpuMat geometries;
  estimateTwoViewsAsync(keypoints, pairs, rows, scene.idealCameras(), geometries, cv::noArray(),
                        options, stream);
  return convertTwoViews(geometries, stream);
}

}  // namespace

std::vector<RelativePose> findRelativePoses(const Scene& scene, double threshold) {
  constexpr int kLinksPerCall = 1 << 16;
  const std::vector<Link>& links = scene.capture->links;
  std::vector<RelativePose> poses(links.size());
  for (int first = 0; first < countOf(links); first += kLinksPerCall) {
    std::vector<int> batch(std::min(kLinksPerCall, countOf(links) - first));
    std::iota(batch.begin(), batch.end(), first);
    const std::vector<TwoViewGeometry> fits = fitEssentials(scene, batch, threshold);
    for (const int link : batch) {
      const TwoViewGeometry& fit = fits[link - first];
      if (fit.hasPose == 0) continue;
      Matrix rotation{};
      std::copy_n(fit.R.val, 9, rotation.at);
      const int64_t matches = countOf(links[link].matches);
      poses[link] = {
          Turn::ofMatrix(rotation),
          static_cast<int>(matches * fit.inliers / std::min<int64_t>(matches, kMostMatchesPerLink)),
          fit.t == cv::Vec3d()};
    }
  }
  return poses;
}

}  // namespace annex::sfm
