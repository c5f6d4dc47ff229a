/// @file
/// Cameras, and COLMAP's files. As in COLMAP, the centre of the first pixel is at (0.5, 0.5).
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <annex/camera_model.hpp>
#include <annex/core.hpp>

namespace annex {

namespace detail {
class Connection;
}

/// A lens and a sensor, which any number of images may share.
struct ANNEX_API Camera {
  CameraModel model = CameraModel::SimplePinhole;
  cv::Size size;
  std::vector<double> parameters;    ///< in the order that CameraModel gives
  bool hasKnownFocalLength = false;  ///< false if it is a guess

  /// With a central principal point and no distortion.
  static Camera ideal(CameraModel model, cv::Size size, double focalLength);
  /// From COLMAP's name, such as `SIMPLE_RADIAL`, in any letter case.
  static CameraModel modelNamed(const std::string& name);
  static std::string nameOf(CameraModel model);

  /// Whether the model is one of ours, and has the right number of parameters. A file may hold
  /// others.
  bool isValid() const;
  /// The functions below throw unless isValid().
  cv::Matx33d matrix() const;
  /// The pixel at which a point in the camera's frame is seen.
  cv::Point2d project(const cv::Point3d& point) const;
  /// Moves pixels to where a camera with the same matrix and no distortion would see them.
  void undistort(std::vector<cv::Point2f>& pixels) const;
};

/// What verification found for two images. A matrix that was not found is 0.
struct PairGeometry {
  /// COLMAP's numbers.
  enum class Kind : int {
    Failed = 0,
    Degenerate = 1,
    Calibrated = 2,
    Uncalibrated = 3,
    Planar = 4,
    Panoramic = 5,
    PlanarOrPanoramic = 6,
    Watermark = 7,
    Multiple = 8,
  };

  Kind kind = Kind::Failed;
  cv::Matx33d fundamental;  ///< x2^T F x1 = 0
  cv::Matx33d essential;
  cv::Matx33d homography;
};

/// Reads a database of COLMAP 3.8 or later, and never changes it. An object is for one thread at a
/// time. Errors name the file.
class ANNEX_API ColmapDatabase {
 public:
  struct Image {
    int id = 0;
    std::string name;
    int cameraId = 0;
    /// Latitude and longitude in degrees, and altitude in metres.
    std::optional<cv::Vec3d> gps;
  };

  struct Pair {
    cv::Vec2i ids;  ///< the lower first
    int inliers = 0;
    PairGeometry geometry;
  };

  /// Throws if anything else in this process has the file open, since two copies of SQLite in one
  /// process break each other's locks.
  explicit ColmapDatabase(const std::string& path);
  virtual ~ColmapDatabase();

  /// By their ids.
  std::map<int, Camera> cameras() const;
  /// In the order of their ids.
  std::vector<Image> images() const;
  /// CV_32F, with x and y and then up to four values of shape. Empty if the image has none.
  cv::Mat keypoints(int imageId) const;
  /// CV_8U, a row per keypoint.
  cv::Mat descriptors(int imageId) const;

  /// All that verification has tried, in the order of their ids.
  std::vector<Pair> pairs() const;
  /// From the image with the lower id to the other.
  PairGeometry geometry(const cv::Vec2i& ids) const;
  /// Indices of keypoints, in the order of `ids`: before verification, and after it.
  std::vector<cv::Vec2i> matches(const cv::Vec2i& ids) const;
  std::vector<cv::Vec2i> inliers(const cv::Vec2i& ids) const;

 protected:
  explicit ColmapDatabase(std::unique_ptr<detail::Connection> connection);

  std::unique_ptr<detail::Connection> connection_;
};

/// A reconstruction, as COLMAP's files hold it.
struct ANNEX_API ColmapModel {
  enum class Format { Binary, Text };

  struct Image {
    int id = 0;
    std::string name;
    int cameraId = 0;
    cv::Vec6d pose;  ///< OpenCV's `rvec` and `tvec`, from the world to the camera
    std::vector<cv::Point2d> keypoints;
  };

  struct Point {
    int64_t id = 0;
    cv::Vec3d position;
    cv::Vec3b colour;              ///< red, green and blue
    double error = -1;             ///< the mean over its track, in pixels; -1 if unknown
    std::vector<cv::Vec2i> track;  ///< an image's id, and an index into its keypoints
  };

  std::map<int, Camera> cameras;  ///< by their ids
  std::vector<Image> images;
  std::vector<Point> points;
  /// Whether the files that were read tie images together in rigs, which write() does not keep.
  bool hadRigs = false;

  /// Of the model in `folder`; Binary if it has both. Throws if it has none.
  static Format formatOf(const std::string& folder);
  /// Each file may have up to 16 GiB. Rigs are not read, so each image has a pose of its own.
  static ColmapModel read(const std::string& folder);
  /// Makes the folder if need be, and replaces any model in it. An interrupted call leaves no model
  /// that looks whole.
  void write(const std::string& folder, Format format = Format::Binary) const;
  /// Throws if an id is repeated, or refers to nothing.
  void check() const;
};

}  // namespace annex
