// triangulatePoints(), with OpenCV's layouts of points.
#include <annex/detail/arrays.hpp>
#include <annex/detail/error.hpp>
#include <annex/geometry_gpu.hpp>

#include "pose/jobs.hpp"

namespace annex {
namespace geometry {
namespace {

Projection projectionOf(cv::InputArray array, Stream& stream) {
  const cv::Mat given = detail::onHost(array, stream);
  detail::require(given.size() == cv::Size(4, 3) && given.channels() == 1,
                  "triangulatePoints: a projection matrix is ", detail::sizeText(given.size()),
                  " but must be 4x3");
  Projection matrix{};
  given.convertTo(cv::Mat(3, 4, CV_64F, matrix.at), CV_64F);
  return matrix;
}

// From 2 x N, or from a row or a column of two channels.
Numbers pixelsOf(const GpuMat& mat) {
  const size_t size = mat.elemSize() / mat.channels();
  const bool isList = mat.channels() == 2 && (mat.rows == 1 || mat.cols == 1);
  detail::require((isList || (mat.channels() == 1 && mat.rows == 2)) &&
                      (mat.depth() == CV_32F || mat.depth() == CV_64F),
                  "triangulatePoints: the points are ", detail::sizeText(mat.size()), " ",
                  cv::typeToString(mat.type()),
                  " but must be floats, in two rows or in a list of two channels");
  if (!isList) return {mat.data, size, mat.step, mat.cols, mat.depth() == CV_64F};
  return {mat.data, mat.rows == 1 ? 2 * size : mat.step, size, mat.rows * mat.cols,
          mat.depth() == CV_64F};
}

GpuMat floatsOf(cv::InputArray array, Stream& stream) {
  if (detail::onDevice(array) || array.depth() == CV_32F || array.depth() == CV_64F)
    return detail::acquireInput(array, stream, "triangulatePoints: the points");
  cv::Mat converted;
  array.getMat().convertTo(converted, CV_64F);
  return GpuMat(converted, stream);
}

}  // namespace
}  // namespace geometry

void triangulatePoints(cv::InputArray projMatr1, cv::InputArray projMatr2,
                       cv::InputArray projPoints1, cv::InputArray projPoints2,
                       cv::OutputArray points4D, Stream& stream) {
  using namespace geometry;
  // Below so many values, the CPU is done before the GPU's answer would be back.
  constexpr size_t kLeastForGpu = 1000;
  static thread_local Stream onCpu(Backend::CPU);
  const bool isOnHost = !detail::onDevice(projPoints1) && !detail::onDevice(projPoints2) &&
                        !detail::onDevice(points4D);
  Stream& used =
      isOnHost && projPoints1.total() * projPoints1.channels() < kLeastForGpu ? onCpu : stream;
  PointPairJob job{projectionOf(projMatr1, stream), projectionOf(projMatr2, stream), {}, {}, {}};
  if (projPoints1.empty() && projPoints2.empty()) return detail::releaseOutput(points4D);
  const GpuMat first = floatsOf(projPoints1, used);
  const GpuMat second = floatsOf(projPoints2, used);
  job.firstPixels = pixelsOf(first);
  job.secondPixels = pixelsOf(second);
  const int count = job.firstPixels.count;
  detail::require(job.secondPixels.count == count, "triangulatePoints: there are ", count,
                  " points in the first image but ", job.secondPixels.count, " in the second");
  detail::Output points(points4D, {count, 4}, first.depth(), used, "triangulatePoints: points4D");
  job.points = {points.mat().data, points.mat().elemSize(), points.mat().step, count,
                first.depth() == CV_64F};
  run(detail::contextOf(used), job);
  points.finish();
}

}  // namespace annex
