// solvePnPRansac(), as a batch of one image.
#include <annex/detail/arrays.hpp>
#include <annex/detail/error.hpp>

#include "one_pair.hpp"
#include "pose/jobs.hpp"

namespace annex {
namespace geometry {
namespace {

constexpr const char* kPnp = "solvePnPRansac";

template <int N>
cv::Mat_<cv::Vec<double, N>> listOf(cv::InputArray array, const char* name, Stream& stream) {
  const cv::Mat given = detail::onHost(array, stream);
  if (given.empty()) return {};
  const int count = given.checkVector(N, -1, false);
  detail::require(count >= 0, kPnp, ": ", name, " is ", detail::sizeText(given.size()), " ",
                  cv::typeToString(given.type()), " but must have ", N, " values in a row");
  cv::Mat list;
  given.convertTo(list, CV_64F);
  return list.reshape(N, count);
}

struct PnpProblem {
  PnpProblem(cv::InputArray objectPoints, cv::InputArray imagePoints, cv::InputArray cameraMatrix,
             cv::InputArray distCoeffs, Stream& stream)
      : points(listOf<3>(objectPoints, "objectPoints", stream)),
        pixels(listOf<2>(imagePoints, "imagePoints", stream)),
        camera(cameraMatrixOf(cameraMatrix, kPnp, stream)),
        distortion(distortionOf(distCoeffs, kPnp, stream)) {
    constexpr int kMostPoints = 50'000'000;
    detail::require(points.rows == pixels.rows, kPnp, ": there are ", points.rows,
                    " object points but ", pixels.rows, " image points");
    detail::requireRange(kPnp, "the number of points", points.rows, 0, kMostPoints);
  }

  bool isDistorted() const { return !distortion.empty() && cv::countNonZero(distortion) > 0; }

  cv::Mat_<cv::Vec3d> points;
  cv::Mat_<cv::Vec2d> pixels;
  cv::Matx33d camera;
  cv::Mat distortion;
};

// Of `job`, only the settings are read. Returns the inliers, of which there are none without a
// pose.
std::vector<int> searchPose(const PnpProblem& problem, const cv::Mat& pixels, PoseJob job,
                            PoseRow& pose, Stream& stream) {
  struct Front {
    int starts[2];
    Camera camera;
  };
  // One upload takes everything, and one download brings everything.
  const int count = problem.points.rows;
  const size_t pixelsAt = sizeof(Front) + count * sizeof(cv::Vec3d);
  cv::Mat packed(1, static_cast<int>(pixelsAt + count * sizeof(cv::Vec2d)), CV_8U);
  Front& front = *packed.ptr<Front>() = {{0, count}, {}};
  std::copy_n(problem.camera.val, 9, front.camera.at);
  std::copy(problem.points.datastart, problem.points.dataend, packed.data + sizeof(Front));
  std::copy(pixels.datastart, pixels.dataend, packed.data + pixelsAt);
  const GpuMat input(packed, stream);
  GpuMat output(1, static_cast<int>(sizeof(PoseRow)) + count, CV_8U, stream);
  const auto* uploaded = reinterpret_cast<const Front*>(input.data);
  job.starts = {uploaded->starts, sizeof(int), 2, 1};
  job.cameras = {&uploaded->camera, sizeof(Camera), 1, 1};
  job.points = {input.data + sizeof(Front), sizeof(cv::Vec3d), sizeof(double), count, true};
  job.pixels = {input.data + pixelsAt, sizeof(cv::Vec2d), sizeof(double), count, true};
  job.poses = {output.ptr<PoseRow>(), sizeof(PoseRow), 1, 1};
  job.mask = {output.data + sizeof(PoseRow), 1, count, 1};
  run(detail::contextOf(stream), job);

  cv::Mat result;
  output.download(result, stream);
  pose = *result.ptr<PoseRow>();
  std::vector<int> inliers;
  for (int i = 0; i < count; ++i) {
    if (result.data[sizeof(PoseRow) + i] != 0) inliers.push_back(i);
  }
  return inliers;
}

// The search measures errors without distortion. This takes the last steps, and chooses the
// inliers, in the image's own pixels.
void refineThroughLens(const PnpProblem& problem, double threshold, PoseRow& pose,
                       std::vector<int>& inliers) {
  for (int pass = 0; pass < 3; ++pass) {
    cv::Mat_<cv::Vec2d> seen;
    cv::Mat_<double> jacobian;
    const bool isLast = pass == 2;
    cv::projectPoints(problem.points, cv::Vec3d(pose.turn.x, pose.turn.y, pose.turn.z),
                      cv::Vec3d(pose.shift.x, pose.shift.y, pose.shift.z), problem.camera,
                      problem.distortion, seen,
                      isLast ? cv::_OutputArray() : cv::_OutputArray(jacobian));
    const Vec3<double> forward = detail::Quaternion<double>::ofVector(pose.turn).matrix().row(2);
    cv::Matx66d normal;
    cv::Vec6d gradient;
    inliers.clear();
    for (int i = 0; i < seen.rows; ++i) {
      const cv::Vec2d miss = problem.pixels(i) - seen(i);
      const double error = miss.dot(miss) / (threshold * threshold);
      if (!(error <= 1 &&
            problem.points(i).dot({forward.x, forward.y, forward.z}) + pose.shift.z > 0))
        continue;
      inliers.push_back(i);
      for (int axis = 0; axis < 2 && !isLast; ++axis) {
        const double share = detail::gemanMcClureShare(error, 1.0);
        const cv::Vec6d row = cv::Vec6d(jacobian[2 * i + axis]) * share;
        normal += row * row.t();
        gradient += row * (share * miss[axis]);
      }
    }
    const cv::Vec6d step = normal.solve(gradient, cv::DECOMP_CHOLESKY);
    pose = {pose.turn + Vec3<double>{step[0], step[1], step[2]},
            pose.shift + Vec3<double>{step[3], step[4], step[5]}};
  }
}

Vec3<double> guessOf(cv::OutputArray array, Stream& stream) {
  const cv::Mat given = detail::onHost(array, stream);
  detail::require(given.total() * given.channels() == 3 && cv::checkRange(given), kPnp,
                  ": with useExtrinsicGuess, rvec and tvec must have three finite values each");
  const cv::Mat_<double> values = given.clone().reshape(1, 3);
  return {values(0), values(1), values(2)};
}

// A guess keeps its shape and type.
void deliverVector(const Vec3<double>& vector, bool isGuess, cv::OutputArray array,
                   Stream& stream) {
  cv::Mat values(cv::Vec3d(vector.x, vector.y, vector.z), true);
  if (isGuess)
    values.reshape(array.channels(), array.size().height).convertTo(values, array.depth());
  detail::deliver(values, array, stream, "solvePnPRansac: the pose");
}

bool solvePnp(const PnpProblem& problem, PoseJob job, int flags, cv::OutputArray rvec,
              cv::OutputArray tvec, cv::OutputArray inliers, Stream& stream) {
  detail::require(job.threshold > 0 && job.threshold < HUGE_VAL, kPnp, ": the threshold is ",
                  job.threshold, " but must be positive");
  detail::requireRange(kPnp, "the confidence", job.confidence, 0, 1);
  detail::requireRange(kPnp, "flags", flags, 0, cv::SOLVEPNP_MAX_COUNT - 1);
  if (job.hasGuess) job.guess = {guessOf(rvec, stream), guessOf(tvec, stream)};
  // OpenCV's samples have five points, or four for the flags that name P3P, and must all fit.
  const int count = problem.points.rows;
  job.minInliers = count == 4 || flags == cv::SOLVEPNP_P3P || flags == cv::SOLVEPNP_AP3P ? 4 : 5;
  PoseRow pose = job.guess;
  std::vector<int> found;
  if (count > job.minInliers) {
    cv::Mat pixels = problem.pixels;
    if (problem.isDistorted())
      pixels = undistorted(problem.pixels, problem.camera, problem.distortion);
    found = searchPose(problem, pixels, job, pose, stream);
    if (!found.empty() && problem.isDistorted())
      refineThroughLens(problem, job.threshold, pose, found);
  } else if (count == job.minInliers && cv::checkRange(problem.points) &&
             cv::checkRange(problem.pixels)) {
    // One sample has no outliers to reject, and OpenCV's answer is that of its minimal solver.
    cv::Vec3d turn(&pose.turn.x);
    cv::Vec3d shift(&pose.shift.x);
    if (cv::solvePnPRansac(problem.points, problem.pixels, problem.camera, problem.distortion, turn,
                           shift, job.hasGuess, 1, 8, 0.99, found, flags))
      pose = {{turn[0], turn[1], turn[2]}, {shift[0], shift[1], shift[2]}};
  }
  if (static_cast<int>(found.size()) < job.minInliers ||
      !std::isfinite(dot(pose.turn, pose.shift))) {
    detail::releaseOutput(inliers);
    return false;
  }
  deliverVector(pose.turn, job.hasGuess, rvec, stream);
  deliverVector(pose.shift, job.hasGuess, tvec, stream);
  detail::deliver(detail::columnOf(found), inliers, stream, "solvePnPRansac: inliers");
  return true;
}

PoseJob jobOf(double threshold, double confidence, int iterations) {
  PoseJob job{};
  job.threshold = threshold;
  job.confidence = confidence;
  job.maxSamples = kSamplesPerIteration * std::clamp(iterations, kThreads / kSamplesPerIteration,
                                                     INT_MAX / kSamplesPerIteration);
  return job;
}

}  // namespace
}  // namespace geometry

bool solvePnPRansac(cv::InputArray objectPoints, cv::InputArray imagePoints,
                    cv::InputArray cameraMatrix, cv::InputArray distCoeffs, cv::OutputArray rvec,
                    cv::OutputArray tvec, bool useExtrinsicGuess, int iterationsCount,
                    float reprojectionError, double confidence, cv::OutputArray inliers, int flags,
                    Stream& stream) {
  geometry::PoseJob job = geometry::jobOf(reprojectionError, confidence, iterationsCount);
  job.hasGuess = useExtrinsicGuess;
  return geometry::solvePnp({objectPoints, imagePoints, cameraMatrix, distCoeffs, stream}, job,
                            flags, rvec, tvec, inliers, stream);
}

bool solvePnPRansac(cv::InputArray objectPoints, cv::InputArray imagePoints,
                    cv::InputOutputArray cameraMatrix, cv::InputArray distCoeffs,
                    cv::OutputArray rvec, cv::OutputArray tvec, cv::OutputArray inliers,
                    const cv::UsacParams& params, Stream& stream) {
  if (cameraMatrix.empty()) {
    return cv::solvePnPRansac(detail::onHost(objectPoints, stream),
                              detail::onHost(imagePoints, stream), cameraMatrix,
                              detail::onHost(distCoeffs, stream), rvec, tvec, inliers, params);
  }
  geometry::PoseJob job =
      geometry::jobOf(params.threshold, params.confidence, params.maxIterations);
  job.seed = params.randomGeneratorState;
  return geometry::solvePnp({objectPoints, imagePoints, cameraMatrix, distCoeffs, stream}, job,
                            cv::SOLVEPNP_P3P, rvec, tvec, inliers, stream);
}

}  // namespace annex
