#include <annex/bundle_gpu.hpp>

#include "module.hpp"
#include "watch.hpp"

namespace annex::python {
namespace {

// The summary; the cameras; and the poses, the points and the errors.
using Adjusted = std::tuple<BundleSummary, std::vector<Camera>, std::vector<Array>>;

Adjusted adjustBundle(std::vector<Camera> cameras, const Array& imageCameras, const Array& poses,
                      const Array& points, const Array& observations, const Array& pixels,
                      BundleOptions options, const Array& heldPoints, const Array& priors,
                      const Reporter& reporter, Queue& queue) {
  options.heldPoints.assign(heldPoints.host.data, heldPoints.host.data + heldPoints.host.total());
  for (int i = 0; i < priors.host.rows; ++i)
    options.positionPriors.emplace_back(priors.host.ptr<double>(i));
  const cv::Mat newPoses = queue.onHost(poses).clone();
  Array newPoints = queue.output();
  if (newPoints.isOnDevice) queue.onBackend(points).copyTo(newPoints.device, queue.stream());
  if (!newPoints.isOnDevice) newPoints.host = points.host.clone();
  Array errors = queue.output();
  BundleAdjuster adjuster(std::move(options));
  const BundleSummary summary = watch(reporter, [&](const ProgressCallback& report) {
    adjuster.setProgressCallback(report);
    return adjuster.adjust(cameras, imageCameras.in(), newPoses, newPoints.out(), observations.in(),
                           pixels.in(), errors.out(), queue.stream());
  });
  return {summary, cameras, {queue.give(newPoses), newPoints, errors}};
}

}  // namespace

void bindBundle(nb::module_& module) {
  nb::class_<Camera>(module, "Camera")
      .def("__init__",
           [](Camera* self, const std::string& model, int width, int height,
              std::vector<double> parameters) {
             const CameraModel kind = cv::toUpperCase(model) == Camera::nameOf(CameraModel::Bal)
                                          ? CameraModel::Bal
                                          : Camera::modelNamed(model);
             new (self) Camera{kind, {width, height}, std::move(parameters), false};
           })
      .def("fields", [](const Camera& self) {
        return std::tuple(Camera::nameOf(self.model), self.size.width, self.size.height,
                          self.parameters);
      });
  nb::enum_<BundleOptions::Loss>(module, "BundleLoss")
      .value("NONE", BundleOptions::Loss::None)
      .value("HUBER", BundleOptions::Loss::Huber)
      .value("CAUCHY", BundleOptions::Loss::Cauchy);
  nb::enum_<BundleOptions::Solver>(module, "BundleSolver")
      .value("AUTO", BundleOptions::Solver::Auto)
      .value("CHOLESKY", BundleOptions::Solver::Cholesky)
      .value("CG", BundleOptions::Solver::ConjugateGradients);
  nb::enum_<BundleSummary::Stop>(module, "BundleStop")
      .value("CONVERGED", BundleSummary::Stop::Converged)
      .value("ITERATIONS", BundleSummary::Stop::Iterations)
      .value("CANCELLED", BundleSummary::Stop::Cancelled)
      .value("NO_PROGRESS", BundleSummary::Stop::NoProgress);
  module.attr("HOLD_ROTATION") = int{BundleOptions::HoldRotation};
  module.attr("HOLD_POSITION") = int{BundleOptions::HoldPosition};
  module.attr("HOLD_FOCAL_LENGTH") = int{BundleOptions::HoldFocalLength};
  module.attr("HOLD_PRINCIPAL_POINT") = int{BundleOptions::HoldPrincipalPoint};
  module.attr("HOLD_DISTORTION") = int{BundleOptions::HoldDistortion};
  nb::class_<BundleOptions>(module, "BundleOptions")
      .def(nb::init<>())
      .def_rw("loss", &BundleOptions::loss)
      .def_rw("loss_scale", &BundleOptions::lossScale)
      .def_rw("max_iterations", &BundleOptions::maxIterations)
      .def_rw("tolerance", &BundleOptions::tolerance)
      .def_rw("solver", &BundleOptions::solver)
      .def_rw("held_images", &BundleOptions::heldImages)
      .def_rw("held_cameras", &BundleOptions::heldCameras);
  nb::class_<BundleSummary>(module, "BundleSummary")
      .def_ro("costs", &BundleSummary::costs)
      .def_ro("reason", &BundleSummary::reason)
      .def_ro("solver", &BundleSummary::solver)
      .def_ro("ignored", &BundleSummary::ignored);
  module.def("adjust_bundle", &adjustBundle, WithoutGil());
}

}  // namespace annex::python
