// Under the right focal lengths a link's F is an essential matrix. So each camera takes the value,
// from a grid, under which its links come nearest to that. Adjustment does the rest.
#include <annex/detail/essential_misfit.hpp>

#include "stages.hpp"

namespace annex::sfm {
namespace {

struct Evidence {
  int other;  // camera
  double weight;
  detail::EssentialMisfit misfit;
};

// The focal lengths are in longer sides.
class FocalSearch {
 public:
  explicit FocalSearch(const Scene& scene)
      : isUnclear(scene.cameras.size(), 1), evidence_(scene.cameras.size()) {
    constexpr size_t kMostPerCamera = 3000;
    const Capture& capture = *scene.capture;
    for (const Camera& camera : scene.cameras)
      values.push_back(focalLengthOf(camera) / longerSideOf(camera));
    for (int step = 0; step < kSteps; ++step) grid_.push_back(0.18 * std::pow(1.03, step));
    for (const Link& link : capture.links) {
      const PairGeometry& geometry = link.geometry;
      if (!link.isEpipolar() || !(cv::norm(geometry.fundamental) > 0)) continue;
      const int a = capture.cameraOf[link.first];
      const int b = capture.cameraOf[link.second];
      const double weight = std::min(countOf(link.matches), 200) / 200.0;
      if (evidence_[a].size() < kMostPerCamera)
        evidence_[a].push_back(
            {b, weight, {geometry.fundamental, scene.cameras[a].size, scene.cameras[b].size}});
      if (a != b && evidence_[b].size() < kMostPerCamera)
        evidence_[b].push_back(
            {a, weight, {geometry.fundamental.t(), scene.cameras[b].size, scene.cameras[a].size}});
    }
  }

  // Gives all these cameras the one value that suits them best, unless a third more or less would
  // do about as well. That is so on a straight drive or a turntable, whose links fit any focal
  // length.
  void move(const std::vector<int>& cameras) {
    constexpr int kThird = 10;  // steps
    constexpr double kLeastContrast = 0.04;
    std::vector<char> moves(values.size());
    for (const int camera : cameras) moves[camera] = 1;
    std::vector<double> losses(kSteps);
    double weight = 0;
    for (const int camera : cameras) {
      for (const Evidence& link : evidence_[camera]) {
        weight += link.weight;
        for (int step = 0; step < kSteps; ++step) {
          const double squared = link.misfit.squaredAt(
              grid_[step], moves[link.other] != 0 ? grid_[step] : values[link.other]);
          losses[step] += link.weight * (squared < 1 ? squared / (squared + kScale) : 1);
        }
      }
    }
    const auto best = std::min_element(losses.begin() + kThird, losses.end() - kThird);
    if (!(std::min(best[-kThird], best[kThird]) - *best > kLeastContrast * weight)) return;
    for (const int camera : cameras) {
      values[camera] = grid_[best - losses.begin()];
      isUnclear[camera] = *best > weight / 2 ? 1 : 0;
    }
  }

  std::vector<double> values;
  std::vector<char> isUnclear;  // whether most of a camera's links are left unexplained

 private:
  static constexpr int kSteps = 150;
  static constexpr double kScale = 0.03 * 0.03;

  std::vector<std::vector<Evidence>> evidence_;
  std::vector<double> grid_;
};

// Through a fisheye no F is right. So for a camera of many images, this counts the matches that are
// explained under a few fisheyes, and under the camera as it is.
void tryFisheye(Scene& scene, int index) {
  constexpr size_t kLinks = 12;
  constexpr double kLeastGain = 1.15;
  const Capture& capture = *scene.capture;
  // The strongest links hardly move, and fit any lens.
  std::vector<int> own;
  for (int i = 0; i < countOf(capture.links); ++i) {
    const Link& link = capture.links[i];
    if (capture.cameraOf[link.first] == index && capture.cameraOf[link.second] == index &&
        link.matches.size() >= 60)
      own.push_back(i);
  }
  if (own.size() < kLinks) return;
  Capture sample{{}, {}, {}, {}, {0}, {}, {}, {}, {}};
  std::vector<Camera> lenses{scene.cameras[index]};
  for (int step = 0; step < 8; ++step)
    lenses.push_back(Camera::ideal(CameraModel::OpenCvFisheye, lenses[0].size,
                                   0.28 * std::pow(1.15, step) * longerSideOf(lenses[0])));
  const bool isFisheye = lenses[0].model == CameraModel::OpenCvFisheye;
  for (int step = 0; step < 4 && !isFisheye; ++step)
    lenses.push_back(Camera::ideal(CameraModel::SimplePinhole, lenses[0].size,
                                   0.4 * std::pow(1.35, step) * longerSideOf(lenses[0])));
  // Each lens gets copies of the links' matches, so that one batch tries them all.
  sample.cameras = lenses;
  for (int lens = 0; lens < countOf(lenses); ++lens) {
    for (size_t k = 0; k < kLinks; ++k) {
      const std::vector<cv::Vec2i>& matches =
          capture.links[own[(2 * k + 1) * own.size() / (2 * kLinks)]].matches;
      const int count = std::min(countOf(matches), 200);
      Link& link =
          sample.links.emplace_back(Link{sample.imageCount(), sample.imageCount() + 1, {}, {}});
      for (int i = 0; i < count; ++i)
        link.matches.emplace_back(countOf(sample.pixels) + i, countOf(sample.pixels) + count + i);
      for (const int side : {0, 1}) {
        for (int i = 0; i < count; ++i)
          sample.pixels.push_back(capture.pixels[matches[matches.size() * i / count][side]]);
        sample.images.emplace_back();
        sample.cameraOf.push_back(lens);
        sample.firstKeypoints.push_back(countOf(sample.pixels));
      }
    }
  }
  Scene trial(sample, *scene.stream);
  trial.undistort();
  const std::vector<RelativePose> poses = findRelativePoses(trial, 1);
  std::vector<double> inliers(lenses.size());
  for (size_t i = 0; i < poses.size(); ++i)
    inliers[i / kLinks] +=
        poses[i].inliers /
        (lenses[i / kLinks].model == CameraModel::OpenCvFisheye ? kLeastGain : 1);
  const Camera& best = lenses[std::max_element(inliers.begin(), inliers.end()) - inliers.begin()];
  if (best.model == CameraModel::OpenCvFisheye) scene.cameras[index] = best;
}

}  // namespace

void calibrate(Scene& scene) {
  constexpr int kRounds = 3;
  std::vector<int> unknown;
  for (int camera = 0; camera < countOf(scene.cameras); ++camera) {
    if (!scene.cameras[camera].hasKnownFocalLength) unknown.push_back(camera);
  }
  if (unknown.empty()) return;
  FocalSearch search(scene);
  search.move(unknown);
  for (int round = 0; round < kRounds && unknown.size() > 1; ++round) {
    for (const int camera : unknown) search.move({camera});
  }
  for (const int index : unknown) {
    Camera& camera = scene.cameras[index];
    std::fill_n(camera.parameters.begin(), detail::focalLengthsOf(camera.model),
                search.values[index] * longerSideOf(camera));
    if (camera.model == CameraModel::OpenCvFisheye ||
        (camera.model == CameraModel::SimpleRadial && search.isUnclear[index] != 0))
      tryFisheye(scene, index);
  }
}

}  // namespace annex::sfm
