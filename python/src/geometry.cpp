#include <nanobind/stl/tuple.h>

#include <annex/geometry_gpu.hpp>

#include "arrays.hpp"
#include "module.hpp"

namespace annex::python {
namespace {

// The arguments of all of OpenCV's estimators. Each takes those that it has.
struct Request {
  int method;
  double threshold;
  double confidence;
  int iterations;
  int refinements;
  // The seed and the sampler, if the caller gave UsacParams.
  std::optional<std::pair<int, int>> usac;

  cv::UsacParams params() const {
    cv::UsacParams result;
    result.threshold = threshold;
    result.confidence = confidence;
    result.maxIterations = iterations;
    const auto [seed, sampler] = usac.value_or(std::pair(0, 0));
    result.randomGeneratorState = seed;
    result.sampler = static_cast<cv::SamplingMethod>(sampler);
    return result;
  }
};

// `cameras` is empty, one camera matrix, or the matrix and the distortion of each of two.
cv::Mat estimate(const std::string& model, cv::InputArray p, cv::InputArray q,
                 const std::vector<cv::Mat>& cameras, const Request& r, cv::OutputArray mask,
                 Stream& stream) {
  if (model == "homography") {
    if (r.usac) return annex::findHomography(p, q, mask, r.params(), stream);
    return annex::findHomography(p, q, r.method, r.threshold, mask, r.iterations, r.confidence,
                                 stream);
  }
  if (model == "fundamental") {
    if (r.usac) return annex::findFundamentalMat(p, q, mask, r.params(), stream);
    return annex::findFundamentalMat(p, q, r.method, r.threshold, r.confidence, r.iterations, mask,
                                     stream);
  }
  if (model == "affine") {
    if (r.usac) return annex::estimateAffine2D(p, q, mask, r.params(), stream);
    return annex::estimateAffine2D(p, q, mask, r.method, r.threshold, r.iterations, r.confidence,
                                   r.refinements, stream);
  }
  if (model == "similarity")
    return annex::estimateAffinePartial2D(p, q, mask, r.method, r.threshold, r.iterations,
                                          r.confidence, r.refinements, stream);
  const auto& c = cameras;
  if (c.size() == 1)
    return annex::findEssentialMat(p, q, c[0], r.method, r.confidence, r.threshold, r.iterations,
                                   mask, stream);
  if (r.usac)
    return annex::findEssentialMat(p, q, c[0], c[2], c[1], c[3], mask, r.params(), stream);
  return annex::findEssentialMat(p, q, c[0], c[1], c[2], c[3], r.method, r.confidence, r.threshold,
                                 mask, stream);
}

std::vector<cv::Mat> allOnHost(const std::vector<const Array*>& arrays, Queue& queue) {
  std::vector<cv::Mat> mats;
  mats.reserve(arrays.size());
  for (const Array* array : arrays) mats.push_back(queue.onHost(*array));
  return mats;
}

std::pair<Array, Array> fit(const std::string& model, const Array& p, const Array& q,
                            const std::vector<const Array*>& cameras, const Request& request,
                            Queue& queue) {
  cv::Mat mask;
  const cv::Mat found =
      estimate(model, p.in(), q.in(), allOnHost(cameras, queue), request, mask, queue.stream());
  return {queue.give(found), queue.give(mask)};
}

// The inliers; and R, t, the mask and, if `distance` is given, the points.
std::pair<int, std::vector<Array>> poseFrom(const Array& essential, const Array& p, const Array& q,
                                            const Array& camera, const Array& given,
                                            std::optional<double> distance, Queue& queue) {
  constexpr double kUsualDistance = 50;
  cv::Mat rotation;
  cv::Mat shift;
  cv::Mat points;
  cv::Mat mask = queue.onHost(given).clone();
  const int inliers =
      annex::recoverPose(queue.onHost(essential), p.in(), q.in(), queue.onHost(camera), rotation,
                         shift, distance.value_or(kUsualDistance), mask,
                         distance ? cv::_OutputArray(points) : cv::_OutputArray(), queue.stream());
  points.convertTo(points, CV_64F);
  return {inliers, {queue.give(rotation), queue.give(shift), queue.give(mask), queue.give(points)}};
}

// The inliers; and E, R, t and the mask.
std::pair<int, std::vector<Array>> findPose(const Array& p, const Array& q,
                                            const std::vector<const Array*>& cameras,
                                            const Request& request, const Array& given,
                                            Queue& queue) {
  const std::vector<cv::Mat> c = allOnHost(cameras, queue);
  cv::Mat essential;
  cv::Mat rotation;
  cv::Mat shift;
  cv::Mat mask = queue.onHost(given).clone();
  const int inliers = annex::recoverPose(p.in(), q.in(), c[0], c[1], c[2], c[3], essential,
                                         rotation, shift, request.method, request.confidence,
                                         request.threshold, mask, queue.stream());
  return {inliers,
          {queue.give(essential), queue.give(rotation), queue.give(shift), queue.give(mask)}};
}

// A row with the bytes of a TwoViewGeometry per pair, on the host, and the mask.
std::pair<Array, Array> verifyPairs(const std::vector<const Array*>& images, const Array& pairs,
                                    const Array& matches, const Array& cameras, TwoViewModel model,
                                    double epipolar, double transfer, double confidence,
                                    int iterations, int inliers, bool isSorted, uint32_t seed,
                                    Queue& queue) {
  std::vector<GpuMat> keypoints;
  keypoints.reserve(images.size());
  for (const Array* image : images) keypoints.push_back(queue.onBackend(*image));
  Array geometries;
  Array mask = queue.output();
  estimateTwoViewsAsync(
      keypoints, pairs.in(), matches.in(), cameras.in(), geometries.out(), mask.out(),
      {model, epipolar, transfer, confidence, iterations, inliers, isSorted, seed}, queue.stream());
  return {geometries, mask};
}

}  // namespace

void bindGeometry(nb::module_& module) {
  nb::enum_<TwoViewModel>(module, "TwoViewModel")
      .value("AUTO", TwoViewModel::Auto)
      .value("HOMOGRAPHY", TwoViewModel::Homography)
      .value("AFFINE", TwoViewModel::Affine)
      .value("SIMILARITY", TwoViewModel::Similarity)
      .value("FUNDAMENTAL", TwoViewModel::Fundamental)
      .value("ESSENTIAL", TwoViewModel::Essential);
  nb::enum_<TwoViewVerdict>(module, "TwoViewVerdict")
      .value("NONE", TwoViewVerdict::None)
      .value("PLANAR_OR_PANORAMIC", TwoViewVerdict::PlanarOrPanoramic)
      .value("UNCALIBRATED", TwoViewVerdict::Uncalibrated)
      .value("CALIBRATED", TwoViewVerdict::Calibrated);
  // What NumPy needs to read an array of TwoViewGeometry.
  module.attr("TWO_VIEW_BYTES") = sizeof(TwoViewGeometry);
  module.def("two_view_fields", [] {
    return std::vector<std::tuple<std::string, std::string, size_t>>{
        {"verdict", "i4", offsetof(TwoViewGeometry, verdict)},
        {"model", "i4", offsetof(TwoViewGeometry, model)},
        {"inliers", "i4", offsetof(TwoViewGeometry, inliers)},
        {"F", "(3,3)f8", offsetof(TwoViewGeometry, F)},
        {"E", "(3,3)f8", offsetof(TwoViewGeometry, E)},
        {"H", "(3,3)f8", offsetof(TwoViewGeometry, H)},
        {"R", "(3,3)f8", offsetof(TwoViewGeometry, R)},
        {"t", "3f8", offsetof(TwoViewGeometry, t)},
    };
  });
  const nb::arg any;
  nb::class_<Request>(module, "Request")
      .def(nb::init<int, double, double, int, int, std::optional<std::pair<int, int>>>(), any, any,
           any, any, any, nb::arg().none());
  module.def("fit_two_views", &fit, WithoutGil());
  module.def("pose_from", &poseFrom, any, any, any, any, any, nb::arg().none(), any, WithoutGil());
  module.def("find_pose", &findPose, WithoutGil());
  module.def("verify_pairs", &verifyPairs, WithoutGil());
}

}  // namespace annex::python
