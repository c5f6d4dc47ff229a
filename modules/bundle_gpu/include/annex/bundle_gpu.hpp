/// @file
/// Bundle adjustment: the cameras, poses and points that best explain a set of observations.
#pragma once

#include <vector>

#include <annex/scene.hpp>

namespace annex {

/// The settings of BundleAdjuster.
struct BundleOptions {
  enum class Loss { None, Huber, Cauchy };
  enum class Solver {
    Auto,      ///< whichever is quicker for the problem
    Cholesky,  ///< exact steps, for up to 32,768 unknowns of images and cameras
    ConjugateGradients,
  };
  /// Flags for `heldImages`.
  enum { HoldRotation = 1, HoldPosition = 2, HoldPose = 3 };
  /// Flags for `heldCameras`.
  enum { HoldFocalLength = 1, HoldPrincipalPoint = 2, HoldDistortion = 4, HoldCamera = 7 };

  Loss loss = Loss::None;
  double lossScale = 1;  ///< the error in pixels at which the loss departs from least squares
  int maxIterations = 100;
  /// It ends when a step lowers the cost by less than this share.
  double tolerance = 1e-4;
  Solver solver = Solver::Auto;

  /// Each of these three is empty, has one entry for all, or has one for each.
  std::vector<int> heldImages;
  std::vector<int> heldCameras{HoldPrincipalPoint};
  std::vector<uchar> heldPoints;  ///< not 0 for a point that is held

  /// Empty, or for each image a known position and its three standard deviations, as from GPS. An
  /// axis whose deviation is not positive and finite is free. A miss of one deviation costs as much
  /// as an error of one pixel.
  std::vector<cv::Vec6d> positionPriors;
};

struct BundleSummary {
  enum class Stop {
    Converged,
    Iterations,
    Cancelled,
    NoProgress,  ///< no step, however short, lowers the cost
  };

  /// Half the sum of the losses of the squared errors: at the start, and after each iteration.
  std::vector<double> costs;
  Stop reason = Stop::Converged;
  BundleOptions::Solver solver = BundleOptions::Solver::Auto;  ///< the one that found the last step
  /// The observations that were left out, since their point started behind the camera or in its
  /// plane.
  int ignored = 0;
};

/// Levenberg-Marquardt with the points eliminated. The same input gives the same bytes, and the
/// result is never worse than the start.
///
/// | Limit | |
/// | --- | --- |
/// | Images | 1,000,000 |
/// | Points, and observations | 2^30 each |
class ANNEX_API BundleAdjuster {
 public:
  /// Throws if a setting is out of range.
  explicit BundleAdjuster(BundleOptions options = {});

  const BundleOptions& options() const { return options_; }
  /// Reports after each iteration, with the cost as the value.
  void setProgressCallback(ProgressCallback callback) { progress_ = std::move(callback); }

  /// Improves `cameras`, `poses` and `points` in place, and blocks. Any array may be on the device.
  ///
  /// @param cameras       any number of images may share one
  /// @param imageCameras  CV_32S: the index of each image's camera. It may be empty if there is
  ///                      one camera, or one for each image
  /// @param poses         N x 6 CV_64F: OpenCV's `rvec` and `tvec`, from the world to the camera
  /// @param points        P x 3 CV_64F
  /// @param observations  M x 2 CV_32S: the index of an image, and of a point
  /// @param pixels        M x 2 CV_32F, or CV_64F on the host
  /// @param errors        M x 1 CV_32F: each observation's distance in pixels from its projection
  ///                      at the end. It is infinite for one that was ignored
  /// @param stream        the back end
  BundleSummary adjust(std::vector<Camera>& cameras, cv::InputArray imageCameras,
                       cv::OutputArray poses, cv::OutputArray points, cv::InputArray observations,
                       cv::InputArray pixels, cv::OutputArray errors = cv::noArray(),
                       Stream& stream = Stream::Null()) const;

  /// The same for a whole model, whose images and points are counted in their order and whose
  /// cameras in the order of their ids. It also sets the points' errors.
  BundleSummary adjust(ColmapModel& model, Stream& stream = Stream::Null()) const;

 private:
  BundleOptions options_;
  ProgressCallback progress_;
};

}  // namespace annex
