// A room with two boxes in it, whose faces bear pictures, and photographs of it with exact cameras.
#pragma once

#include <functional>
#include <vector>

#include <opencv2/core.hpp>

namespace annex::test {

// The principal point is central, and pixel centres are at halves.
struct RoomLens {
  cv::Size size{400, 300};
  double focalLength = 330;
  double radial = 0;       // a ray at the radius r is seen at r (1 + radial r^2)
  bool isFisheye = false;  // or, if this is set, at its angle
};

struct RoomPose {
  // With a level x axis.
  static RoomPose lookingAt(const cv::Vec3d& centre, const cv::Vec3d& target);

  cv::Matx33d rotation;  // from the world to the camera
  cv::Vec3d centre;
};

// Its walls are 4 from the origin, its floor is at z = 0, and it is 3 high. The boxes are near the
// middle.
class Room {
 public:
  // pictureOf(i) is in BGR, for each face.
  explicit Room(const std::function<cv::Mat(int)>& pictureOf);
  // With random shapes, each face in a tint of its own.
  explicit Room(uint64_t seed = 1);

  cv::Mat photograph(const RoomLens& lens, const RoomPose& pose) const;

 private:
  struct Face {
    cv::Vec3d corner;
    cv::Vec3d across;
    cv::Vec3d down;
    cv::Vec3d normal;
    std::vector<cv::Mat> levels;  // each half the size of the last
  };

  cv::Vec3f colourAlong(const cv::Vec3d& centre, const cv::Vec3d& ray, double pixel) const;

  std::vector<Face> faces_;
};

// Step by step around the boxes, and looking at them.
RoomPose aroundTheBoxes(double degrees);

}  // namespace annex::test
