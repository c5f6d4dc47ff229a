// The driver. Its stages are those of Pan, Barath, Pollefeys and Schoenberger, "Global
// Structure-from-Motion Revisited" (2024), with checks of every camera at the end.
#include <chrono>
#include <utility>

#include <annex/bundle_gpu.hpp>
#include <annex/detail/error.hpp>

#include "stages.hpp"

namespace annex {
namespace sfm {
namespace {

struct Cancelled {};

class Mapping {
 public:
  Mapping(const MapperOptions& options, const ProgressCallback& progress, Reconstruction& result)
      : options_(options), progress_(progress), result_(result) {}

  void run(const std::string& database, const QuarterTurns& quarterTurns, Stream& stream) {
    const Capture capture = readCapture(database);
    Scene scene(capture, stream);
    std::vector<int> users(capture.cameras.size());
    for (const int camera : capture.cameraOf) ++users[camera];
    for (const int count : users) {
      const int usual = BundleOptions::HoldPrincipalPoint |
                        (count < kLeastImagesForLens ? BundleOptions::HoldDistortion : 0);
      scene.heldCameras.push_back(options_.holdCameras ? BundleOptions::HoldCamera : usual);
    }
    end("reading the database");
    if (!options_.holdCameras) calibrate(scene);
    end("calibration");
    // Wrong cameras bend the relative poses, and with them all else. So better ones get a new
    // start.
    for (int pass = 1; pass <= kMostPasses; ++pass) {
      const std::vector<Camera> before = scene.cameras;
      sketch(scene);
      if (options_.holdCameras) break;
      if (pass < kMostPasses && haveChanged(before, scene, kLargeChange)) continue;
      chooseLenses(scene);
      end("lenses");
      if (!haveChanged(before, scene, kLargeChange)) break;
    }
    scene.undistort();
    dropPanoramas(scene);
    complete(scene);
    requireAModel(scene);
    describe(scene, quarterTurns, result_);
    end("models");
  }

 private:
  static constexpr int kMostPasses = 4;
  static constexpr double kLargeChange = 0.08;

  // Adds the time since the last call to the stage of this name.
  void end(const std::string& name) {
    const auto now = std::chrono::steady_clock::now();
    auto stage =
        std::find_if(result_.stages.begin(), result_.stages.end(),
                     [&](const Reconstruction::Stage& other) { return other.name == name; });
    if (stage == result_.stages.end()) stage = result_.stages.insert(stage, {name, 0});
    stage->seconds += std::chrono::duration<double>(now - std::exchange(start_, now)).count();
    if (progress_ && !progress_({++steps_, 0, 0, "steps of mapping"})) throw Cancelled();
  }

  // Whether the rays of many images have moved by more than that share.
  static bool haveChanged(const std::vector<Camera>& before, const Scene& scene, double share) {
    int changed = 0;
    for (const int camera : scene.capture->cameraOf) {
      const detail::Lens<double> old = lensOf(before[camera]);
      const detail::Lens<double> now = lensOf(scene.cameras[camera]);
      const double reach = 0.4 * longerSideOf(before[camera]);
      changed += std::abs(now.rayOf({now.centre.x + reach, now.centre.y}).x /
                              old.rayOf({old.centre.x + reach, old.centre.y}).x -
                          1) > share
                     ? 1
                     : 0;
    }
    return 4 * changed > scene.capture->imageCount();
  }

  // Poses and cameras, from a selection of the tracks.
  void sketch(Scene& scene) {
    const Capture& capture = *scene.capture;
    scene.undistort();
    const std::vector<RelativePose> relative = findRelativePoses(scene, 2);
    end("relative poses");
    const std::vector<int> agreeing = findRotations(scene, relative);
    end("rotations");
    std::vector<const std::vector<cv::Vec2i>*> lists;
    lists.reserve(agreeing.size());
    for (const int link : agreeing) lists.push_back(&capture.links[link].matches);
    const Tracks all = joinMatches(capture, lists);
    const Tracks few = chooseTracks(capture, all, 96, 10);
    const Tracks more = chooseTracks(capture, all, 400, 16);
    end("tracks");
    findPositions(scene, few);
    end("positions");

    std::vector<double> sides;
    sides.reserve(scene.cameras.size());
    for (const Camera& camera : scene.cameras)
      sides.push_back(longerSideOf(camera) / pixelOf(camera));
    const double side = medianOf(sides);
    const auto fit = [&](double threshold, const Effort& effort) {
      const std::vector<Camera> before = scene.cameras;
      scene.tracks = {};
      scene.points.clear();
      addPoints(scene, more, threshold);
      adjust(scene, effort);
      scene.undistort();
      return !haveChanged(before, scene, kLargeChange / 3);
    };
    fit(0.03 * side, {0.004 * side, 25, 1e-3});
    // A focal length that the images hardly fix moves slowly, and is given the time.
    for (int round = 0; round < 5; ++round) {
      if (fit(std::max(0.01 * side, 2 * kMostError), {1, 25, round == 0 ? 3e-4 : 5e-5})) break;
    }
    dropImagesWithoutParallax(scene, more);
    end("adjustment");
  }

  // All points, and the images that the global steps got wrong.
  void complete(Scene& scene) {
    constexpr int kMostRounds = 20;
    std::vector<char> wasPlaced(scene.poses.size());
    bool needsPoints = true;
    for (int round = 1; round <= kMostRounds; ++round) {
      if (needsPoints) {
        triangulateAgain(scene);
        end("triangulation");
        adjust(scene, {1, 10, 1e-3});
        dropOutliers(scene, kMostError);
        scene.undistort();
        end("adjustment");
      }
      const Change change = checkImages(scene);
      if (change != Change::None) dropOutliers(scene, kMostError);
      needsPoints =
          (round < kMostRounds && placeMoreImages(scene, wasPlaced)) || change == Change::Split;
      if (needsPoints) scene.undistort();
      end("checks");
      if (!needsPoints && change == Change::None) break;
    }
    // Errors of five times the median are no longer noise.
    std::vector<double> errors;
    for (size_t i = 0; i < scene.errors.size(); i += 7)
      errors.push_back(scene.errors[i] /
                       pixelOf(scene.cameraOf(scene.capture->imageOf[scene.tracks.keypoints[i]])));
    const double threshold = std::clamp(5 * medianOf(errors), kMostError / 2, kMostError);
    adjustByLongTracks(scene, {1, 50, 1e-4});
    dropOutliers(scene, threshold);
    end("adjustment");
  }

  const MapperOptions& options_;
  const ProgressCallback& progress_;
  Reconstruction& result_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  int steps_ = 0;
};

}  // namespace

Reconstruction map(const std::string& database, const MapperOptions& options,
                   const QuarterTurns& quarterTurns, const ProgressCallback& progress,
                   Stream& stream) {
  Reconstruction result;
  try {
    Mapping(options, progress, result).run(database, quarterTurns, stream);
  } catch (const Cancelled&) {
    result.models.clear();
  }
  return result;
}

}  // namespace sfm

Reconstruction Mapper::run(const std::string& database, const ProgressCallback& progress,
                           Stream& stream) const {
  return sfm::map(
      database, options_, [](const std::string& /*name*/) { return 0; }, progress, stream);
}

}  // namespace annex
