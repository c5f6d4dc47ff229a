// The functions with OpenCV's signatures, against the truth and against OpenCV.
#include "geometry_gpu/checks.hpp"
#include "support/scene.hpp"

namespace annex::test {
namespace {

ANNEX_SUITE(DropIns);

const cv::Size kImage(1600, 1200);

TEST_P(DropIns, HomographiesAreAsAccurateAsOpenCvs) {
  double ours = 0;
  double theirs = 0;
  for (int seed = 0; seed < 12; ++seed) {
    const TwoViews views = makeTwoViews({31 + 150 * seed, 0.05 * seed, 0.7, 1}, seed);
    std::vector<uchar> mask;
    const cv::Mat found = annex::findHomography(views.first, views.second, cv::RANSAC, 3, mask);
    ASSERT_EQ(found.size(), cv::Size(3, 3));
    ASSERT_EQ(found.type(), CV_64F);
    EXPECT_EQ(found.at<double>(2, 2), 1);
    expectMaskAgrees(views, mask, 3, [&](auto p, auto q) { return transferDistance(found, p, q); });
    ours += cornerError(found, views.homography, kImage);
    theirs += cornerError(cv::findHomography(views.first, views.second, cv::RANSAC),
                          views.homography, kImage);
  }
  // Under Gaussian noise a robust loss gives up a little to least squares.
  EXPECT_LT(ours, 1.1 * theirs);
}

TEST(CpuDropIns, GiveTheSameBitsWithAndWithoutAvx2) {
  Stream cpu(Backend::CPU);
  for (const int count : {9, 127, 128, 129, 1500}) {
    const TwoViews views = makeTwoViews({count, 0.2, 0.4, 0.5}, count);
    cv::Mat models[2];
    for (int optimised = 0; optimised < 2; ++optimised) {
      cv::setUseOptimized(optimised == 1);
      models[optimised].push_back(annex::findHomography(views.first, views.second, cv::RANSAC, 3,
                                                        cv::noArray(), 2000, 0.995, cpu));
      models[optimised].push_back(annex::findFundamentalMat(
          views.first, views.second, cv::noArray(), cv::USAC_DEFAULT, 3, 0.99, cpu));
    }
    ASSERT_EQ(models[0].rows, 6) << count;
    EXPECT_EQ(cv::norm(models[0], models[1], cv::NORM_INF), 0) << count;
  }
}

TEST_P(DropIns, ExactPointsGiveTheExactModelEvenMirrored) {
  const cv::Matx33d mirror(-0.9, 0.1, 1500, 0.05, 1.1, -20, 1e-5, -2e-5, 1);
  for (const int count : {4, 5, 100}) {
    const TwoViews views = makeTwoViews({count}, 3);
    std::vector<cv::Point2f> mapped;
    cv::perspectiveTransform(views.first, mapped, mirror);
    std::vector<uchar> mask;
    // The points are floats, good to 1e-4 px, and four of them extrapolate to the corners.
    EXPECT_LT(cornerError(annex::findHomography(views.first, mapped, mask, cv::USAC_MAGSAC), mirror,
                          kImage),
              0.05);
    EXPECT_EQ(cv::countNonZero(mask), count);
  }
}

TEST_P(DropIns, AffineMapsAndSimilarities) {
  const cv::Matx33d similarity(0.6, -0.5, 300, 0.5, 0.6, -40, 0, 0, 1);
  const cv::Matx33d affine(0.9, 0.3, -70, -0.1, 1.4, 25, 0, 0, 1);
  for (const cv::Matx33d& truth : {similarity, affine}) {
    TwoViews views = makeTwoViews({301, 0.6}, 5);
    cv::RNG rng(1);
    for (size_t i = 0; i < views.first.size(); ++i) {
      const cv::Vec3d q = truth * cv::Vec3d(views.first[i].x, views.first[i].y, 1);
      if (views.isTrue[i] != 0)
        views.second[i] = cv::Point2d(q[0] + rng.gaussian(0.5), q[1] + rng.gaussian(0.5));
    }
    std::vector<uchar> mask;
    cv::Mat found = truth == affine
                        ? annex::estimateAffine2D(views.first, views.second, mask)
                        : annex::estimateAffinePartial2D(views.first, views.second, mask);
    ASSERT_EQ(found.size(), cv::Size(3, 2));
    found.push_back(cv::Mat(cv::Matx13d(0, 0, 1)));
    EXPECT_LT(cornerError(found, truth, kImage), 0.4);  // about three standard errors
    expectMaskAgrees(views, mask, 3, [&](auto p, auto q) { return transferDistance(found, p, q); });
    if (truth == affine) continue;
    EXPECT_NEAR(found.at<double>(0, 0), found.at<double>(1, 1), 1e-12);
    EXPECT_NEAR(found.at<double>(0, 1), -found.at<double>(1, 0), 1e-12);
  }
}

TEST_P(DropIns, EachFundamentalMethodKeepsItsMeaningOfTheThreshold) {
  for (int seed = 0; seed < 6; ++seed) {
    const TwoViews views = makeTwoViews({101 + 300 * seed, 0.4, 0.4}, seed);
    std::vector<uchar> mask;
    const cv::Matx33d classic =
        annex::findFundamentalMat(views.first, views.second, mask, cv::FM_RANSAC, 1.5);
    expectMaskAgrees(views, mask, 1.5, [&](cv::Point2d p, cv::Point2d q) {
      const cv::Vec3d a = classic * cv::Vec3d(p.x, p.y, 1);
      const cv::Vec3d b = classic.t() * cv::Vec3d(q.x, q.y, 1);
      return std::abs(a.dot({q.x, q.y, 1})) /
             std::min(std::hypot(a[0], a[1]), std::hypot(b[0], b[1]));
    });
    const cv::Matx33d usac =
        annex::findFundamentalMat(views.first, views.second, mask, cv::USAC_ACCURATE, 1);
    expectMaskAgrees(views, mask, 1, [&](auto p, auto q) { return sampsonDistance(usac, p, q); });
    for (const cv::Matx33d& found : {classic, usac}) {
      EXPECT_EQ(found(2, 2), 1);
      EXPECT_GT(shareExplained(views, found), 0.95);  // 1 px is 2.5 deviations
      cv::Vec3d values;
      cv::SVD::compute(views.camera.t() * found * views.camera, values);
      EXPECT_LT(values[2], 1e-10 * values[1]);
    }
  }
}

TEST_P(DropIns, EssentialMatricesAndPoses) {
  for (int seed = 0; seed < 10; ++seed) {
    const TwoViews views = makeTwoViews({151 + 120 * seed, 0.05 * seed}, seed);
    std::vector<uchar> mask;
    const cv::Matx33d found = annex::findEssentialMat(views.first, views.second, views.camera,
                                                      cv::RANSAC, 0.999, 1, mask);
    cv::Vec3d values;
    cv::SVD::compute(found, values);
    EXPECT_LT(cv::norm(values - cv::Vec3d(1, 1, 0) / std::sqrt(2)), 1e-10);
    const cv::Matx33d inverse = views.camera.inv();
    expectMaskAgrees(views, mask, 1, [&](auto p, auto q) {
      return sampsonDistance(inverse.t() * found * inverse, p, q);
    });

    cv::Mat ourMask = cv::Mat(mask, true).reshape(1, static_cast<int>(mask.size()));
    cv::Mat theirMask = ourMask.clone();
    cv::Matx33d ourR, theirR;
    cv::Vec3d ourT, theirT;
    cv::Mat ourPoints, theirPoints;
    EXPECT_EQ(annex::recoverPose(found, views.first, views.second, views.camera, ourR, ourT, 9,
                                 ourMask, ourPoints),
              cv::recoverPose(found, views.first, views.second, views.camera, theirR, theirT, 9,
                              theirMask, theirPoints));
    EXPECT_EQ(cv::norm(ourMask, theirMask), 0);
    EXPECT_LT(cv::norm(ourR - theirR) + cv::norm(ourT - theirT), 1e-12);
    ASSERT_EQ(ourPoints.size(), theirPoints.size());
    EXPECT_NEAR(std::abs(ourPoints.col(0).dot(theirPoints.col(0))), 1, 1e-9);
    EXPECT_LT(angleBetween(ourR, views.rotation), 0.1);
    EXPECT_LT(angleBetween(ourT, views.translation), 0.5);
  }
}

// These motions are singular for a solver whose basis follows the axes.
TEST_P(DropIns, StepsAlongAnAxisWithoutATurn) {
  for (const cv::Vec3d& step : {cv::Vec3d(1, 0, 0), cv::Vec3d(0, 1, 0), cv::Vec3d(0, 0, 1)}) {
    cv::RNG rng(1);
    std::vector<cv::Point2d> first;
    std::vector<cv::Point2d> second;
    for (int i = 0; i < 50; ++i) {
      const cv::Vec3d x{rng.uniform(-2.0, 2.0), rng.uniform(-2.0, 2.0), rng.uniform(4.0, 9.0)};
      first.emplace_back(x[0] / x[2], x[1] / x[2]);
      second.emplace_back((x[0] + step[0]) / (x[2] + step[2]), (x[1] + step[1]) / (x[2] + step[2]));
    }
    const cv::Mat essential =
        annex::findEssentialMat(first, second, 1.0, {0, 0}, cv::RANSAC, 0.999, 1e-3);
    EXPECT_LT(poseError(essential, cv::Matx33d::eye(), step), 1e-3);
    EXPECT_LT(poseError(annex::findFundamentalMat(first, second, cv::FM_RANSAC, 1e-3),
                        cv::Matx33d::eye(), step),
              1e-3);
  }
}

TEST_P(DropIns, TwoCamerasWithDistortion) {
  TwoViews views = makeTwoViews({400, 0.3}, 2);
  const cv::Matx33d cameras[] = {{900, 0, 500, 0, 920, 400, 0, 0, 1},
                                 {1800, 0, 1000, 0, 1790, 700, 0, 0, 1}};
  const std::vector<double> distortions[] = {{-0.1, 0.02, 0, 0}, {0.05, 0, 0.001, -0.001}};
  for (const int side : {0, 1}) {
    std::vector<cv::Point2f>& points = side == 0 ? views.first : views.second;
    std::vector<cv::Point3f> rays;
    rays.reserve(points.size());
    for (const cv::Point2f& p : points) rays.push_back(cv::Matx33f(views.camera.inv()) * p);
    cv::projectPoints(rays, cv::Vec3d(), cv::Vec3d(), cameras[side], distortions[side], points);
  }
  cv::Mat essential;
  cv::Matx33d rotation;
  cv::Vec3d translation;
  std::vector<uchar> mask;
  const int good = annex::recoverPose(views.first, views.second, cameras[0], distortions[0],
                                      cameras[1], distortions[1], essential, rotation, translation,
                                      cv::RANSAC, 0.999, 1, mask);
  EXPECT_NEAR(good, 280, 5);
  EXPECT_EQ(cv::countNonZero(mask), good);
  EXPECT_LT(angleBetween(rotation, views.rotation) + angleBetween(translation, views.translation),
            0.4);
  EXPECT_EQ(
      cv::norm(essential, annex::findEssentialMat(views.first, views.second, cameras[0],
                                                  distortions[0], cameras[1], distortions[1])),
      0);
  cv::UsacParams params;
  params.threshold = 1;
  EXPECT_LT(poseError(annex::findEssentialMat(views.first, views.second, cameras[0], cameras[1],
                                              distortions[0], distortions[1], mask, params),
                      views.rotation, views.translation),
            0.3);
}

TEST_P(DropIns, EveryLayoutOfPointsGivesTheSameBytes) {
  const TwoViews views = makeTwoViews({77, 0.3, 0.5, 1}, 1);
  cv::Mat expectedMask;
  const cv::Mat expected =
      annex::findHomography(views.first, views.second, expectedMask, cv::RANSAC);
  ASSERT_EQ(expectedMask.size(), cv::Size(1, 77));
  const cv::Mat plain = cv::Mat(views.first).reshape(1, 77);
  cv::Mat doubles;
  cv::Mat homogeneous;
  plain.convertTo(doubles, CV_64F);
  cv::hconcat(plain * 2, cv::Mat(77, 1, CV_32F, cv::Scalar(2)), homogeneous);
  Stream stream;
  for (const cv::Mat& layout :
       {plain, plain.reshape(2, 1), asRegion(plain), doubles, homogeneous}) {
    GpuMat mask;
    EXPECT_EQ(
        cv::norm(annex::findHomography(layout, views.second, cv::noArray(), cv::RANSAC), expected),
        0);
    EXPECT_EQ(
        cv::norm(annex::findHomography(GpuMat(layout), views.second, mask, cv::RANSAC, 3, stream),
                 expected),
        0);
    cv::Mat downloaded;
    mask.download(downloaded);
    EXPECT_EQ(cv::norm(downloaded, expectedMask), 0);
  }
}

TEST_P(DropIns, OtherMethodsAndMinimalSamplesGiveOpenCvsAnswers) {
  const TwoViews views = makeTwoViews({60, 0.1}, 1);
  const auto& p = views.first;
  const auto& q = views.second;
  const auto expectSame = [](const cv::Mat& ours, const cv::Mat& theirs) {
    ASSERT_EQ(ours.size(), theirs.size());
    EXPECT_LE(cv::norm(ours, theirs), 1e-9 * cv::norm(theirs));
  };
  for (const int method : {0, int{cv::LMEDS}, int{cv::RHO}})
    expectSame(annex::findHomography(p, q, method), cv::findHomography(p, q, method));
  for (const int method : {int{cv::FM_8POINT}, int{cv::FM_LMEDS}})
    expectSame(annex::findFundamentalMat(p, q, method), cv::findFundamentalMat(p, q, method));
  expectSame(annex::findEssentialMat(p, q, views.camera, cv::LMEDS),
             cv::findEssentialMat(p, q, views.camera, cv::LMEDS));
  expectSame(annex::estimateAffine2D(p, q, cv::noArray(), cv::LMEDS),
             cv::estimateAffine2D(p, q, cv::noArray(), cv::LMEDS));
  const TwoViews seven = makeTwoViews({7, 0}, 1);
  const TwoViews five = makeTwoViews({5, 0}, 1);
  expectSame(annex::findFundamentalMat(seven.first, seven.second),
             cv::findFundamentalMat(seven.first, seven.second));
  expectSame(annex::findEssentialMat(five.first, five.second, five.camera),
             cv::findEssentialMat(five.first, five.second, five.camera));
}

TEST_P(DropIns, BadArgumentsAreNamed) {
  const TwoViews views = makeTwoViews({20}, 1);
  const auto& p = views.first;
  cv::Mat out;
  EXPECT_TRUE(failsWith("20 points in the first image but 3",
                        [&] { annex::findHomography(p, std::vector<cv::Point2f>(3)); }));
  EXPECT_TRUE(failsWith("must have 2 or 3 values",
                        [&] { annex::findFundamentalMat(cv::Mat::zeros(20, 5, CV_32F), p); }));
  EXPECT_TRUE(failsWith("must be 3x3", [&] { annex::findEssentialMat(p, p, cv::Matx22d::eye()); }));
  EXPECT_TRUE(failsWith("focal lengths are 0", [&] { annex::findEssentialMat(p, p, 0.0); }));
  EXPECT_TRUE(
      failsWith("the threshold is nan", [&] { annex::findHomography(p, p, cv::RANSAC, NAN); }));
  EXPECT_TRUE(failsWith("the confidence is 2",
                        [&] { annex::findEssentialMat(p, p, views.camera, cv::RANSAC, 2); }));
  EXPECT_TRUE(
      failsWith("E is 0x0", [&] { annex::recoverPose(cv::Mat(), p, p, views.camera, out, out); }));
}

}  // namespace
}  // namespace annex::test
