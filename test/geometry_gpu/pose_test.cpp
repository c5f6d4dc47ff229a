// solvePnPRansac() against OpenCV's, and the batch of poses.
#include <opencv2/core/affine.hpp>

#include <annex/geometry_gpu.hpp>

#include "support/backend_test.hpp"
#include "support/pose_problem.hpp"
#include "support/scene.hpp"

namespace annex::test {
namespace {

ANNEX_SUITE(Pnp);

TEST_P(Pnp, FindsThePoseAtLeastAsOftenAsOpenCv) {
  for (const bool isPlanar : {false, true}) {
    for (const auto& [count, right] :
         {std::pair(6, 6), {8, 6}, {20, 10}, {100, 20}, {100, 90}, {1500, 450}}) {
      int ours = 0;
      int theirs = 0;
      constexpr int kTrials = 20;
      for (int seed = 1; seed <= kTrials; ++seed) {
        const PoseProblem p(count, right, isPlanar, seed);
        cv::Vec3d r;
        cv::Vec3d t;
        ours += annex::solvePnPRansac(p.points, p.pixels, p.camera, cv::noArray(), r, t) &&
                        p.isNear(r, t)
                    ? 1
                    : 0;
        theirs +=
            cv::solvePnPRansac(p.points, p.pixels, p.camera, cv::noArray(), r, t) && p.isNear(r, t)
                ? 1
                : 0;
      }
      EXPECT_GE(ours, std::max(theirs, kTrials / 2))
          << right << " of " << count << (isPlanar ? " on a plane" : "");
    }
  }
}

TEST_P(Pnp, GivesOpenCvsAnswerThroughAnyLens) {
  for (const std::vector<double>& lens : std::vector<std::vector<double>>{
           {}, {-0.3, 0.1, 0.002, -0.001}, {0.2, 0.1, 0, 0, 0.01, 0.4, 0.1, 0}}) {
    const PoseProblem p(301, 240, false, 3, lens);
    cv::Mat points;
    cv::Mat(p.points).reshape(1, 301).convertTo(points, CV_32F);
    cv::Mat r;
    cv::Mat t;
    cv::Mat inliers;
    Stream stream;
    ASSERT_TRUE(annex::solvePnPRansac(asRegion(points), GpuMat(p.pixels, stream), p.camera, lens, r,
                                      t, false, 100, 4, 0.99, inliers, cv::SOLVEPNP_ITERATIVE,
                                      stream));
    cv::Mat expectedR;
    cv::Mat expectedT;
    cv::solvePnP(points.rowRange(0, 240), std::vector(p.pixels.begin(), p.pixels.begin() + 240),
                 p.camera, lens, expectedR, expectedT);
    // A tenth of what the noise causes.
    EXPECT_LT(cv::norm(r, expectedR), 5e-5);
    EXPECT_LT(cv::norm(t, expectedT), 2e-4);
    EXPECT_EQ(inliers.size(), cv::Size(1, 240));
    EXPECT_EQ(inliers.at<int>(239), 239);
  }
}

TEST_P(Pnp, UsesAGuessAndKeepsItsType) {
  const PoseProblem p(2000, 60, false, 4);
  cv::Mat r = cv::Mat(cv::Vec3f(p.turn * 1.003)).t();
  cv::Mat t(cv::Vec3f(p.shift), true);
  ASSERT_TRUE(annex::solvePnPRansac(p.points, p.pixels, p.camera, cv::noArray(), r, t, true));
  EXPECT_EQ(r.size(), cv::Size(3, 1));
  EXPECT_EQ(t.type(), CV_32F);
  EXPECT_TRUE(p.isNear(r, t, 0.005));
}

TEST_P(Pnp, TakesMapCoordinatesAndStrayPoints) {
  PoseProblem p(60, 50, false, 5);
  const cv::Vec3d offset(5e5, 5e6, 100);
  for (cv::Point3d& point : p.points) point += cv::Point3d(offset);
  p.points[3] = {1e12, 0, 0};
  p.points[4] = {0, 0, 0};
  p.points[5].x = p.pixels[6].y = NAN;
  cv::Vec3d r;
  cv::Vec3d t;
  std::vector<int> inliers;
  ASSERT_TRUE(annex::solvePnPRansac(p.points, p.pixels, p.camera, cv::noArray(), r, t, false, 100,
                                    3, 0.99, inliers));
  EXPECT_TRUE(p.isNear(r, cv::Affine3d(r, t) * offset, 0.005));
  EXPECT_EQ(inliers.size(), 46U);
}

TEST_P(Pnp, FindsNothingInRandomPixels) {
  cv::Vec3d r;
  cv::Vec3d t;
  int found = 0;
  for (int seed = 1; seed <= 40; ++seed) {
    const PoseProblem p(seed % 2 == 0 ? 1000 : 30, 0, false, seed);
    found += annex::solvePnPRansac(p.points, p.pixels, p.camera, cv::noArray(), r, t) ? 1 : 0;
  }
  EXPECT_LE(found, 1);
  for (const int count : {3, 4, 5}) {
    const PoseProblem p(count, count, false, 2);
    EXPECT_EQ(
        annex::solvePnPRansac(p.points, p.pixels, p.camera, cv::noArray(), r, t) && p.isNear(r, t),
        count > 3);
  }
  const PoseProblem p(9, 9, false, 2);
  EXPECT_FALSE(annex::solvePnPRansac(cv::Mat(), cv::Mat(), p.camera, cv::noArray(), r, t));
  EXPECT_FALSE(
      annex::solvePnPRansac(std::vector<cv::Point3d>(9), p.pixels, p.camera, cv::noArray(), r, t));
  EXPECT_TRUE(failsWith("9 object points but 0", [&] {
    annex::solvePnPRansac(p.points, cv::Mat(), p.camera, cv::noArray(), r, t);
  }));
}

TEST_P(Pnp, ABatchGivesEachImageItsOwnResult) {
  std::vector<PoseProblem> problems;
  std::vector<int> starts{0};
  std::vector<cv::Point3d> points;
  std::vector<cv::Point2f> pixels;
  for (const int count : {77, 2, 1301, 30}) {
    const PoseProblem& p = problems.emplace_back(count, count / 2, count == 30, count);
    points.insert(points.end(), p.points.begin(), p.points.end());
    pixels.insert(pixels.end(), p.pixels.begin(), p.pixels.end());
    starts.push_back(static_cast<int>(points.size()));
  }
  const cv::Mat camera = cv::Mat(problems[0].camera).reshape(1, 1);
  Stream stream;
  GpuMat onDevice;
  cv::Mat_<uchar> mask;
  estimatePosesAsync(GpuMat(starts, stream), GpuMat(points, stream), pixels, camera, onDevice, mask,
                     {}, stream);
  cv::Mat_<double> poses;
  onDevice.download(poses, stream);
  EXPECT_TRUE(std::isnan(poses(1, 0)));
  for (const int i : {0, 2, 3}) {
    EXPECT_TRUE(problems[i].isNear(cv::Vec3d(poses[i]), cv::Vec3d(poses[i] + 3)));
    EXPECT_NEAR(cv::countNonZero(mask.rowRange(starts[i], starts[i + 1])),
                (starts[i + 1] - starts[i]) * 0.5, 1);
    cv::Mat alone;
    estimatePosesAsync(std::vector<int>{starts[i], starts[i + 1]}, points, pixels, camera, alone,
                       cv::noArray());
    EXPECT_EQ(cv::norm(alone, poses.row(i)), 0);
  }
  starts[2] = 5;
  EXPECT_TRUE(failsWith("start 2 is 5",
                        [&] { estimatePosesAsync(starts, points, pixels, camera, poses, mask); }));
  estimatePosesAsync(cv::Mat(), cv::Mat(), cv::Mat(), camera, poses, mask);
  EXPECT_TRUE(poses.empty());
}

}  // namespace
}  // namespace annex::test
