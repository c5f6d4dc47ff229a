#include <annex/geometry_gpu.hpp>

#include "arrays.hpp"
#include "module.hpp"

namespace annex::python {
namespace {

// rvec, tvec and the inliers, which are empty if there is no pose. The guess is empty or has six
// values.
std::vector<Array> solvePose(const Array& points, const Array& pixels, const Array& camera,
                             const Array& distortion, std::vector<double> guess, int iterations,
                             float threshold, double confidence, int flags, Queue& queue) {
  const bool hasGuess = !guess.empty();
  guess.resize(6);
  const cv::Mat pose(6, 1, CV_64F, guess.data());
  cv::Mat turn = pose.rowRange(0, 3).clone();
  cv::Mat shift = pose.rowRange(3, 6).clone();
  cv::Mat inliers;
  annex::solvePnPRansac(points.in(), pixels.in(), camera.in(), distortion.in(), turn, shift,
                        hasGuess, iterations, threshold, confidence, inliers, flags,
                        queue.stream());
  return {queue.give(turn), queue.give(shift), queue.give(inliers)};
}

Array triangulatePairs(const Array& first, const Array& second, const Array& p, const Array& q,
                       Queue& queue) {
  return queue.result([&](cv::OutputArray points) {
    annex::triangulatePoints(first.in(), second.in(), p.in(), q.in(), points, queue.stream());
  });
}

std::pair<Array, Array> estimatePoses(const Array& starts, const Array& points, const Array& pixels,
                                      const Array& cameras, double threshold, double confidence,
                                      int iterations, int inliers, uint32_t seed, Queue& queue) {
  Array poses = queue.output();
  Array mask = queue.output();
  estimatePosesAsync(starts.in(), points.in(), pixels.in(), cameras.in(), poses.out(), mask.out(),
                     {threshold, confidence, iterations, inliers, seed}, queue.stream());
  return {poses, mask};
}

std::pair<Array, Array> triangulateTracks(const Array& starts, const Array& images,
                                          const Array& pixels, const Array& cameras,
                                          const Array& poses, double threshold, double angle,
                                          Queue& queue) {
  Array points = queue.output();
  Array mask = queue.output();
  triangulateTracksAsync(starts.in(), images.in(), pixels.in(), cameras.in(), poses.in(),
                         points.out(), mask.out(), {threshold, angle}, queue.stream());
  return {points, mask};
}

}  // namespace

void bindPose(nb::module_& module) {
  nb::dict methods;
  methods["SOLVEPNP_AP3P"] = static_cast<int>(cv::SOLVEPNP_AP3P);
  methods["SOLVEPNP_IPPE"] = static_cast<int>(cv::SOLVEPNP_IPPE);
  methods["SOLVEPNP_IPPE_SQUARE"] = static_cast<int>(cv::SOLVEPNP_IPPE_SQUARE);
  methods["SOLVEPNP_SQPNP"] = static_cast<int>(cv::SOLVEPNP_SQPNP);
  module.attr("later_pnp_methods") = methods;
  module.def("solve_pose", &solvePose, WithoutGil());
  module.def("triangulate_pairs", &triangulatePairs, WithoutGil());
  module.def("estimate_poses", &estimatePoses, WithoutGil());
  module.def("triangulate_tracks", &triangulateTracks, WithoutGil());
}

}  // namespace annex::python
