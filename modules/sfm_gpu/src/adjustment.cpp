// Bundle adjustment of the scene, and the outliers that it shows.
#include <annex/bundle_gpu.hpp>

#include "stages.hpp"

namespace annex::sfm {
namespace {

// A few points cannot tell a lens from a pose.
std::vector<int> heldCamerasOf(const Scene& scene, const std::vector<cv::Vec2i>& observations) {
  constexpr int kLeastForFocalLength = 30;
  constexpr int kLeastForDistortion = 100;
  std::vector<int> counts(scene.cameras.size());
  for (const cv::Vec2i& seen : observations) ++counts[scene.capture->cameraOf[seen[0]]];
  std::vector<int> held = scene.heldCameras;
  for (size_t i = 0; i < held.size(); ++i) {
    if (counts[i] < kLeastForFocalLength) held[i] |= BundleOptions::HoldFocalLength;
    if (counts[i] < kLeastForDistortion) held[i] |= BundleOptions::HoldDistortion;
  }
  return held;
}

// Over flat ground or along a straight line, a focal length can run away at almost no cost.
bool isPlausible(const Camera& camera, const Camera& stored) {
  const detail::Vec2<double> focal = lensOf(camera).focal;
  const auto isWithin = [](double ratio, double factor) {
    return ratio < factor && ratio > 1 / factor;
  };
  return isWithin(focal.x / longerSideOf(camera) / 2, 15) &&
         isWithin(focal.y / focal.x * lensOf(stored).focal.x / lensOf(stored).focal.y, 1.5);
}

}  // namespace

void adjust(Scene& scene, const Effort& effort) {
  const Capture& capture = *scene.capture;
  const Tracks& tracks = scene.tracks;
  if (tracks.count() == 0) return;
  std::vector<cv::Vec2i> observations(tracks.keypoints.size());
  std::vector<cv::Point2f> pixels(observations.size());
  parallelFor(tracks.count(), [&](int track) {
    for (int i = tracks.starts[track]; i < tracks.starts[track + 1]; ++i) {
      observations[i] = {capture.imageOf[tracks.keypoints[i]], track};
      pixels[i] = capture.pixels[tracks.keypoints[i]];
    }
  });
  BundleOptions options;
  std::vector<cv::Vec6d> start;
  std::vector<double> workingPixels;
  for (int image = 0; image < capture.imageCount(); ++image) {
    start.push_back(scene.poses[image].row());
    workingPixels.push_back(pixelOf(scene.cameraOf(image)));
    options.heldImages.push_back(scene.isPlaced(image) ? effort.heldImages
                                                       : BundleOptions::HoldPose);
  }
  options.loss = BundleOptions::Loss::Cauchy;
  options.lossScale = effort.lossScale * medianOf(workingPixels);
  options.maxIterations = effort.iterations;
  options.tolerance = effort.tolerance;
  for (bool isDone = false; !isDone;) {
    options.heldCameras = effort.heldImages == BundleOptions::HoldPose
                              ? std::vector<int>{BundleOptions::HoldCamera}
                              : heldCamerasOf(scene, observations);
    std::vector<Camera> cameras = scene.cameras;
    std::vector<cv::Vec6d> poses = start;
    std::vector<cv::Vec3d> points = scene.points;
    BundleAdjuster(options).adjust(cameras, capture.cameraOf, poses, points, observations, pixels,
                                   scene.errors, *scene.stream);
    isDone = true;
    for (size_t i = 0; i < cameras.size(); ++i) {
      if (isPlausible(cameras[i], capture.cameras[i]) ||
          (scene.heldCameras[i] & BundleOptions::HoldFocalLength) != 0)
        continue;
      scene.heldCameras[i] |= BundleOptions::HoldFocalLength;
      isDone = false;
    }
    if (!isDone) continue;
    scene.cameras = std::move(cameras);
    scene.points = std::move(points);
    std::transform(poses.begin(), poses.end(), scene.poses.begin(), Pose::of);
  }
}

void adjustByLongTracks(Scene& scene, const Effort& effort) {
  constexpr int kEnough = 200;
  const Tracks all = scene.tracks;
  const std::vector<int>& imageOf = scene.capture->imageOf;
  std::vector<int> counts(scene.poses.size());
  for (int track = 0; track < all.count(); ++track) {
    if (all.lengthOf(track) > 2)
      std::for_each(all.begin(track), all.end(track),
                    [&](int keypoint) { ++counts[imageOf[keypoint]]; });
  }
  const auto isUsed = [&](int track) {
    return all.lengthOf(track) > 2 || std::min(counts[imageOf[*all.begin(track)]],
                                               counts[imageOf[all.end(track)[-1]]]) < kEnough;
  };
  std::vector<char> isKept;
  for (int track = 0; track < all.count(); ++track)
    isKept.resize(all.starts[track + 1], isUsed(track) ? 1 : 0);
  std::vector<cv::Vec3d> points = scene.points;
  scene.keepObservations([&](int i) { return isKept[i] != 0; });
  adjust(scene, effort);
  for (int track = 0, used = 0; track < all.count(); ++track) {
    if (isUsed(track)) points[track] = scene.points[used++];
  }
  scene.tracks = all;
  scene.points = std::move(points);
  adjust(scene, {effort.lossScale, 4, effort.tolerance, BundleOptions::HoldPose});
}

std::vector<double> costsBy(const Scene& scene, const std::vector<int>& labelOfImage,
                            size_t labels) {
  std::vector<double> costs(labels);
  for (size_t i = 0; i < scene.errors.size(); ++i) {
    const int image = scene.capture->imageOf[scene.tracks.keypoints[i]];
    const double error = std::min<double>(scene.errors[i] / pixelOf(scene.cameraOf(image)), 100);
    if (scene.isPlaced(image)) costs[labelOfImage[image]] += std::log1p(error * error);
  }
  return costs;
}

void dropOutliers(Scene& scene, double threshold) {
  const Tracks& tracks = scene.tracks;
  const double largestCosine = std::cos(kLeastAngle * kDegree);
  std::vector<char> isKept(tracks.keypoints.size());
  parallelFor(tracks.count(), [&](int track) {
    const Vector point = vectorOf(scene.points[track]);
    // The ray that is farthest from any one is an end of the bundle, or nearly so.
    Vector end{};
    double cosine = 1;
    // After a split, a point belongs to one of the groups.
    int group = 0;
    std::for_each(tracks.begin(track), tracks.end(track), [&](int keypoint) {
      group = std::max(group, scene.groupOf[scene.capture->imageOf[keypoint]]);
    });
    for (int sweep = 0; sweep < 2 && cosine >= largestCosine; ++sweep) {
      Vector from = end;
      for (int i = tracks.starts[track]; i < tracks.starts[track + 1]; ++i) {
        const int image = scene.capture->imageOf[tracks.keypoints[i]];
        const Vector ray = unit(point - scene.poses[image].centre);
        isKept[i] = scene.groupOf[image] == group &&
                            scene.errors[i] <= threshold * pixelOf(scene.cameraOf(image)) &&
                            dot(scene.poses[image].rotation.row(2), ray) > 0
                        ? 1
                        : 0;
        if (isKept[i] == 0) continue;
        if (dot(from, from) == 0) from = ray;
        if (dot(from, ray) < cosine) end = ray;
        cosine = std::min(cosine, dot(from, ray));
      }
    }
    if (cosine >= largestCosine)
      std::fill_n(&isKept[tracks.starts[track]], tracks.lengthOf(track), 0);
  });
  scene.keepObservations([&](int i) { return isKept[i] != 0; });
}

}  // namespace annex::sfm
