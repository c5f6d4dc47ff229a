// A camera that only turned sees no depth. With a wrong focal length its images can still be
// explained by a plausible, invented scene, so the test is whether they can be explained without
// one.
#include <annex/bundle_gpu.hpp>

#include "stages.hpp"

namespace annex::sfm {

namespace {

// Whether one cubic map takes nearly all of the link's keypoints to their matches. So it is for a
// plane, and for a camera that only turned, through any lens.
bool isSmooth(const Scene& scene, const Link& link) {
  constexpr int kTerms = 10;
  constexpr double kTolerance = 3;
  const Capture& capture = *scene.capture;
  const int count = std::min(countOf(link.matches), 100);
  if (count < 3 * kTerms) return false;
  const Camera& camera = scene.cameraOf(link.first);
  std::vector<cv::Vec<double, kTerms>> terms(count);
  std::vector<cv::Matx12d> targets(count);
  for (int i = 0; i < count; ++i) {
    const cv::Vec2i& match = link.matches[link.matches.size() * i / count];
    const double x = capture.pixels[match[0]].x / longerSideOf(camera) - 0.5;
    const double y = capture.pixels[match[0]].y / longerSideOf(camera) - 0.5;
    terms[i] = {1, x, y, x * x, x * y, y * y, x * x * x, x * x * y, x * y * y, y * y * y};
    targets[i] = cv::Matx12d(capture.pixels[match[1]].x, capture.pixels[match[1]].y) *
                 (1 / pixelOf(scene.cameraOf(link.second)));
  }
  std::vector<double> misses(count);
  for (int round = 0; round < 3; ++round) {
    const double most = std::max(3 * medianOf(misses), kTolerance);
    cv::Matx<double, kTerms, kTerms> normal = cv::Matx<double, kTerms, kTerms>::eye() * 1e-12;
    cv::Matx<double, kTerms, 2> products;
    for (int i = 0; i < count; ++i) {
      if (misses[i] > most) continue;
      normal += terms[i] * terms[i].t();
      products += terms[i] * targets[i];
    }
    const cv::Matx<double, kTerms, 2> map = normal.solve(products, cv::DECOMP_CHOLESKY);
    for (int i = 0; i < count; ++i) misses[i] = cv::norm(terms[i].t() * map - targets[i]);
  }
  const auto hits =
      std::count_if(misses.begin(), misses.end(), [](double miss) { return miss < kTolerance; });
  return 5 * hits > 4 * count;
}

// For each group, whether most of its links show no depth.
std::vector<char> suspectsOf(const Scene& scene) {
  constexpr double kLeastFlatShare = 0.6;
  constexpr int kMostTested = 40;
  const Capture& capture = *scene.capture;
  std::map<int, std::vector<const Link*>> linksOf;
  for (const Link& link : capture.links) {
    if (scene.areTogether(link)) linksOf[scene.groupOf[link.first]].push_back(&link);
  }
  std::vector<char> isSuspect(capture.images.size());
  for (const auto& [group, links] : linksOf) {
    const int count = std::min(countOf(links), kMostTested);
    int flat = 0;
    for (int i = 0; i < count; ++i) {
      const Link& link = *links[links.size() * i / count];
      flat += !link.isEpipolar() || isSmooth(scene, link) ? 1 : 0;
    }
    isSuspect[group] = flat > kLeastFlatShare * count ? 1 : 0;
  }
  return isSuspect;
}

// Moves all cameras to one centre, and adjusts the rest. Returns each group's cost.
std::vector<double> turnAboutOneCentre(Scene& scene) {
  for (Pose& pose : scene.poses) pose.centre = {};
  scene.undistort();
  for (int track = 0; track < scene.tracks.count(); ++track) {
    const Vector ray = scene.rayOf(*scene.tracks.begin(track));
    scene.points[track] = std::isnan(ray.x) ? cv::Vec3d() : cv::Vec3d(ray.x, ray.y, ray.z);
  }
  for (const double lossScale : {30, 1})
    adjust(scene, {lossScale, 30, 1e-3, BundleOptions::HoldPosition});
  return costsBy(scene, scene.groupOf, scene.poses.size());
}

std::vector<double> costsThroughFisheyes(Scene scene) {
  for (int i = 0; i < countOf(scene.cameras); ++i) {
    Camera& camera = scene.cameras[i];
    if (scene.hasFreeFocalLength(i))
      camera = Camera::ideal(CameraModel::OpenCvFisheye, camera.size, focalLengthOf(camera));
  }
  return turnAboutOneCentre(scene);
}

// Each image has a focal length of its own.
std::vector<double> costsWhileZooming(Scene scene) {
  const Capture& whole = *scene.capture;
  Capture capture{whole.images,
                  whole.cameraOf,
                  {},
                  whole.cameras,
                  whole.firstKeypoints,
                  whole.pixels,
                  whole.imageOf,
                  {},
                  {}};
  for (int& camera : capture.cameraOf) {
    if (!scene.hasFreeFocalLength(camera)) continue;
    capture.cameras.push_back(whole.cameras[camera]);
    scene.cameras.push_back(scene.cameras[camera]);
    scene.heldCameras.push_back(scene.heldCameras[camera]);
    camera = countOf(capture.cameras) - 1;
  }
  scene.capture = &capture;
  return turnAboutOneCentre(scene);
}

}  // namespace

void dropPanoramas(Scene& scene) {
  // Points of free depth fit the noise better, which accounts for a factor of up to 2.
  constexpr double kMostCostRatio = 2.5;
  const Capture& capture = *scene.capture;
  const std::vector<char> suspects = suspectsOf(scene);
  if (std::count(suspects.begin(), suspects.end(), 1) == 0) return;
  const auto isSuspect = [&](int image) {
    return scene.isPlaced(image) && suspects[scene.groupOf[image]] != 0;
  };

  Scene turned = scene;
  turned.keepObservations(
      [&](int i) { return isSuspect(capture.imageOf[scene.tracks.keypoints[i]]); });
  const std::vector<double> withDepth = costsBy(turned, scene.groupOf, capture.images.size());
  bool hasFreeCamera = false;
  for (int camera = 0; camera < countOf(turned.cameras); ++camera) {
    // A long enough lens that turns sees what a short one does that slides along a wall.
    if (capture.cameras[camera].hasKnownFocalLength)
      turned.heldCameras[camera] |= BundleOptions::HoldFocalLength;
    hasFreeCamera = hasFreeCamera || turned.hasFreeFocalLength(camera);
  }
  // Returns whether a suspect is left.
  const auto dropWhere = [&](const std::vector<double>& without) {
    bool isAnyLeft = false;
    for (int image = 0; image < capture.imageCount(); ++image) {
      if (!isSuspect(image)) continue;
      if (without[scene.groupOf[image]] <= kMostCostRatio * withDepth[scene.groupOf[image]])
        scene.leaveOut(image, Reason::NoParallax);
      else
        isAnyLeft = true;
    }
    return isAnyLeft;
  };
  if (!dropWhere(turnAboutOneCentre(turned)) || !hasFreeCamera) return;
  if (dropWhere(costsThroughFisheyes(turned))) dropWhere(costsWhileZooming(turned));
}

void dropImagesWithoutParallax(Scene& scene, const Tracks& tracks) {
  const double largestCosine = std::cos(kLeastAngle * kDegree);
  std::vector<int> all(scene.poses.size());
  std::vector<int> parallel(all.size());
  for (int track = 0; track < tracks.count(); ++track) {
    const Vector first = scene.rayOf(*tracks.begin(track));
    const bool isParallel = std::all_of(tracks.begin(track), tracks.end(track), [&](int keypoint) {
      return dot(first, scene.rayOf(keypoint)) > largestCosine;
    });
    std::for_each(tracks.begin(track), tracks.end(track), [&](int keypoint) {
      ++all[scene.capture->imageOf[keypoint]];
      parallel[scene.capture->imageOf[keypoint]] += isParallel ? 1 : 0;
    });
  }
  for (int image = 0; image < countOf(all); ++image) {
    if (scene.isPlaced(image) && all[image] >= kLeastSupport && parallel[image] > 0.95 * all[image])
      scene.leaveOut(image, Reason::NoParallax);
  }
}

}  // namespace annex::sfm
