// estimatePosesAsync() and triangulateTracksAsync(): check the arrays, and enqueue the work.
#include <optional>

#include <annex/detail/device_array.hpp>
#include <annex/geometry_gpu.hpp>

#include "pose/jobs.hpp"
#include "rows.hpp"

namespace annex {
namespace geometry {
namespace {

// Rows of N floats or of N doubles, on the stream's back end.
template <int N>
struct NumberRows {
  NumberRows(cv::InputArray array, const char* owner, const char* name, Stream& stream) {
    const auto take = [&](const auto& rows, size_t size) {
      mat = rows.mat;
      numbers = {mat.data, rows.view.step, size, rows.view.rows, size == sizeof(double)};
    };
    if (!array.empty() && array.depth() == CV_64F) {
      take(Rows<cv::Vec<double, N>>(array, CV_64F, owner, name, stream), sizeof(double));
    } else {
      take(Rows<cv::Vec<float, N>>(array, CV_32F, owner, name, stream), sizeof(float));
    }
  }

  GpuMat mat;
  Numbers numbers{};
};

// The arguments that both batches have.
class RunArguments {
 public:
  RunArguments(const char* owner, cv::InputArray starts, cv::InputArray pixels,
               cv::InputArray cameras, cv::OutputArray mask, double threshold, Stream& stream)
      : owner_(owner),
        starts_(starts, CV_32S, owner, "starts", stream),
        pixels_(pixels, owner, "pixels", stream),
        cameras_(cameras, CV_64F, owner, "cameras", stream),
        usedMask_(mask.needed() ? mask : cv::_OutputArray(ownMask_)),
        threshold_(threshold),
        stream_(stream) {
    detail::requireRange(owner, "options.threshold", threshold, 1e-12, 1e12);
    validateCameras(cameras_.onHost, owner);
    for (int i = 0, last = 0; i < starts_.onHost.rows; last = starts_.onHost(i++, 0)) {
      detail::require(starts_.onHost(i, 0) >= last && starts_.onHost(i, 0) <= rows(), owner,
                      ": start ", i, " is ", starts_.onHost(i, 0), " but must be from ", last,
                      " to ", rows(), ", the number of pixels");
    }
  }

  int items() const { return std::max(starts_.view.rows - 1, 0); }
  int rows() const { return pixels_.numbers.count; }

  // Makes the mask, so it comes after all other checks.
  PixelRuns begin(int images) {
    detail::require(cameras_.view.rows == images || cameras_.view.rows == 1, owner_, ": there are ",
                    cameras_.view.rows, " cameras for ", images, " images");
    mask_.emplace(usedMask_, cv::Size(1, rows()), CV_8U, stream_, "mask");
    mask_->mat().setTo(0, stream_);
    return {starts_.view, pixels_.numbers, cameras_.view, detail::viewOf<uint8_t>(mask_->mat()),
            threshold_};
  }

  void finish() {
    if (mask_) mask_->finish();
  }

 private:
  const char* owner_;
  Rows<int> starts_;
  NumberRows<2> pixels_;
  Rows<Camera> cameras_;
  GpuMat ownMask_;
  cv::_OutputArray usedMask_;
  std::optional<detail::Output> mask_;
  double threshold_;
  Stream& stream_;
};

}  // namespace
}  // namespace geometry

void estimatePosesAsync(cv::InputArray starts, cv::InputArray points, cv::InputArray pixels,
                        cv::InputArray cameras, cv::OutputArray poses, cv::OutputArray mask,
                        const PoseOptions& options, Stream& stream) {
  using namespace geometry;
  const char* owner = "estimatePoses";
  detail::requireRange(owner, "options.confidence", options.confidence, 0, 1);
  detail::requireRange(owner, "options.maxIterations", options.maxIterations, 1, INT_MAX);
  detail::requireRange(owner, "options.minInliers", options.minInliers, 0, INT_MAX);
  RunArguments runs(owner, starts, pixels, cameras, mask, options.threshold, stream);
  const NumberRows<3> places(points, owner, "points", stream);
  detail::require(places.numbers.count == runs.rows(), owner, ": there are ", places.numbers.count,
                  " points but ", runs.rows(), " pixels");
  const PixelRuns common = runs.begin(runs.items());
  detail::Output found(poses, {6, runs.items()}, CV_64F, stream, "estimatePoses: poses");
  if (runs.items() > 0) {
    run(detail::contextOf(stream), PoseJob{common,
                                           places.numbers,
                                           detail::viewOf<PoseRow>(found.mat()),
                                           options.confidence,
                                           options.maxIterations,
                                           options.minInliers,
                                           options.seed,
                                           false,
                                           {}});
  }
  runs.finish();
  if (poses.needed()) found.finish();
}

void triangulateTracksAsync(cv::InputArray starts, cv::InputArray images, cv::InputArray pixels,
                            cv::InputArray cameras, cv::InputArray poses, cv::OutputArray points,
                            cv::OutputArray mask, const TriangulationOptions& options,
                            Stream& stream) {
  using namespace geometry;
  const char* owner = "triangulateTracks";
  detail::requireRange(owner, "options.minAngle", options.minAngle, 0, 180);
  RunArguments runs(owner, starts, pixels, cameras, mask, options.threshold, stream);
  const Rows<int> imageRows(images, CV_32S, owner, "images", stream);
  const Rows<PoseRow> poseRows(poses, CV_64F, owner, "poses", stream);
  detail::require(imageRows.view.rows == runs.rows(), owner, ": there are ", imageRows.view.rows,
                  " images of observations but ", runs.rows(), " pixels");
  for (int i = 0; i < imageRows.onHost.rows; ++i) {
    const int image = imageRows.onHost(i, 0);
    detail::require(image >= 0 && image < poseRows.view.rows, owner, ": observation ", i,
                    " is of image ", image, " but there are ", poseRows.view.rows, " poses");
  }
  const PixelRuns common = runs.begin(poseRows.view.rows);
  detail::Output found(points, {3, runs.items()}, CV_64F, stream, "triangulateTracks: points");
  if (runs.items() > 0) {
    detail::Context& context = detail::contextOf(stream);
    const detail::Array<Viewpoint> viewpoints(context, poseRows.view.rows + 1);
    // Two equal rays must not pass for an angle of 0, however they are rounded.
    const double cosine = std::min(std::cos(options.minAngle * CV_PI / 180), 1 - 1e-15);
    run(context, TrackJob{common, imageRows.view, poseRows.view, viewpoints.data(),
                          detail::viewOf<Vec3<double>>(found.mat()), cosine});
  }
  runs.finish();
  if (points.needed()) found.finish();
}

}  // namespace annex
