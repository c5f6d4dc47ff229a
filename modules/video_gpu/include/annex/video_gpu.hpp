/// @file
/// Points through video: a drop-in for cv::calcOpticalFlowPyrLK, and a tracker.
#pragma once

#include <memory>
#include <vector>

#include <opencv2/video/tracking.hpp>

#include <annex/features2d_gpu.hpp>

namespace annex {

/// With the arguments, flags and results of OpenCV's. An image has 8 bits and 1, 3 or 4 channels,
/// or is a pyramid from cv::buildOpticalFlowPyramid(). Any array may be a GpuMat; if the outputs
/// are, it only enqueues work.
///
/// | Limit | |
/// | --- | --- |
/// | Image | 65,535 px a side and 2^28 px in all |
/// | Window | 3 to 1,024 px a side |
ANNEX_API void calcOpticalFlowPyrLK(
    cv::InputArray prevImg, cv::InputArray nextImg, cv::InputArray prevPts,
    cv::InputOutputArray nextPts, cv::OutputArray status, cv::OutputArray err,
    cv::Size winSize = {21, 21}, int maxLevel = 3,
    cv::TermCriteria criteria = {cv::TermCriteria::COUNT + cv::TermCriteria::EPS, 30, 0.01},
    int flags = 0, double minEigThreshold = 1e-4, Stream& stream = Stream::Null());

/// The settings of PointTracker. The middle four are those of goodFeaturesToTrack() and
/// calcOpticalFlowPyrLK().
struct TrackerOptions {
  int maxPoints = 1000;  ///< up to a million
  double qualityLevel = 0.01;
  double minDistance = 10;
  cv::Size winSize{21, 21};
  int maxLevel = 3;
  double maxBackwardError =
      1;  ///< how far from its start a point may end when it is tracked back, in pixels
};

struct TrackedPoint {
  cv::Point2f point;
  cv::Point2f previous;  ///< in the frame before; the same as `point` if it is new
  int id = 0;            ///< counts the tracks as they start
  int age = 0;           ///< the frames that it has been followed through; 0 if it is new
};

/// Follows corners through the frames of a video. It drops a point that leaves the frame or does
/// not track back to where it was, and starts new ones where there are none. An object is for one
/// thread at a time.
class ANNEX_API PointTracker {
 public:
  /// Throws if a setting is out of range.
  explicit PointTracker(const TrackerOptions& options = {});
  PointTracker(PointTracker&& other) noexcept;
  PointTracker& operator=(PointTracker&& other) noexcept;
  ~PointTracker();

  /// Enqueues the work on the next frame, which is grey, BGR or BGRA with 8 bits. All frames must
  /// have one size, and go to one device.
  void track(cv::InputArray frame, Stream& stream = Stream::Null());

  /// maxPoints x 6, CV_32F. A row has the bytes of a TrackedPoint, and the oldest come first. Each
  /// frame has a new array.
  const GpuMat& points() const;
  /// 1 x 2, CV_32S: the rows in use, and the tracks that have been started.
  const GpuMat& count() const;
  /// Waits for the rows in use.
  std::vector<TrackedPoint> download(Stream& stream = Stream::Null()) const;

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace annex
