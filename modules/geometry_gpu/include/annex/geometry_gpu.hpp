/// @file
/// Two-view geometry, camera poses and triangulation: drop-in replacements for OpenCV's functions,
/// and the same estimators for thousands of images at once.
///
/// The drop-ins have OpenCV's arguments, defaults and results. `cv::RANSAC` and every `cv::USAC_*`
/// flag mean this module's estimator; any other method is passed on to OpenCV, on the host. Without
/// a model, which includes having too few points, they return an empty matrix and a mask of zeros.
/// Points may be GpuMats. The calls block.
#pragma once

#include <cstdint>
#include <vector>

#include <opencv2/calib3d.hpp>

#include <annex/core.hpp>

namespace annex {

/// @name Drop-ins
/// @{

/// An inlier is within the threshold of its partner once it is mapped into the second image.
ANNEX_API cv::Mat findHomography(cv::InputArray srcPoints, cv::InputArray dstPoints, int method = 0,
                                 double ransacReprojThreshold = 3,
                                 cv::OutputArray mask = cv::noArray(), int maxIters = 2000,
                                 double confidence = 0.995, Stream& stream = Stream::Null());
ANNEX_API cv::Mat findHomography(cv::InputArray srcPoints, cv::InputArray dstPoints,
                                 cv::OutputArray mask, int method = 0,
                                 double ransacReprojThreshold = 3, Stream& stream = Stream::Null());
/// Of `params`, here and below, the threshold, the confidence, the iterations, the seed and
/// `cv::SAMPLING_PROSAC` are used.
ANNEX_API cv::Mat findHomography(cv::InputArray srcPoints, cv::InputArray dstPoints,
                                 cv::OutputArray mask, const cv::UsacParams& params,
                                 Stream& stream = Stream::Null());

/// With `cv::FM_RANSAC` an inlier is within the threshold of its epipolar line in both images. With
/// the USAC flags the threshold is on Sampson's distance.
ANNEX_API cv::Mat findFundamentalMat(cv::InputArray points1, cv::InputArray points2, int method,
                                     double ransacReprojThreshold, double confidence, int maxIters,
                                     cv::OutputArray mask = cv::noArray(),
                                     Stream& stream = Stream::Null());
ANNEX_API cv::Mat findFundamentalMat(cv::InputArray points1, cv::InputArray points2,
                                     int method = cv::FM_RANSAC, double ransacReprojThreshold = 3,
                                     double confidence = 0.99, cv::OutputArray mask = cv::noArray(),
                                     Stream& stream = Stream::Null());
ANNEX_API cv::Mat findFundamentalMat(cv::InputArray points1, cv::InputArray points2,
                                     cv::OutputArray mask, int method = cv::FM_RANSAC,
                                     double ransacReprojThreshold = 3, double confidence = 0.99,
                                     Stream& stream = Stream::Null());
ANNEX_API cv::Mat findFundamentalMat(cv::InputArray points1, cv::InputArray points2,
                                     cv::OutputArray mask, const cv::UsacParams& params,
                                     Stream& stream = Stream::Null());

/// The threshold is on Sampson's distance, in pixels of the mean focal length.
ANNEX_API cv::Mat findEssentialMat(cv::InputArray points1, cv::InputArray points2,
                                   cv::InputArray cameraMatrix, int method = cv::RANSAC,
                                   double prob = 0.999, double threshold = 1, int maxIters = 1000,
                                   cv::OutputArray mask = cv::noArray(),
                                   Stream& stream = Stream::Null());
ANNEX_API cv::Mat findEssentialMat(cv::InputArray points1, cv::InputArray points2,
                                   cv::InputArray cameraMatrix, int method, double prob,
                                   double threshold, cv::OutputArray mask,
                                   Stream& stream = Stream::Null());
ANNEX_API cv::Mat findEssentialMat(cv::InputArray points1, cv::InputArray points2, double focal = 1,
                                   cv::Point2d pp = cv::Point2d(0, 0), int method = cv::RANSAC,
                                   double prob = 0.999, double threshold = 1, int maxIters = 1000,
                                   cv::OutputArray mask = cv::noArray(),
                                   Stream& stream = Stream::Null());
ANNEX_API cv::Mat findEssentialMat(cv::InputArray points1, cv::InputArray points2, double focal,
                                   cv::Point2d pp, int method, double prob, double threshold,
                                   cv::OutputArray mask, Stream& stream = Stream::Null());
ANNEX_API cv::Mat findEssentialMat(cv::InputArray points1, cv::InputArray points2,
                                   cv::InputArray cameraMatrix1, cv::InputArray distCoeffs1,
                                   cv::InputArray cameraMatrix2, cv::InputArray distCoeffs2,
                                   int method = cv::RANSAC, double prob = 0.999,
                                   double threshold = 1, cv::OutputArray mask = cv::noArray(),
                                   Stream& stream = Stream::Null());
ANNEX_API cv::Mat findEssentialMat(cv::InputArray points1, cv::InputArray points2,
                                   cv::InputArray cameraMatrix1, cv::InputArray cameraMatrix2,
                                   cv::InputArray distCoeffs1, cv::InputArray distCoeffs2,
                                   cv::OutputArray mask, const cv::UsacParams& params,
                                   Stream& stream = Stream::Null());

/// Returns how many points lie in front of both cameras and within 50 baselines, or
/// `distanceThresh`. If the camera hardly moved, that is few or none, but R is still the right
/// rotation. Only the form that finds E uses the GPU.
ANNEX_API int recoverPose(cv::InputArray E, cv::InputArray points1, cv::InputArray points2,
                          cv::InputArray cameraMatrix, cv::OutputArray R, cv::OutputArray t,
                          cv::InputOutputArray mask = cv::noArray(),
                          Stream& stream = Stream::Null());
ANNEX_API int recoverPose(cv::InputArray E, cv::InputArray points1, cv::InputArray points2,
                          cv::OutputArray R, cv::OutputArray t, double focal = 1,
                          cv::Point2d pp = cv::Point2d(0, 0),
                          cv::InputOutputArray mask = cv::noArray(),
                          Stream& stream = Stream::Null());
ANNEX_API int recoverPose(cv::InputArray E, cv::InputArray points1, cv::InputArray points2,
                          cv::InputArray cameraMatrix, cv::OutputArray R, cv::OutputArray t,
                          double distanceThresh, cv::InputOutputArray mask = cv::noArray(),
                          cv::OutputArray triangulatedPoints = cv::noArray(),
                          Stream& stream = Stream::Null());
/// Without a model this returns 0, and E, R and t are empty.
ANNEX_API int recoverPose(cv::InputArray points1, cv::InputArray points2,
                          cv::InputArray cameraMatrix1, cv::InputArray distCoeffs1,
                          cv::InputArray cameraMatrix2, cv::InputArray distCoeffs2,
                          cv::OutputArray E, cv::OutputArray R, cv::OutputArray t,
                          int method = cv::RANSAC, double prob = 0.999, double threshold = 1,
                          cv::InputOutputArray mask = cv::noArray(),
                          Stream& stream = Stream::Null());

/// `refineIters` 0 leaves out the last refinement; any other value runs it to convergence.
ANNEX_API cv::Mat estimateAffine2D(cv::InputArray from, cv::InputArray to,
                                   cv::OutputArray inliers = cv::noArray(), int method = cv::RANSAC,
                                   double ransacReprojThreshold = 3, size_t maxIters = 2000,
                                   double confidence = 0.99, size_t refineIters = 10,
                                   Stream& stream = Stream::Null());
ANNEX_API cv::Mat estimateAffine2D(cv::InputArray from, cv::InputArray to, cv::OutputArray inliers,
                                   const cv::UsacParams& params, Stream& stream = Stream::Null());
ANNEX_API cv::Mat estimateAffinePartial2D(cv::InputArray from, cv::InputArray to,
                                          cv::OutputArray inliers = cv::noArray(),
                                          int method = cv::RANSAC, double ransacReprojThreshold = 3,
                                          size_t maxIters = 2000, double confidence = 0.99,
                                          size_t refineIters = 10, Stream& stream = Stream::Null());

/// The pose that best fits its inliers in pixels, whichever solver `flags` names. `inliers` gets a
/// column of indices. Returns false, and leaves `rvec` and `tvec` alone, if no pose has more
/// support than chance would give. A guess is kept unless another pose fits clearly better.
ANNEX_API bool solvePnPRansac(cv::InputArray objectPoints, cv::InputArray imagePoints,
                              cv::InputArray cameraMatrix, cv::InputArray distCoeffs,
                              cv::OutputArray rvec, cv::OutputArray tvec,
                              bool useExtrinsicGuess = false, int iterationsCount = 100,
                              float reprojectionError = 8, double confidence = 0.99,
                              cv::OutputArray inliers = cv::noArray(),
                              int flags = cv::SOLVEPNP_ITERATIVE, Stream& stream = Stream::Null());
/// Without a camera matrix, this form is passed on to OpenCV, which then estimates one.
ANNEX_API bool solvePnPRansac(cv::InputArray objectPoints, cv::InputArray imagePoints,
                              cv::InputOutputArray cameraMatrix, cv::InputArray distCoeffs,
                              cv::OutputArray rvec, cv::OutputArray tvec, cv::OutputArray inliers,
                              const cv::UsacParams& params = cv::UsacParams(),
                              Stream& stream = Stream::Null());

/// Each column of `points4D` has length 1 and, unlike OpenCV's, never a negative last value. With
/// GpuMats for the points and the result, it only enqueues work.
ANNEX_API void triangulatePoints(cv::InputArray projMatr1, cv::InputArray projMatr2,
                                 cv::InputArray projPoints1, cv::InputArray projPoints2,
                                 cv::OutputArray points4D, Stream& stream = Stream::Null());

/// @}

/// What to fit. Auto fits F, a homography and, where both cameras are known, E, and chooses among
/// them.
enum class TwoViewModel { Auto, Homography, Affine, Similarity, Fundamental, Essential };

enum class TwoViewVerdict {
  None,               ///< no model has enough inliers, and more than chance would give
  PlanarOrPanoramic,  ///< a homography explains 80% of the epipolar inliers, or is all that was
                      ///< fitted
  Uncalibrated,       ///< F holds, and the cameras are unknown or do not fit
  Calibrated,         ///< E holds
};

struct TwoViewOptions {
  TwoViewModel model = TwoViewModel::Auto;
  double epipolarThreshold = 1;  ///< Sampson's distance in pixels, for F and E
  double transferThreshold = 3;  ///< pixels in the second image, for the other models
  double confidence = 0.999;
  int maxIterations = 10000;  ///< samples per model, and up to 1,024 more around the best F or E
  int minInliers = 15;
  /// Each pair's best matches come first, so the search starts there and ends sooner. Set it to
  /// false if the order means nothing and under a third of the matches may be right.
  bool sorted = true;
  uint32_t seed = 0;
};

/// The result for one pair. What it does not have is 0.
struct TwoViewGeometry {
  TwoViewVerdict verdict = TwoViewVerdict::None;
  TwoViewModel model = TwoViewModel::Auto;  ///< the one to which the mask and `inliers` belong
  int inliers = 0;
  int hasPose = 0;
  cv::Matx33d F;  ///< x2^T F x1 = 0 in pixels. Where there is an E, it is made from that
  cv::Matx33d E;  ///< of norm 1
  cv::Matx33d H;  ///< from the first image to the second; also an affine map or a similarity
  cv::Matx33d R;  ///< a point X of the first camera is at R X + t in the second
  cv::Vec3d t;    ///< of length 1, or 0 if the camera only turned
};

/// Verifies the matches of many pairs of images. A pair's result is the same bytes alone and in any
/// batch.
///
/// @param keypoints of each image, free of lens distortion
/// @param pairs the numbers of the query image and the train image
/// @param matches of each pair. A list in the order of its queries, as matchers give it, is taken
///   by rising distance
/// @param cameras none, or each image's camera matrix, which is all zeros if it is unknown
/// @param masks gets 1 for each inlier and 0 for each other match
/// @param options what to fit, and how
/// @param stream where to run
ANNEX_API std::vector<TwoViewGeometry> estimateTwoViews(
    const std::vector<std::vector<cv::KeyPoint>>& keypoints, const std::vector<cv::Vec2i>& pairs,
    const std::vector<std::vector<cv::DMatch>>& matches, const std::vector<cv::Matx33d>& cameras,
    std::vector<std::vector<uchar>>& masks, const TwoViewOptions& options = {},
    Stream& stream = Stream::Null());

/// The same on arrays. If the outputs are GpuMats, it only enqueues work. A bad index in a host
/// array is an error. On the device it makes its match an outlier, or gives its pair no model.
///
/// @param keypoints per image, CV_32F rows that start with x and y, such as GpuFeatures::keypoints
/// @param pairs a row of four CV_32S per pair: its two images, its first row in `matches`, and its
///   number of rows there. No two pairs may share a row
/// @param matches a row of two CV_32S per match: the keypoint's number in each image
/// @param cameras empty, or a row of nine CV_64F per image: its camera matrix, or zeros. Wrap a
///   vector of cv::Matx33d in a cv::Mat, since OpenCV 4.13 refuses it as an InputArray
/// @param geometries gets a row of CV_64F per pair, with the bytes of a TwoViewGeometry
/// @param mask gets a CV_8U row per match
/// @param options what to fit, and how
/// @param stream where to run
ANNEX_API void estimateTwoViewsAsync(const std::vector<GpuMat>& keypoints, cv::InputArray pairs,
                                     cv::InputArray matches, cv::InputArray cameras,
                                     cv::OutputArray geometries, cv::OutputArray mask,
                                     const TwoViewOptions& options = {},
                                     Stream& stream = Stream::Null());

/// The columns of `geometries` that hold F and H. Those regions can guide a second matching.
inline cv::Range columnsOfF() { return {2, 11}; }
inline cv::Range columnsOfH() { return {20, 29}; }

/// Waits for the `geometries` of estimateTwoViewsAsync(), and lists them.
ANNEX_API std::vector<TwoViewGeometry> convertTwoViews(cv::InputArray geometries,
                                                       Stream& stream = Stream::Null());

struct PoseOptions {
  double threshold = 4;  ///< pixels
  double confidence = 0.999;
  int maxIterations = 10000;  ///< samples of three points
  int minInliers = 6;
  uint32_t seed = 0;
};

/// Finds the poses of many images, each from its own list of points and pixels. An image's result
/// is the same bytes alone and in any batch. If the outputs are GpuMats, it only enqueues work.
/// Starts that do not rise are an error in a host array, and on the device give their image no
/// pose.
///
/// @param starts   I + 1 CV_32S: image i has the rows from starts[i] up to starts[i + 1]
/// @param points   M x 3, CV_32F or CV_64F
/// @param pixels   M x 2, CV_32F or CV_64F, free of lens distortion
/// @param cameras  a row of nine CV_64F, which is a camera matrix, for each image or for all
/// @param poses    gets I x 6 CV_64F: OpenCV's `rvec` and `tvec`, or NaN if there is no pose
/// @param mask     gets M x 1 CV_8U, with 1 for each inlier
/// @param options  how to search
/// @param stream   where to run
ANNEX_API void estimatePosesAsync(cv::InputArray starts, cv::InputArray points,
                                  cv::InputArray pixels, cv::InputArray cameras,
                                  cv::OutputArray poses, cv::OutputArray mask,
                                  const PoseOptions& options = {}, Stream& stream = Stream::Null());

struct TriangulationOptions {
  double threshold = 4;   ///< pixels
  double minAngle = 1.5;  ///< degrees between the two inliers' rays that are farthest apart
};

/// Finds the point of each track, which is a list of observations of any length, and rejects its
/// outliers. If the outputs are GpuMats, it only enqueues work. A bad index in a host array is an
/// error. On the device it makes its observation an outlier, or gives its track no point.
///
/// @param starts   T + 1 CV_32S: track t has the rows from starts[t] up to starts[t + 1]
/// @param images   M CV_32S: the image of each observation
/// @param pixels   M x 2, CV_32F or CV_64F, free of lens distortion
/// @param cameras  a row of nine CV_64F, which is a camera matrix, for each image or for all
/// @param poses    I x 6 CV_64F: OpenCV's `rvec` and `tvec`. An image with NaN sees nothing
/// @param points   gets T x 3 CV_64F, or NaN for a track without two inliers that far apart
/// @param mask     gets M x 1 CV_8U, with 1 for each inlier
/// @param options  what counts as a point
/// @param stream   where to run
ANNEX_API void triangulateTracksAsync(cv::InputArray starts, cv::InputArray images,
                                      cv::InputArray pixels, cv::InputArray cameras,
                                      cv::InputArray poses, cv::OutputArray points,
                                      cv::OutputArray mask,
                                      const TriangulationOptions& options = {},
                                      Stream& stream = Stream::Null());

}  // namespace annex
