// The adjuster must reach the minimum that Ceres finds.
#include "reference/ceres_bundle.hpp"
#include "support/backend_test.hpp"

namespace annex::test {
namespace {

ANNEX_SUITE(BundleAndCeres);

void expectCeresMinimum(const BundleProblem& start, BundleOptions options) {
  const double best = adjustWithCeres(start, options);
  options.tolerance = 1e-8;
  options.maxIterations = 300;
  for (const auto solver :
       {BundleOptions::Solver::Cholesky, BundleOptions::Solver::ConjugateGradients}) {
    options.solver = solver;
    BundleProblem problem = start;
    const BundleSummary summary = problem.adjust(options);
    EXPECT_NEAR(summary.costs.front() / start.cost(options), 1, 1e-9);
    EXPECT_NEAR(summary.costs.back() / problem.cost(options), 1, 1e-9);
    // The robust losses converge only linearly, in both programs.
    EXPECT_NEAR(summary.costs.back() / best, 1,
                options.loss == BundleOptions::Loss::None ? 1e-4 : 5e-4)
        << "solver " << static_cast<int>(solver);
  }
}

TEST_P(BundleAndCeres, AgreeForEachModelAndLoss) {
  for (const int model : {0, 1, 2, 3, 4, 5, 6, static_cast<int>(CameraModel::Bal)}) {
    for (const int loss : {0, 1, 2}) {
      SCOPED_TRACE(cv::format("model %d, loss %d", model, loss));
      BundleOptions options;
      options.loss = static_cast<BundleOptions::Loss>(loss);
      options.lossScale = 2;
      // The rational model's extra terms cancel each other, so it has no single minimum.
      if (static_cast<CameraModel>(model) == CameraModel::FullOpenCv)
        options.heldCameras = {BundleOptions::HoldDistortion};
      expectCeresMinimum(
          BundleProblem::make({7, 101, static_cast<CameraModel>(model), 1 + loss % 2, 0.02},
                              model + 1),
          options);
    }
  }
}

TEST_P(BundleAndCeres, AgreeWithACameraForEachImage) {
  for (const CameraModel model :
       {CameraModel::Bal, CameraModel::SimpleRadial, CameraModel::Pinhole})
    expectCeresMinimum(BundleProblem::make({9, 150, model, 9}, 3), {});
}

TEST_P(BundleAndCeres, AgreeWithHeldParameters) {
  cv::RNG rng(5);
  for (int trial = 0; trial < 6; ++trial) {
    SCOPED_TRACE(trial);
    const BundleProblem problem = BundleProblem::make(
        {8, 120, trial % 2 == 0 ? CameraModel::Radial : CameraModel::OpenCv, 3}, trial + 20);
    BundleOptions options;
    options.heldCameras = {rng.uniform(0, 8), rng.uniform(0, 8), rng.uniform(0, 8)};
    for (size_t i = 0; i < problem.poses.size(); ++i)
      options.heldImages.push_back(rng.uniform(0, 8) % 5 % 4);
    for (size_t i = 0; i < problem.points.size(); ++i)
      options.heldPoints.push_back(rng.uniform(0, 10) == 0 ? 1 : 0);
    expectCeresMinimum(problem, options);
  }
}

TEST_P(BundleAndCeres, AgreeWithPriorsOnPositions) {
  const BundleProblem problem = BundleProblem::make({}, 7);
  BundleOptions options;
  for (int image = 0; image < 8; ++image) {
    const cv::Vec3d place = problem.centreOf(image) * 1.02;
    options.positionPriors.emplace_back(place[0] + 0.1, place[1], place[2], 0.01, 0.02, 0.05);
  }
  expectCeresMinimum(problem, options);
}

TEST_P(BundleAndCeres, AgreeOnAStraightDriveWithOneCamera) {
  expectCeresMinimum(BundleProblem::make({40, 500, CameraModel::SimpleRadial, 1, 0, true}, 9), {});
}

}  // namespace
}  // namespace annex::test
