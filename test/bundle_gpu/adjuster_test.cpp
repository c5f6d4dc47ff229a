// The adjuster's promises, and awkward problems.
#include <opencv2/core/affine.hpp>

#include "support/backend_test.hpp"
#include "support/bundle_problem.hpp"
#include "support/scene.hpp"

namespace annex::test {
namespace {

ANNEX_SUITE(Bundle);

constexpr BundleOptions::Solver kSolvers[] = {BundleOptions::Solver::Cholesky,
                                              BundleOptions::Solver::ConjugateGradients};

BundleOptions with(BundleOptions::Solver solver) {
  BundleOptions options;
  options.solver = solver;
  return options;
}

TEST_P(Bundle, GivesTheSameBytesFromAnyKindOfArray) {
  for (const auto solver : kSolvers) {
    const BundleProblem start = BundleProblem::make({13, 333, CameraModel::OpenCv, 2}, 1);
    BundleProblem expected = start;
    std::vector<float> errors;
    const BundleSummary summary = expected.adjust(with(solver), errors);
    EXPECT_EQ(summary.reason, BundleSummary::Stop::Converged);
    EXPECT_TRUE(std::is_sorted(summary.costs.rbegin(), summary.costs.rend()));
    ASSERT_EQ(errors.size(), start.pixels.size());
    for (size_t i = 0; i < errors.size(); ++i) ASSERT_NEAR(errors[i], expected.errorOf(i), 1e-5);

    Stream stream;
    const auto rowsOf = [](const auto& list) {
      return asRegion(cv::Mat(list).reshape(1, static_cast<int>(list.size())));
    };
    std::vector<Camera> cameras = start.cameras;
    GpuMat poses(rowsOf(start.poses), stream);
    GpuMat points(rowsOf(start.points), stream);
    BundleAdjuster(with(solver))
        .adjust(cameras, start.imageCameras, poses, points,
                GpuMat(rowsOf(start.observations), stream), rowsOf(start.pixels), cv::noArray(),
                stream);
    cv::Mat found;
    points.download(found, stream);
    EXPECT_EQ(cv::norm(found, rowsOf(expected.points)), 0);
    poses.download(found, stream);
    EXPECT_EQ(cv::norm(found, rowsOf(expected.poses)), 0);
    EXPECT_EQ(cameras[1].parameters, expected.cameras[1].parameters);

    cameras = start.cameras;
    cv::Mat region = rowsOf(start.points);
    BundleAdjuster(with(solver))
        .adjust(cameras, start.imageCameras, rowsOf(start.poses), region, start.observations,
                start.pixels);
    EXPECT_EQ(cv::norm(region, rowsOf(expected.points)), 0);
  }
}

TEST_P(Bundle, LeavesWhatIsHeld) {
  const BundleProblem start = BundleProblem::make({4, 50}, 2);
  BundleProblem problem = start;
  BundleOptions options;
  options.heldImages = {BundleOptions::HoldPose, BundleOptions::HoldRotation,
                        BundleOptions::HoldPosition, 0};
  options.heldCameras = {BundleOptions::HoldCamera};
  options.heldPoints.resize(50);
  options.heldPoints[7] = 1;
  problem.adjust(options);
  EXPECT_EQ(problem.poses[0], start.poses[0]);
  EXPECT_EQ(cv::Vec3d(problem.poses[1].val), cv::Vec3d(start.poses[1].val));
  EXPECT_LT(cv::norm(problem.centreOf(2) - start.centreOf(2)), 1e-12);
  EXPECT_EQ(problem.cameras[0].parameters, start.cameras[0].parameters);
  EXPECT_EQ(problem.points[7], start.points[7]);

  options.heldImages = {BundleOptions::HoldPose};
  options.heldPoints.clear();
  problem = start;
  EXPECT_LT(problem.adjust(options).costs.back(), start.cost());
  EXPECT_EQ(problem.poses, start.poses);
}

TEST_P(Bundle, DegenerateItemsHarmNoOther) {
  for (const auto solver : kSolvers) {
    BundleProblem clean = BundleProblem::make({}, 3);
    BundleProblem problem = clean;
    const auto add = [&](const cv::Vec3d& place, const std::vector<int>& images) {
      const cv::Vec6d& pose = problem.poses[0];
      problem.points.push_back(cv::Affine3d(cv::Vec3d(pose.val), cv::Vec3d(pose.val + 3)).inv() *
                               place);
      for (const int image : images) {
        problem.observations.emplace_back(image, static_cast<int>(problem.points.size()) - 1);
        problem.pixels.emplace_back(500, 400);
      }
    };
    add({0, 0, 1}, {});
    add({0.1, 0, 4}, {0});
    add({0, 0.1, 4}, {0, 0});
    add({0, 0, -3}, {0});
    add({1, 0, 0}, {0});
    add({0, 0, 1e12}, {0});
    problem.poses.emplace_back(0, 0, 0, 1, 2, 3);
    problem.imageCameras.push_back(0);
    std::vector<float> errors;
    const BundleSummary summary = problem.adjust(with(solver), errors);
    EXPECT_EQ(summary.ignored, 2);
    EXPECT_EQ(errors[errors.size() - 2], INFINITY);
    EXPECT_NEAR(summary.costs.back() / clean.adjust(with(solver)).costs.back(), 1, 1e-3);
    EXPECT_EQ(problem.poses.back(), cv::Vec6d(0, 0, 0, 1, 2, 3));
  }
}

TEST_P(Bundle, TakesMapCoordinates) {
  BundleProblem near = BundleProblem::make({}, 4);
  BundleProblem far = near;
  const cv::Vec3d offset(5e5, 5e6, 300);
  for (cv::Vec3d& point : far.points) point += offset;
  for (cv::Vec6d& pose : far.poses) {
    const cv::Vec3d shift = cv::Affine3d(cv::Vec3d(pose.val), cv::Vec3d(pose.val + 3)) * -offset;
    std::copy_n(shift.val, 3, pose.val + 3);
  }
  far.adjust({});
  EXPECT_NEAR(far.cost() / near.adjust({}).costs.back(), 1, 1e-4);
}

TEST_P(Bundle, CanBeCancelled) {
  BundleProblem problem = BundleProblem::make({}, 5);
  BundleAdjuster adjuster;
  adjuster.setProgressCallback([](const ProgressReport& report) { return report.done < 2; });
  const BundleSummary summary =
      adjuster.adjust(problem.cameras, cv::noArray(), problem.poses, problem.points,
                      problem.observations, problem.pixels);
  EXPECT_EQ(summary.reason, BundleSummary::Stop::Cancelled);
  ASSERT_EQ(summary.costs.size(), 3U);
  EXPECT_NEAR(problem.cost() / summary.costs[2], 1, 1e-9);
}

TEST_P(Bundle, NamesWhatIsWrong) {
  const auto failsAfter = [](const std::string& words,
                             const std::function<void(BundleProblem&)>& spoil) {
    BundleProblem problem = BundleProblem::make({}, 6);
    spoil(problem);
    return failsWith(words, [&] { problem.adjust({}); });
  };
  EXPECT_TRUE(failsAfter("observation 17 is of image 8",
                         [](BundleProblem& p) { p.observations[17][0] = 8; }));
  EXPECT_TRUE(failsAfter("observation 3 is of point -1",
                         [](BundleProblem& p) { p.observations[3][1] = -1; }));
  EXPECT_TRUE(
      failsAfter("observation 99 is not finite", [](BundleProblem& p) { p.pixels[99][1] = NAN; }));
  EXPECT_TRUE(
      failsAfter("point 5, which is not finite", [](BundleProblem& p) { p.points[5][2] = NAN; }));
  EXPECT_TRUE(failsAfter("pose of image 2", [](BundleProblem& p) { p.poses[2][4] = HUGE_VAL; }));
  EXPECT_TRUE(failsAfter("has camera 4", [](BundleProblem& p) { p.imageCameras[1] = 4; }));
  EXPECT_TRUE(failsAfter("pixels must have a row", [](BundleProblem& p) { p.pixels.pop_back(); }));
  EXPECT_EQ(BundleProblem().adjust({}).costs, std::vector<double>{0});
}

}  // namespace
}  // namespace annex::test
