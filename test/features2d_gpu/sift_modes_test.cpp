// What annex::SIFT adds to OpenCV's: the fast mode, RootSIFT and upright keypoints.
#include <set>
#include <tuple>

#include "features2d_gpu/sift_checks.hpp"
#include "support/backend_test.hpp"
#include "support/scene.hpp"
#include "support/sift_quality.hpp"

namespace annex::test {
namespace {

ANNEX_SUITE(SiftModes);
ANNEX_SUITE(SiftOxfordModes);
ANNEX_GPU_SUITE(SiftBackEnds);

cv::Ptr<SIFT> shrunkSift(double imageScale, double filterScale) {
  auto sift = SIFT::create();
  sift->setImageScale(imageScale);
  sift->setFilterScale(filterScale);
  return sift;
}

TEST_P(SiftModes, RootSiftIsTheRootOfTheL1NormalisedDescriptor) {
  const cv::Mat image = makeScene({200, 150}, 1);
  Features expected = extract(SIFT::create(), image);
  for (int i = 0; i < expected.descriptors.rows; ++i) {
    cv::Mat row = expected.descriptors.row(i);
    cv::sqrt(row / cv::sum(row)[0], row);
  }
  const auto sift = SIFT::create();
  sift->setRootSift(true);
  const cv::Mat actual = extract(sift, image).descriptors;
  ASSERT_GT(actual.rows, 100);
  EXPECT_LE(cv::norm(actual, cv::min(expected.descriptors * 512, 255), cv::NORM_INF), 0.501);
  EXPECT_TRUE(sameBytes(actual, cv::Mat_<float>(cv::Mat_<uchar>(actual))));
}

TEST_P(SiftModes, PreferringLargeRanksByResponseTimesSize) {
  const cv::Mat image = makeScene({240, 180}, 2);
  const auto sift = SIFT::create();
  std::vector<cv::KeyPoint> expected = extract(sift, image).keypoints;
  for (cv::KeyPoint& point : expected) point.response *= point.size;
  cv::KeyPointsFilter::retainBest(expected, 50);
  sift->setNFeatures(50);
  sift->setPreferLarge(true);
  EXPECT_TRUE(sift->getPreferLarge());
  const auto listed = [](const std::vector<cv::KeyPoint>& points) {
    std::set<std::tuple<float, float, float, float>> all;
    for (const cv::KeyPoint& p : points) all.emplace(p.pt.x, p.pt.y, p.angle, p.response);
    return all;
  };
  EXPECT_EQ(listed(extract(sift, image).keypoints), listed(expected));
}

TEST_P(SiftModes, UprightGivesEachPlaceOnceAtAngleZero) {
  const cv::Mat image = makeScene({240, 180}, 2);
  Features expected;
  std::set<std::tuple<float, float, float>> seen;
  for (cv::KeyPoint point : extract(cv::SIFT::create(), image).keypoints) {
    point.angle = 0;
    if (seen.emplace(point.pt.x, point.pt.y, point.size).second)
      expected.keypoints.push_back(point);
  }
  cv::SIFT::create()->compute(image, expected.keypoints, expected.descriptors);
  const auto sift = SIFT::create();
  sift->setUpright(true);
  const Features actual = extract(sift, image);
  EXPECT_TRUE(agrees(actual, expected));
  EXPECT_NEAR(actual.descriptors.rows, expected.descriptors.rows, 0.01 * expected.descriptors.rows);
}

TEST_P(SiftModes, FilterScaleIsAFactorOnSigma) {
  const cv::Mat image = makeScene({200, 150}, 3);
  EXPECT_TRUE(agrees(extract(shrunkSift(2, 0.75), image),
                     extract(cv::SIFT::create(0, 3, 0.04, 10, 1.2), image)));
}

TEST_P(SiftModes, ShrunkScaleSpacesReportImageCoordinates) {
  const cv::Mat first = makeScene({401, 303}, 4);
  cv::Mat second;
  cv::rotate(first, second, cv::ROTATE_180);
  for (const double scale : {0.5, 0.75, 1.0, 1.5}) {
    const auto sift = shrunkSift(scale, 0.7);
    const Features query = extract(sift, first);
    const Features train = extract(sift, second);
    std::vector<cv::DMatch> matches;
    BFMatcher::create()->ratioMatch(query.descriptors, train.descriptors, matches, 0.5F);
    ASSERT_GT(matches.size(), 100U) << scale;
    // A point and its image under a half turn lie either side of the centre; a bias would double.
    cv::Point2d middle;
    for (const cv::DMatch& match : matches) {
      middle +=
          cv::Point2d(query.keypoints[match.queryIdx].pt + train.keypoints[match.trainIdx].pt) / 2;
    }
    EXPECT_LT(cv::norm(middle / static_cast<double>(matches.size()) - cv::Point2d(200, 151)), 0.05)
        << scale;

    Features again{query.keypoints, {}};
    sift->compute(first, again.keypoints, again.descriptors);
    EXPECT_TRUE(sameBytes(again, query)) << scale;
  }
}

TEST_P(SiftBackEnds, AgreeWhereOpenCvHasNoAnswer) {
  const cv::Mat image = asRegion(makeScene({517, 389}, 5));
  Stream cpu(Backend::CPU);
  for (const auto& sift : {SIFT::createFast(), shrunkSift(0.6, 0.5), shrunkSift(1, 1),
                           shrunkSift(1.3, 0.8), SIFT::create(0, 3, 0.04, 10, 1.6, true)}) {
    Features expected;
    sift->detectAndCompute(image, cv::noArray(), expected.keypoints, expected.descriptors, false,
                           cpu);
    EXPECT_TRUE(agrees(extract(sift, image), expected)) << sift->getImageScale();
  }
}

TEST_P(SiftOxfordModes, FastKeepsMostMatchesAndHomographies) {
  ANNEX_NEEDS_DATA("oxford");
  const Quality exact = measureQuality(SIFT::create(2000));
  const Quality fast = measureQuality(SIFT::createFast(2000));
  EXPECT_GE(fast.correctShareOf(exact), 0.8);
  EXPECT_GE(fast.solvedShareOf(exact), 0.9);
}

}  // namespace
}  // namespace annex::test
