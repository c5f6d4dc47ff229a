#include <numeric>

#include "geometry_gpu/checks.hpp"
#include "support/scene.hpp"

namespace annex::test {
namespace {

ANNEX_SUITE(Batches);
ANNEX_SUITE(BatchesAtScale);

// A deep scene, a plane, a camera that only turns, and unrelated images.
std::vector<TwoViews> fourKinds() {
  return {makeTwoViews({211, 0.4}, 1), makeTwoViews({150, 0.3, 0.3, 1}, 2),
          makeTwoViews({99, 0.3, 0.3, 0, 0}, 3), makeTwoViews({80, 1}, 4)};
}

TEST_P(Batches, TellTheKindsOfPairsApart) {
  const std::vector<TwoViews> all = fourKinds();
  PairList list(all);
  list.add(all[0]);
  list.cameras.back() = cv::Matx33d::zeros();
  list.add(all[0]);
  list.cameras.back() = {500, 0, 100, 0, 700, 900, 0, 0, 1};
  const std::vector<TwoViewGeometry> found = list.estimate();

  EXPECT_EQ(found[0].verdict, TwoViewVerdict::Calibrated);
  EXPECT_EQ(found[0].model, TwoViewModel::Essential);
  EXPECT_LT(
      angleBetween(found[0].R, all[0].rotation) + angleBetween(found[0].t, all[0].translation),
      0.4);
  EXPECT_LT(poseError(found[0].E, found[0].R, found[0].t), 1e-4);
  expectMaskAgrees(all[0], list.masks[0], 1,
                   [&](auto p, auto q) { return sampsonDistance(found[0].F, p, q); });

  for (const int pair : {1, 2}) {
    EXPECT_EQ(found[pair].verdict, TwoViewVerdict::PlanarOrPanoramic);
    EXPECT_LT(cornerError(found[pair].H, all[pair].homography, {1600, 1200}), 1);
    EXPECT_EQ(found[pair].hasPose, 1);
  }
  EXPECT_NEAR(cv::norm(found[1].t), 1, 1e-12);
  EXPECT_EQ(found[2].t, cv::Vec3d());
  EXPECT_LT(angleBetween(found[2].R, all[2].rotation), 0.02);

  EXPECT_EQ(bytesOf(found[3]), bytesOf({}));
  for (const int pair : {4, 5}) {
    EXPECT_EQ(found[pair].verdict, TwoViewVerdict::Uncalibrated);
    EXPECT_EQ(found[pair].hasPose, 0);
    EXPECT_GT(shareExplained(all[0], found[pair].F), 0.97);
  }
  for (size_t pair = 0; pair < found.size(); ++pair)
    EXPECT_EQ(cv::countNonZero(list.masks[pair]), found[pair].inliers);
}

TEST_P(Batches, APairGivesTheSameBytesAloneAndOnAnotherStream) {
  std::vector<TwoViews> all = fourKinds();
  all.push_back(makeTwoViews({1500, 0.4}, 5));
  Stream stream;
  for (const TwoViewModel model : kAllModels) {
    PairList together(all);
    const std::vector<TwoViewGeometry> found = together.estimate({model});
    for (size_t pair = 0; pair < all.size(); ++pair) {
      PairList alone({all[pair]});
      EXPECT_EQ(bytesOf(alone.estimate({model}, stream)[0]), bytesOf(found[pair]));
      EXPECT_EQ(alone.masks[0], together.masks[pair]);
    }
  }
}

TEST_P(Batches, TheBestMatchesAreSampledFirst) {
  // With 8% of inliers, blind sampling would need 300 million samples for F.
  const TwoViews views = makeTwoViews({750, 0.92}, 1);
  PairList list({views});
  cv::RNG rng(1);
  for (cv::DMatch& match : list.matches[0])
    match.distance = rng.uniform(0.0F, views.isTrue[match.queryIdx] != 0 ? 1.0F : 20.0F);
  const TwoViewGeometry found = list.estimate({TwoViewModel::Fundamental})[0];
  EXPECT_GT(shareExplained(views, found.F), 0.9);
  expectMaskAgrees(views, list.masks[0], 1,
                   [&](auto p, auto q) { return sampsonDistance(found.F, p, q); });
}

TEST_P(Batches, ADominantPlaneDoesNotHideTheGeometry) {
  for (int seed = 0; seed < 8; ++seed) {
    const TwoViews views = makeTwoViews({400, 0.2, 0.3, 0.93}, seed);
    for (const TwoViewModel model : {TwoViewModel::Fundamental, TwoViewModel::Essential}) {
      const cv::Matx33d found = PairList({views}).estimate({model})[0].F;
      EXPECT_GT(shareExplained(views, found), 0.98) << seed;
    }
  }
}

TEST_P(Batches, UnrelatedImagesHaveNoGeometryHoweverManyMatches) {
  PairList list;
  for (const int count : {15, 40, 100, 300, 3000}) list.add(makeTwoViews({count, 1}, count));
  TwoViewOptions options;
  options.minInliers = 8;
  options.maxIterations = 1000;
  for (const TwoViewGeometry& found : list.estimate(options))
    EXPECT_EQ(found.verdict, TwoViewVerdict::None);
}

TEST_P(Batches, DeviceArraysAndRegionsWorkAndBadIndicesHarmNoOtherPair) {
  const TwoViews views = makeTwoViews({60, 0.2}, 1);
  const TwoViewGeometry expected = PairList({views}).estimate()[0];
  cv::Mat wide = cv::Mat::zeros(60, 7, CV_32F);
  cv::Mat(views.first).reshape(1, 60).copyTo(wide.colRange(0, 2));
  const std::vector<GpuMat> points{GpuMat(wide), GpuMat(views.second), GpuMat()};
  cv::Mat_<int> matches(3 * 60 + 5, 2);
  for (int i = 0; i < matches.rows; ++i) matches.row(i) = i % 60;
  matches(60, 0) = 60;
  matches(61, 1) = INT_MIN;
  const cv::Mat_<int> pairs({7, 4}, {0, 1,  0,  60, 0, 1,  60, 60, 0,   2, 120, 60, 0, 3,
                                     0, 60, -1, 1,  0, 60, 0,  1,  180, 6, 0,   1,  1, INT_MAX});
  GpuMat frame(cv::Mat(matches.rows + 2, 3, CV_8U, cv::Scalar(9)));
  GpuMat mask = frame({1, 1, 1, matches.rows});
  GpuMat geometries;
  Stream stream;
  estimateTwoViewsAsync(points, GpuMat(pairs), GpuMat(matches),
                        GpuMat(cv::Mat(std::vector(3, views.camera), true)), geometries, mask, {},
                        stream);
  const std::vector<TwoViewGeometry> found = convertTwoViews(geometries);
  ASSERT_EQ(found.size(), 7U);
  EXPECT_EQ(bytesOf(found[0]), bytesOf(expected));
  EXPECT_NEAR(found[1].inliers, expected.inliers - 2, 1);
  for (int pair = 2; pair < 7; ++pair) EXPECT_EQ(bytesOf(found[pair]), bytesOf({}));
  cv::Mat all;
  frame.download(all);
  EXPECT_EQ(cv::countNonZero(all == 1), found[0].inliers + found[1].inliers);
  EXPECT_EQ(cv::countNonZero(all == 9), all.total() - matches.rows);

  cv::Mat host;
  estimateTwoViewsAsync(points, asRegion(pairs.row(0)), asRegion(matches),
                        cv::Mat(std::vector(3, views.camera), true), host, cv::noArray());
  EXPECT_EQ(bytesOf(convertTwoViews(host)[0]), bytesOf(expected));
}

TEST_P(Batches, EmptyInputGivesEmptyResults) {
  PairList list;
  EXPECT_TRUE(list.estimate().empty());
  list.add(makeTwoViews({0}, 1));
  EXPECT_EQ(bytesOf(list.estimate().at(0)), bytesOf({}));
  EXPECT_TRUE(list.masks.at(0).empty());
}

TEST_P(Batches, BadArgumentsAreNamed) {
  const auto failsAfter = [](const std::string& words, const auto& spoil) {
    PairList list({makeTwoViews({20}, 1)});
    TwoViewOptions options{TwoViewModel::Essential};
    spoil(list, options);
    return failsWith(words, [&] { list.estimate(options); });
  };
  EXPECT_TRUE(failsAfter("images 0 and 2 but there are 2",
                         [](auto& list, auto&) { list.pairs[0][1] = 2; }));
  EXPECT_TRUE(failsAfter("keypoints 3 and 20",
                         [](auto& list, auto&) { list.matches[0][3].trainIdx = 20; }));
  EXPECT_TRUE(
      failsAfter("2 lists of matches for 1", [](auto& list, auto&) { list.matches.resize(2); }));
  EXPECT_TRUE(
      failsAfter("1 cameras for 2 images", [](auto& list, auto&) { list.cameras.pop_back(); }));
  EXPECT_TRUE(failsAfter("needs cameras", [](auto& list, auto&) { list.cameras.clear(); }));
  EXPECT_TRUE(failsAfter("camera 1 must be finite",
                         [](auto& list, auto&) { list.cameras[1](0, 2) = NAN; }));
  EXPECT_TRUE(failsAfter("epipolarThreshold is 0",
                         [](auto&, auto& options) { options.epipolarThreshold = 0; }));
  cv::Mat out;
  const std::vector<GpuMat> points(2, GpuMat(cv::Mat::zeros(5, 2, CV_32F)));
  const std::vector<cv::Vec4i> overlapping{{0, 1, 0, 3}, {0, 1, 2, 2}};
  EXPECT_TRUE(failsWith("share row 2", [&] {
    estimateTwoViewsAsync(points, overlapping, std::vector<cv::Vec2i>(4), cv::noArray(), out,
                          cv::noArray());
  }));
  EXPECT_TRUE(failsWith("must have 2 values of CV_32S", [&] {
    estimateTwoViewsAsync(points, overlapping, std::vector<cv::Vec2f>(4), cv::noArray(), out,
                          cv::noArray());
  }));
}

TEST_P(BatchesAtScale, AMillionMatchesInOnePair) {
  const TwoViews views = makeTwoViews({1000000, 0.5}, 1);
  PairList list({views});
  const TwoViewGeometry found = list.estimate()[0];
  EXPECT_EQ(found.verdict, TwoViewVerdict::Calibrated);
  // A thousand matches alone would give some 0.05 degrees.
  EXPECT_LT(poseError(found.E, views.rotation, views.translation), 0.01);
  expectMaskAgrees(views, list.masks[0], 1,
                   [&](auto p, auto q) { return sampsonDistance(found.F, p, q); });
}

}  // namespace
}  // namespace annex::test
