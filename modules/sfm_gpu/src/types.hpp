// The data that the mapper's stages exchange.
//
// Images, cameras and keypoints are numbered from 0, and keypoints across all images. A link is a
// verified pair of images. A group is a set of images whose poses share a frame; all groups are
// solved together, and each ends as a model. Thresholds are in working pixels: those of the image
// reduced to kWorkingSide.
#pragma once

#include <annex/bundle_gpu.hpp>
#include <annex/detail/lens.hpp>
#include <annex/detail/math/rotation.hpp>
#include <annex/detail/parallel_for.hpp>
#include <annex/sfm_gpu.hpp>

namespace annex::sfm {

using Vector = detail::Vec3<double>;
using Matrix = detail::Mat3<double>;
using Turn = detail::Quaternion<double>;
using detail::parallelFor;

constexpr double kDegree = CV_PI / 180;
constexpr double kWorkingSide = 1600;
constexpr double kMostError = 4;     // of an observation
constexpr double kLeastAngle = 1.5;  // degrees between a point's rays
// A camera of fewer images starts without distortion, and gets at most the terms of its own model.
constexpr int kLeastImagesForLens = 5;
constexpr int kLeastSupport = 15;  // matches of a link, or points of an image

inline double longerSideOf(const Camera& camera) {
  return std::max(camera.size.width, camera.size.height);
}
// The length of a working pixel.
inline double pixelOf(const Camera& camera) {
  return std::max(1.0, longerSideOf(camera) / kWorkingSide);
}
inline double focalLengthOf(const Camera& camera) { return camera.parameters[0]; }
inline detail::Lens<double> lensOf(const Camera& camera) {
  return detail::Lens<double>::of(camera.model, camera.parameters.data());
}

inline Vector vectorOf(const cv::Vec3d& point) { return {point[0], point[1], point[2]}; }
inline double lengthOf(const Vector& v) { return std::sqrt(dot(v, v)); }
inline double angleOf(const Turn& turn) { return 2 * std::asin(std::min(lengthOf(turn.v), 1.0)); }

template <typename T>
int countOf(const std::vector<T>& list) {
  return static_cast<int>(list.size());
}

template <typename T>
T medianOf(std::vector<T> values) {
  if (values.empty()) return {};
  std::nth_element(values.begin(), values.begin() + values.size() / 2, values.end());
  return values[values.size() / 2];
}

// From a photograph's name to how often its stored pixels must be turned clockwise to stand
// upright.
using QuarterTurns = std::function<int(const std::string&)>;

struct Link {
  int otherThan(int image) const { return first + second - image; }
  // Whether an essential or a fundamental matrix explains the matches, and not a homography.
  bool isEpipolar() const {
    return geometry.kind == PairGeometry::Kind::Calibrated ||
           geometry.kind == PairGeometry::Kind::Uncalibrated;
  }

  int first;  // the lower
  int second;
  PairGeometry geometry;
  std::vector<cv::Vec2i> matches;
};

// The database's content.
struct Capture {
  int imageCount() const { return countOf(images); }

  std::vector<ColmapDatabase::Image> images;
  std::vector<int> cameraOf;
  std::vector<int> cameraIds;
  std::vector<Camera> cameras;
  std::vector<int> firstKeypoints;  // of each image, and then their number
  std::vector<cv::Point2f> pixels;
  std::vector<int> imageOf;
  std::vector<Link> links;                // the one with most matches first
  std::vector<std::vector<int>> linksOf;  // each image, in the same order
};

struct Pose {
  static Pose of(const cv::Vec6d& row) {
    const Matrix rotation = Turn::ofVector({row[0], row[1], row[2]}).matrix();
    return {rotation, rotation.transposed() * Vector{-row[3], -row[4], -row[5]}};
  }
  // OpenCV's rvec and tvec.
  cv::Vec6d row() const {
    const Vector turn = Turn::ofMatrix(rotation).vector();
    const Vector shift = rotation * centre * -1.0;
    return {turn.x, turn.y, turn.z, shift.x, shift.y, shift.z};
  }

  Matrix rotation = Matrix::identity();  // from the world to the camera
  Vector centre{};
};

// Lists of keypoints that show one point each. No image is twice in a list, and each list rises.
struct Tracks {
  int count() const { return countOf(starts) - 1; }
  int lengthOf(int track) const { return starts[track + 1] - starts[track]; }
  const int* begin(int track) const { return keypoints.data() + starts[track]; }
  const int* end(int track) const { return keypoints.data() + starts[track + 1]; }
  // Makes a track of the keypoints that were added since the last one, unless they are fewer than
  // two.
  bool close() {
    const bool isTrack = countOf(keypoints) - starts.back() >= 2;
    if (isTrack) starts.push_back(countOf(keypoints));
    keypoints.resize(starts.back());
    return isTrack;
  }

  std::vector<int> starts{0};
  std::vector<int> keypoints;
};

// Why an image is in no group.
enum class Reason { NoMatches, NoRelativePose, NoParallax, FewPoints, Disagrees, NoThirdView };

// The state of the reconstruction.
struct Scene {
  explicit Scene(const Capture& input, Stream& queue)
      : capture(&input),
        stream(&queue),
        cameras(input.cameras),
        poses(input.images.size()),
        groupOf(input.images.size(), -1),
        reasons(input.images.size(), Reason::NoMatches) {}

  const Camera& cameraOf(int image) const { return cameras[capture->cameraOf[image]]; }
  bool isPlaced(int image) const { return groupOf[image] >= 0; }
  bool areTogether(const Link& link) const {
    return isPlaced(link.first) && groupOf[link.first] == groupOf[link.second];
  }
  // Whether the camera's focal length is a guess that the mapper may change.
  bool hasFreeFocalLength(int camera) const {
    return !capture->cameras[camera].hasKnownFocalLength &&
           heldCameras[camera] != BundleOptions::HoldCamera;
  }
  void leaveOut(int image, Reason reason) {
    groupOf[image] = -1;
    reasons[image] = reason;
  }

  // Sets `idealPixels`. Call it whenever the cameras have changed.
  void undistort();
  // In working pixels.
  double idealFocalLength(int image) const {
    return focalLengthOf(cameraOf(image)) / pixelOf(cameraOf(image));
  }
  // In the world's frame, and of length 1.
  Vector rayOf(int keypoint) const {
    const int image = capture->imageOf[keypoint];
    return poses[image].rotation.transposed() *
           unit(Vector{idealPixels[keypoint].x, idealPixels[keypoint].y, idealFocalLength(image)});
  }
  // A row for each image, with the matrix that goes with `idealPixels`.
  cv::Mat idealCameras() const;
  // A row for each image, which is NaN if it is not placed.
  std::vector<cv::Vec6d> poseRows() const;
  // For each keypoint its point, or -1.
  std::vector<int> pointsOfKeypoints() const;

  // Keeps the observations for which isKept(index into tracks.keypoints) holds.
  template <typename IsKept>
  void keepObservations(IsKept isKept) {
    Tracks kept;
    kept.keypoints.reserve(tracks.keypoints.size());
    size_t next = 0;
    for (int track = 0; track < tracks.count(); ++track) {
      const size_t first = next;
      for (int i = tracks.starts[track]; i < tracks.starts[track + 1]; ++i) {
        if (!isKept(i)) continue;
        kept.keypoints.push_back(tracks.keypoints[i]);
        errors[next++] = errors[i];
      }
      if (kept.close()) points[kept.count() - 1] = points[track];
      next = std::max(first, kept.keypoints.size());
    }
    tracks = std::move(kept);
    points.resize(tracks.count());
    errors.resize(next);
  }

  const Capture* capture;
  Stream* stream;
  std::vector<Camera> cameras;
  std::vector<int> heldCameras;  // BundleOptions' flags
  // Each keypoint in working pixels from the principal point, without distortion; NaN if it has no
  // ray.
  std::vector<cv::Point2f> idealPixels;
  std::vector<Pose> poses;
  std::vector<int> groupOf;  // -1 if it is not placed
  std::vector<Reason> reasons;
  Tracks tracks;
  std::vector<cv::Vec3d> points;
  std::vector<float>
      errors;  // of each observation after the last adjustment, in the image's own pixels
};

}  // namespace annex::sfm
