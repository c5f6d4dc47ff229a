#include "gpu_features.hpp"

#include <cstddef>

#include <annex/detail/arrays.hpp>
#include <annex/detail/error.hpp>

namespace annex {
namespace sift {
namespace {

static_assert(sizeof(Keypoint) == sizeof(cv::KeyPoint) &&
              offsetof(Keypoint, angle) == offsetof(cv::KeyPoint, angle) &&
              offsetof(Keypoint, octave) == offsetof(cv::KeyPoint, octave));

cv::Mat matrixOver(const std::vector<cv::KeyPoint>& points) {
  return {static_cast<int>(points.size()), kKeypointWords, CV_32F,
          const_cast<cv::KeyPoint*>(points.data())};
}

}  // namespace

KeypointList allocateKeypoints(GpuFeatures& features, int capacity, Stream& stream) {
  if (!features.keypoints.isContinuous()) features.keypoints.release();
  detail::Output points(features.keypoints, {kKeypointWords, capacity}, CV_32F, stream,
                        "keypoints");
  detail::Output count(features.count, {kCountWords, 1}, CV_32S, stream, "count");
  return {points.mat().ptr<Keypoint>(), capacity, count.mat().ptr<Counts>()};
}

KeypointList uploadKeypoints(const std::vector<cv::KeyPoint>& points, GpuFeatures& features,
                             Stream& stream) {
  const int count = static_cast<int>(points.size());
  const KeypointList list = allocateKeypoints(features, count, stream);
  features.keypoints.upload(matrixOver(points), stream);
  features.count.upload(cv::Matx<int, 1, kCountWords>(count, count, 0), stream);
  return list;
}

void downloadKeypoints(const GpuFeatures& features, int count, std::vector<cv::KeyPoint>& points,
                       Stream& stream, const std::function<void()>& next) {
  points.resize(count);
  if (count > 0) {
    cv::Mat host = matrixOver(points);
    detail::downloadInto(features.keypoints.rowRange(0, count), host, stream, next);
  } else if (next) {
    next();
  }
}

Counts downloadCounts(const GpuFeatures& features, Stream& stream,
                      const std::function<void()>& next) {
  Counts counts{};
  cv::Mat host(1, kCountWords, CV_32S, &counts);
  detail::downloadInto(features.count, host, stream, next);
  return counts;
}

void requireWellFormed(const GpuFeatures& features) {
  detail::require(
      features.count.size() == cv::Size(kCountWords, 1) && features.count.type() == CV_32S &&
          (features.keypoints.empty() ||
           (features.keypoints.cols == kKeypointWords && features.keypoints.type() == CV_32F)) &&
          features.descriptors.rows == features.keypoints.rows,
      "GpuFeatures: the arrays are not as SIFT::detectAndComputeAsync leaves them");
}

}  // namespace sift

int GpuFeatures::download(std::vector<cv::KeyPoint>& points, cv::OutputArray rows,
                          Stream& stream) const {
  sift::requireWellFormed(*this);
  const sift::Counts counts = sift::downloadCounts(*this, stream);
  detail::require(counts.neededListSize == 0, "SIFT: the image has at least ",
                  counts.neededListSize,
                  " extrema, too many for detectAndComputeAsync; call detectAndCompute, or raise "
                  "contrastThreshold");
  const GpuMat used = descriptors.rowRange(0, counts.stored);
  sift::downloadKeypoints(*this, counts.stored, points, stream);
  if (rows.needed()) used.copyTo(rows, stream);
  return counts.found - counts.stored;
}

}  // namespace annex
