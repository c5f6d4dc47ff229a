// What the drop-ins share: OpenCV's layouts of points, and a batch of one pair.
#pragma once

#include <annex/geometry_gpu.hpp>

#include "job.hpp"

namespace annex::geometry {

// Two columns of CV_64FC2 with equally many rows.
struct PointLists {
  // Takes Nx2, 2xN, or vectors of 2-D points, of any depth; also homogeneous points with a third
  // value. `name` opens error messages.
  PointLists(cv::InputArray points1, cv::InputArray points2, const char* name, Stream& stream);

  int count() const { return first.rows; }
  // Whether, in each image, the points are finite, distinct and not all on one line.
  bool areInGeneralPosition() const;
  // Undistorts each list, and maps it to a camera with the mean focal length and its centre at 0.
  // Returns that camera.
  cv::Matx33d undistort(cv::InputArray camera1, cv::InputArray distortion1, cv::InputArray camera2,
                        cv::InputArray distortion2, Stream& stream);

  const char* owner;
  cv::Mat first;
  cv::Mat second;
};

// OpenCV's coefficients as doubles; empty if there are none.
cv::Mat distortionOf(cv::InputArray coefficients, const char* owner, Stream& stream);
// Where the same camera without its distortion would see the pixels.
cv::Mat undistorted(const cv::Mat& pixels, const cv::Matx33d& camera, const cv::Mat& distortion);

cv::Matx33d cameraMatrixOf(cv::InputArray matrix, const char* owner, Stream& stream);

inline cv::Matx33d cameraMatrixOf(double focal, cv::Point2d centre) {
  return {focal, 0, centre.x, 0, focal, centre.y, 0, 0, 1};
}

// Returns the 3 x 3 model, or an empty matrix, and sets `mask` to a column of 0 and 1.
cv::Mat fitOnePair(const PointLists& points, Kind kind, const Settings& settings,
                   const cv::Matx33d& camera, cv::Mat& mask, Stream& stream);

}  // namespace annex::geometry
