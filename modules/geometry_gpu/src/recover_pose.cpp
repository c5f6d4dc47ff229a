// recoverPose(), on the host: it is one pass over the points, and its result goes to the host.
#include <array>

#include <annex/detail/arrays.hpp>
#include <annex/detail/error.hpp>
#include <annex/detail/parallel_for.hpp>

#include "one_pair.hpp"
#include "pose/triangulation.hpp"

namespace annex {
namespace {

using geometry::PointLists;

constexpr double kDefaultDistance = 50;

// The points for one rotation. Those for the opposite translation differ only in the sign of w.
struct Reconstruction {
  Reconstruction(const cv::Matx33d& rotation, const cv::Vec3d& translation, const PointLists& lists,
                 const cv::Matx33d& camera)
      : points(lists.count()), secondDepths(lists.count()) {
    cv::Matx34d second;
    cv::hconcat(rotation, translation, second);
    geometry::Projection projection{};
    std::copy_n(second.val, 12, projection.at);
    const auto normalised = [&](const cv::Mat& list, int i) {
      const auto& pixel = list.at<cv::Point2d>(i);
      return cv::Point2d((pixel.x - camera(0, 2)) / camera(0, 0),
                         (pixel.y - camera(1, 2)) / camera(1, 1));
    };
    detail::parallelFor(
        lists.count(),
        [&](int i) {
          const cv::Point2d p = normalised(lists.first, i);
          const cv::Point2d q = normalised(lists.second, i);
          geometry::triangulateLinearly({{1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0}}, projection,
                                        {p.x, p.y, q.x, q.y}, points[i].val);
          secondDepths[i] = (second * points[i])[2];
        },
        lists.count() < 512 ? 1 : 0);
  }

  // True for the right rotation whatever the translation, and also for a point at infinity.
  bool isOnOneSide(int i) const { return points[i][2] * secondDepths[i] > 0; }

  bool isInFront(int i, int sign, double limit) const {
    const double w = sign * points[i][3];
    return isOnOneSide(i) && points[i][2] * w > 0 && points[i][2] / w < limit &&
           secondDepths[i] / w < limit;
  }

  std::vector<cv::Vec4d> points;
  std::vector<double> secondDepths;  // times w
};

cv::Mat_<uchar> allowedPoints(cv::InputArray mask, int count, Stream& stream) {
  if (mask.empty()) return cv::Mat(count, 1, CV_8U, cv::Scalar(255));
  const cv::Mat given = detail::onHost(mask, stream);
  detail::require(given.checkVector(1, -1, false) == count && given.elemSize() == 1,
                  "recoverPose: mask is ", detail::sizeText(given.size()), " ",
                  cv::typeToString(given.type()), " but must be ", count, " bytes");
  cv::Mat dense = given.clone();
  return cv::Mat(count, 1, CV_8U, dense.data).clone();
}

int choosePose(cv::InputArray essential, const PointLists& lists, const cv::Matx33d& camera,
               double limit, cv::OutputArray R, cv::OutputArray t, cv::InputOutputArray mask,
               cv::OutputArray triangulated, Stream& stream) {
  const cv::Mat matrix = detail::onHost(essential, stream);
  detail::require(
      matrix.size() == cv::Size(3, 3) && matrix.channels() == 1 && cv::checkRange(matrix),
      "recoverPose: E is ", detail::sizeText(matrix.size()), " but must be 3x3 and finite");
  std::array<cv::Matx33d, 2> rotations;
  cv::Vec3d translation;
  cv::decomposeEssentialMat(cv::Matx33d(matrix), rotations[0], rotations[1], translation);
  cv::Mat_<uchar> kept = allowedPoints(mask, lists.count(), stream);
  const auto countIf = [&](const auto& holds) {
    int count = 0;
    for (int i = 0; i < lists.count(); ++i) count += kept(i) != 0 && holds(i) ? 1 : 0;
    return count;
  };

  // The rotation is chosen first, by all points. OpenCV counts only those within the limit, of
  // which a camera that hardly moved has none, and then it may return the rotation that is 180
  // degrees off.
  const std::array<Reconstruction, 2> both{
      {{rotations[0], translation, lists, camera}, {rotations[1], translation, lists, camera}}};
  const auto support = [&](int which) {
    return countIf([&](int i) { return both[which].isOnOneSide(i); });
  };
  const int chosen = support(1) > support(0) ? 1 : 0;
  const Reconstruction& scene = both[chosen];
  const auto inFront = [&](int sign, double distance) {
    return countIf([&](int i) { return scene.isInFront(i, sign, distance); });
  };
  // A small error of the rotation puts all distant points on one side, so they only break a tie.
  const auto votes = [&](int sign) {
    return std::pair(inFront(sign, limit), inFront(sign, HUGE_VAL));
  };
  const int sign = votes(-1) > votes(1) ? -1 : 1;

  const int good = inFront(sign, limit);
  for (int i = 0; i < lists.count(); ++i) kept(i) = scene.isInFront(i, sign, limit) ? kept(i) : 0;
  detail::deliver(cv::Mat(rotations[chosen]), R, stream, "recoverPose: R");
  detail::deliver(cv::Mat(3, 1, CV_64F, (translation * sign).val), t, stream, "recoverPose: t");
  detail::deliver(kept, mask, stream, "recoverPose: mask");
  if (triangulated.needed()) {
    cv::Mat columns;
    if (lists.count() > 0) {
      columns = detail::columnOf(scene.points).reshape(1).t();
      columns.row(3) *= sign;
    }
    detail::deliver(columns, triangulated, stream, "recoverPose: triangulatedPoints");
  }
  return good;
}

}  // namespace

int recoverPose(cv::InputArray E, cv::InputArray points1, cv::InputArray points2,
                cv::InputArray cameraMatrix, cv::OutputArray R, cv::OutputArray t,
                double distanceThresh, cv::InputOutputArray mask,
                cv::OutputArray triangulatedPoints, Stream& stream) {
  const PointLists lists(points1, points2, "recoverPose", stream);
  return choosePose(E, lists, geometry::cameraMatrixOf(cameraMatrix, lists.owner, stream),
                    distanceThresh, R, t, mask, triangulatedPoints, stream);
}

int recoverPose(cv::InputArray E, cv::InputArray points1, cv::InputArray points2,
                cv::InputArray cameraMatrix, cv::OutputArray R, cv::OutputArray t,
                cv::InputOutputArray mask, Stream& stream) {
  return annex::recoverPose(E, points1, points2, cameraMatrix, R, t, kDefaultDistance, mask,
                            cv::noArray(), stream);
}

int recoverPose(cv::InputArray E, cv::InputArray points1, cv::InputArray points2, cv::OutputArray R,
                cv::OutputArray t, double focal, cv::Point2d pp, cv::InputOutputArray mask,
                Stream& stream) {
  return annex::recoverPose(E, points1, points2, geometry::cameraMatrixOf(focal, pp), R, t, mask,
                            stream);
}

int recoverPose(cv::InputArray points1, cv::InputArray points2, cv::InputArray cameraMatrix1,
                cv::InputArray distCoeffs1, cv::InputArray cameraMatrix2,
                cv::InputArray distCoeffs2, cv::OutputArray E, cv::OutputArray R, cv::OutputArray t,
                int method, double prob, double threshold, cv::InputOutputArray mask,
                Stream& stream) {
  PointLists lists(points1, points2, "recoverPose", stream);
  const cv::Matx33d camera =
      lists.undistort(cameraMatrix1, distCoeffs1, cameraMatrix2, distCoeffs2, stream);
  cv::Mat inliers;
  cv::Mat essential = annex::findEssentialMat(lists.first, lists.second, camera, method, prob,
                                              threshold, inliers, stream);
  int good = 0;
  if (essential.empty()) {
    detail::releaseOutput(R);
    detail::releaseOutput(t);
  } else {
    essential = essential.rowRange(0, 3);
    good = choosePose(essential, lists, camera, kDefaultDistance, R, t, inliers, cv::noArray(),
                      stream);
  }
  detail::deliver(essential, E, stream, "recoverPose: E");
  detail::deliver(inliers, mask, stream, "recoverPose: mask");
  return good;
}

}  // namespace annex
