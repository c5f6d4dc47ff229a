#include "reference/ceres_bundle.hpp"

#include <ceres/autodiff_cost_function.h>
#include <ceres/loss_function.h>
#include <ceres/manifold.h>
#include <ceres/normal_prior.h>
#include <ceres/problem.h>
#include <ceres/rotation.h>
#include <ceres/solver.h>

namespace annex::test {
namespace {

constexpr int kMostParameters = 12;

// A pose is a rotation vector and the camera's centre.
struct Reprojection {
  template <typename T>
  bool operator()(const T* camera, const T* pose, const T* point, T* residual) const {
    const T offset[3] = {point[0] - pose[3], point[1] - pose[4], point[2] - pose[5]};
    T place[3];
    ceres::AngleAxisRotatePoint(pose, offset, place);
    projectPlainly(model, camera, place, residual);
    for (int axis = 0; axis < 2; ++axis) residual[axis] -= pixel[axis];
    return true;
  }

  CameraModel model;
  cv::Vec2d pixel;
};

// With the intrinsics in the pose's block, which is the layout that Ceres' fastest code expects.
struct BalReprojection {
  template <typename T>
  bool operator()(const T* image, const T* point, T* residual) const {
    return Reprojection{CameraModel::Bal, pixel}(image + 6, image, point, residual);
  }

  cv::Vec2d pixel;
};

struct StopAt : ceres::IterationCallback {
  explicit StopAt(double value) : enough(value) {}
  ceres::CallbackReturnType operator()(const ceres::IterationSummary& now) override {
    return now.cost <= enough ? ceres::SOLVER_TERMINATE_SUCCESSFULLY : ceres::SOLVER_CONTINUE;
  }
  double enough;
};

template <typename T>
int entryOf(const std::vector<T>& list, size_t index) {
  return list.empty() ? 0 : list[index % list.size()];
}

// isHeld(i) says which of a block's values stay as they are.
template <typename IsHeld>
void hold(ceres::Problem& problem, double* block, IsHeld isHeld) {
  if (!problem.HasParameterBlock(block)) return;
  const int size = problem.ParameterBlockSize(block);
  std::vector<int> held;
  for (int i = 0; i < size; ++i) {
    if (isHeld(i)) held.push_back(i);
  }
  if (static_cast<int>(held.size()) == size) return problem.SetParameterBlockConstant(block);
  if (!held.empty()) problem.SetManifold(block, new ceres::SubsetManifold(size, held));
}

ceres::LossFunction* makeLoss(const BundleOptions& options) {
  if (options.loss == BundleOptions::Loss::Huber) return new ceres::HuberLoss(options.lossScale);
  return options.loss == BundleOptions::Loss::Cauchy ? new ceres::CauchyLoss(options.lossScale)
                                                     : nullptr;
}

}  // namespace

double adjustWithCeres(BundleProblem problem, const BundleOptions& options, double enough) {
  const CameraModel model = problem.cameras[0].model;
  const bool isBal = model == CameraModel::Bal && problem.cameras.size() == problem.poses.size();
  const std::vector<double> ideal = Camera::ideal(model, {2, 2}, 7).parameters;
  for (Camera& camera : problem.cameras) camera.parameters.resize(kMostParameters);
  std::vector<cv::Vec<double, 9>> images(problem.poses.size());
  for (size_t i = 0; i < images.size(); ++i) {
    std::copy_n(problem.poses[i].val, 3, images[i].val);
    std::copy_n(problem.centreOf(static_cast<int>(i)).val, 3, images[i].val + 3);
    std::copy_n(problem.cameras[problem.imageCameras[i]].parameters.data(), 3, images[i].val + 6);
  }
  ceres::Problem terms;
  ceres::LossFunction* loss = makeLoss(options);
  for (size_t i = 0; i < problem.observations.size(); ++i) {
    const int image = problem.observations[i][0];
    double* point = problem.points[problem.observations[i][1]].val;
    if (isBal) {
      terms.AddResidualBlock(new ceres::AutoDiffCostFunction<BalReprojection, 2, 9, 3>(
                                 new BalReprojection{problem.pixels[i]}),
                             loss, images[image].val, point);
    } else {
      terms.AddResidualBlock(
          new ceres::AutoDiffCostFunction<Reprojection, 2, kMostParameters, 6, 3>(
              new Reprojection{model, problem.pixels[i]}),
          loss, problem.cameras[problem.imageCameras[image]].parameters.data(), images[image].val,
          point);
    }
  }
  for (size_t i = 0; i < options.positionPriors.size(); ++i) {
    ceres::Matrix weights = ceres::Matrix::Zero(3, 6);
    ceres::Vector mean = ceres::Vector::Zero(6);
    for (int axis = 0; axis < 3; ++axis) {
      weights(axis, 3 + axis) = 1 / options.positionPriors[i][3 + axis];
      mean(3 + axis) = options.positionPriors[i][axis];
    }
    terms.AddResidualBlock(new ceres::NormalPrior(weights, mean), nullptr, images[i].val);
  }
  for (size_t i = 0; i < images.size(); ++i)
    hold(terms, images[i].val,
         [&](int k) { return (entryOf(options.heldImages, i) >> (k / 3) & 1) != 0; });
  for (size_t i = 0; i < problem.points.size(); ++i)
    hold(terms, problem.points[i].val,
         [&](int /*k*/) { return entryOf(options.heldPoints, i) != 0; });
  for (size_t i = 0; i < problem.cameras.size(); ++i) {
    hold(terms, problem.cameras[i].parameters.data(), [&](size_t k) {
      if (k >= ideal.size()) return true;
      const int flag = ideal[k] == 7   ? BundleOptions::HoldFocalLength
                       : ideal[k] == 1 ? BundleOptions::HoldPrincipalPoint
                                       : BundleOptions::HoldDistortion;
      return (entryOf(options.heldCameras, i) & flag) != 0;
    });
  }

  ceres::Solver::Options settings;
  settings.linear_solver_type = images.size() <= 400 ? ceres::DENSE_SCHUR : ceres::ITERATIVE_SCHUR;
  settings.preconditioner_type = ceres::SCHUR_JACOBI;
  settings.max_num_iterations = 200;
  settings.function_tolerance = 1e-9;
  settings.num_threads = enough > 0 ? cv::getNumThreads() : 1;
  settings.logging_type = ceres::SILENT;
  StopAt stop(enough);
  settings.callbacks = {&stop};
  ceres::Solver::Summary summary;
  ceres::Solve(settings, &terms, &summary);
  return summary.final_cost;
}

}  // namespace annex::test
