#include "one_pair.hpp"

#include <algorithm>

#include <annex/detail/arrays.hpp>
#include <annex/detail/error.hpp>

#include "models/fundamental.hpp"
#include "models/transfer.hpp"

namespace annex::geometry {
namespace {

using detail::require;

cv::Mat pointColumnOf(cv::InputArray array, const char* owner, Stream& stream) {
  cv::Mat points = detail::onHost(array, stream);
  if (points.empty()) return {};
  if (points.dims == 2 && points.channels() == 1 && points.rows >= 2 && points.rows <= 3 &&
      points.cols > 3)
    points = points.t();
  const int plain = points.checkVector(2, -1, false);
  const int count = plain >= 0 ? plain : points.checkVector(3, -1, false);
  require(count >= 0, owner, ": the points are ", detail::sizeText(points.size()), " ",
          cv::typeToString(points.type()), " but must have 2 or 3 values each");
  cv::Mat column;
  points.convertTo(column, CV_64F);
  if (plain >= 0) return column.reshape(2, count);
  cv::Mat divided;
  cv::convertPointsFromHomogeneous(column.reshape(3, count), divided);
  return divided.reshape(2, count);
}

// The kernels take floats, which cannot resolve points such as map coordinates that lie close
// together and far from 0. This gives the point to subtract from them first, which is otherwise 0.
cv::Point2d originFor(const cv::Mat_<cv::Point2d>& points) {
  constexpr int kSelected = 33;
  constexpr double kFar = 16;  // in median distances from the median
  const auto along = [&](double cv::Point2d::* axis) {
    double values[kSelected];
    double* end = values;
    for (int i = 0; i < points.rows; i += detail::divUp(points.rows, kSelected)) {
      if (std::isfinite(points(i).*axis)) *end++ = points(i).*axis;
    }
    // A value that marks missing points counts once.
    std::sort(values, end);
    const auto count = std::unique(values, end) - values;
    if (count == 0) return 0.0;
    const double median = values[count / 2];
    for (int i = 0; i < count; ++i) values[i] = std::abs(values[i] - median);
    std::nth_element(values, values + count / 2, values + count);
    return std::abs(median) > kFar * values[count / 2] ? median : 0;
  };
  return {along(&cv::Point2d::x), along(&cv::Point2d::y)};
}

// What stands in front of the points, so that one upload takes everything.
struct Header {
  ImagePoints images[2];
  PairRow pair;
  Camera cameras[2];
};

}  // namespace

PointLists::PointLists(cv::InputArray points1, cv::InputArray points2, const char* name,
                       Stream& stream)
    : owner(name),
      first(pointColumnOf(points1, name, stream)),
      second(pointColumnOf(points2, name, stream)) {
  // One upload holds them all, and its size is an int.
  constexpr int kMostPoints = 100'000'000;
  require(first.rows == second.rows, owner, ": there are ", first.rows,
          " points in the first image but ", second.rows, " in the second");
  require(count() <= kMostPoints, owner, ": there are ", count(), " points but the limit is ",
          kMostPoints);
}

bool PointLists::areInGeneralPosition() const {
  const auto isGeneral = [](const cv::Mat_<cv::Point2d>& points) {
    bool hasArea = false;
    for (int i = 1; i < points.rows; ++i) {
      for (int j = 0; j < i; ++j) {
        if (points(i) == points(j)) return false;
      }
      const cv::Point2d u = points(1) - points(0);
      const cv::Point2d v = points(i) - points(0);
      hasArea = hasArea || std::abs(u.cross(v)) > 1e-6 * (u.dot(u) + v.dot(v));
    }
    return hasArea && cv::checkRange(points);
  };
  return isGeneral(first) && isGeneral(second);
}

cv::Matx33d PointLists::undistort(cv::InputArray camera1, cv::InputArray distortion1,
                                  cv::InputArray camera2, cv::InputArray distortion2,
                                  Stream& stream) {
  const cv::Matx33d a = cameraMatrixOf(camera1, owner, stream);
  const cv::Matx33d b = cameraMatrixOf(camera2, owner, stream);
  const cv::Matx33d common = cameraMatrixOf((a(0, 0) + a(1, 1) + b(0, 0) + b(1, 1)) / 4, {0, 0});
  const auto apply = [&](cv::Mat& points, const cv::Matx33d& camera, cv::InputArray distortion) {
    const cv::Mat values = distortionOf(distortion, owner, stream);
    if (count() > 0)
      cv::undistortPoints(points.clone(), points, camera, values, cv::noArray(), common);
  };
  apply(first, a, distortion1);
  apply(second, b, distortion2);
  return common;
}

cv::Mat distortionOf(cv::InputArray coefficients, const char* owner, Stream& stream) {
  const cv::Mat values = detail::onHost(coefficients, stream);
  const int terms = values.empty() ? 0 : values.checkVector(1, -1, false);
  require(terms == 0 || terms == 4 || terms == 5 || terms == 8 || terms == 12 || terms == 14, owner,
          ": the distortion is ", detail::sizeText(values.size()),
          " but must be a row or a column of 4, 5, 8, 12 or 14 values");
  return cv::Mat_<double>(values);
}

cv::Mat undistorted(const cv::Mat& pixels, const cv::Matx33d& camera, const cv::Mat& distortion) {
  // OpenCV's usual five steps leave errors of pixels in the corners of a wide lens.
  const cv::TermCriteria steps(cv::TermCriteria::COUNT | cv::TermCriteria::EPS, 30, 0.01);
  cv::Mat result;
  cv::undistortPoints(pixels, result, camera, distortion, cv::noArray(), camera, steps);
  return result;
}

cv::Matx33d cameraMatrixOf(cv::InputArray matrix, const char* owner, Stream& stream) {
  const cv::Mat given = detail::onHost(matrix, stream);
  require(given.size() == cv::Size(3, 3) && given.channels() == 1, owner, ": the camera matrix is ",
          detail::sizeText(given.size()), " but must be 3x3");
  const cv::Matx33d camera = given;
  require(camera(0, 0) > 0 && camera(1, 1) > 0 && cv::checkRange(camera), owner,
          ": the focal lengths are ", camera(0, 0), " and ", camera(1, 1),
          " but must be positive, and the camera matrix finite");
  return camera;
}

cv::Mat fitOnePair(const PointLists& points, Kind kind, const Settings& settings,
                   const cv::Matx33d& camera, cv::Mat& mask, Stream& stream) {
  const int count = points.count();
  if (count == 0) return {};
  constexpr size_t kPointBytes = sizeof(cv::Point2f);
  const auto inputBytes = static_cast<int>(sizeof(Header) + 2 * kPointBytes * count);
  GpuMat input(1, inputBytes, CV_8U, stream);
  cv::Mat packed(1, inputBytes, CV_8U);
  Header& header = *packed.ptr<Header>();
  header.pair = {0, 1, 0, count};
  const cv::Point2d origins[] = {originFor(points.first), originFor(points.second)};
  for (int image = 0; image < 2; ++image) {
    const size_t offset = sizeof(Header) + kPointBytes * count * image;
    header.images[image] = {reinterpret_cast<const float*>(input.data + offset), kPointBytes, count,
                            2};
    std::copy_n(camera.val, 9, header.cameras[image].at);
    const cv::Point2d origin = origins[image];
    header.cameras[image].at[2] -= origin.x;
    header.cameras[image].at[5] -= origin.y;
    const auto* given = (image == 0 ? points.first : points.second).ptr<cv::Point2d>();
    std::transform(given, given + count, reinterpret_cast<cv::Point2f*>(packed.data + offset),
                   [&](const cv::Point2d& point) { return cv::Point2f(point - origin); });
  }
  input.upload(packed, stream);

  GpuMat output(1, static_cast<int>(sizeof(Fit)) + count, CV_8U, stream);
  const Header* uploaded = input.ptr<Header>();
  FitJob job{};
  job.batch = {uploaded->images,
               2,
               {&uploaded->pair, sizeof(PairRow), 1, 1},
               {nullptr, 0, count, 1},
               {uploaded->cameras, sizeof(Camera), 2, 1},
               {output.data + sizeof(Fit), 1, count, 1}};
  job.settings = settings;
  job.kind = kind;
  job.maskBit = 1;
  job.fits = output.ptr<Fit>();
  run(detail::contextOf(stream), job);

  cv::Mat result;
  output.download(result, stream);
  Fit& fit = *result.ptr<Fit>();
  mask = cv::Mat(count, 1, CV_8U, result.data + sizeof(Fit)).clone();
  if (fit.inliers == 0) return {};
  const Frames shifts{{origins[0].x, origins[0].y, 1, 1}, {origins[1].x, origins[1].y, 1, 1}};
  if (kind != Kind::Essential) {
    fit.matrix = kind == Kind::Fundamental ? Fundamental::inPixels(fit.matrix, shifts)
                                           : TransferModel::inPixels(fit.matrix, shifts);
  }
  return cv::Mat(3, 3, CV_64F, fit.matrix.at).clone();
}

}  // namespace annex::geometry
