// Measures how sharp each frame of a video is, and how far the view has moved since the one before.
#pragma once

#include <opencv2/core.hpp>

namespace annex::collection {

// The part of the work that needs only one frame, and so can run on any thread.
struct FrameSketch {
  FrameSketch() = default;
  explicit FrameSketch(const cv::Mat& frame);

  std::vector<cv::Mat> spectra;  // of the tiles of a reduced copy; empty where a tile is blank
  double sharpness = 0;
};

class MotionMeter {
 public:
  // In longer sides of the frame. It is 0 for the first frame.
  double advanceTo(const FrameSketch& frame);

 private:
  std::vector<cv::Mat> last_;
  std::vector<cv::Point2d> velocities_;
};

}  // namespace annex::collection
