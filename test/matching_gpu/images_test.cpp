// Matching of images.
#include <annex/geometry_gpu.hpp>
#include <annex/matching_gpu.hpp>

#include "features2d_gpu/match_checks.hpp"
#include "support/agreement.hpp"
#include "support/backend_test.hpp"
#include "support/oxford.hpp"
#include "support/scene.hpp"

namespace annex::test {
namespace {

ANNEX_SUITE(Images);
ANNEX_SUITE(ImagesAtScale);

Features siftOf(const cv::Mat& image, int nfeatures = 0) {
  return extract(SIFT::create(nfeatures), image);
}

Matches tensorMatches(const Features& query, const Features& train,
                      Stream& stream = Stream::Null()) {
  Matches matches(1);
  TensorMatcher::create()->match(query.keypoints, query.descriptors, train.keypoints,
                                 train.descriptors, matches, stream);
  return matches;
}

int correctByRatioTest(const Features& query, const Features& train, const cv::Matx33d& truth) {
  Matches matches;
  BFMatcher::create()->ratioMatch(query.descriptors, train.descriptors, matches);
  return countCorrect(query, train, matches, truth);
}

void expectTilingSolved(const cv::Mat& tile) {
  const cv::Mat image = makeTiling(tile, 4);
  const cv::Matx33d truth = secondView(image.size());
  const Features query = siftOf(image);
  const Features train = siftOf(warped(image, truth));
  const Matches matches = tensorMatches(query, train);
  const int correct = countCorrect(query, train, matches, truth);
  EXPECT_GT(correct, query.descriptors.rows / 4);
  EXPECT_GE(correct, 5 * correctByRatioTest(query, train, truth));
  EXPECT_GE(correct, 0.95 * static_cast<double>(matches.size()));
  EXPECT_TRUE(sameMatches(tensorMatches(query, train), matches));
}

TEST_P(Images, SolvesARepeatedPattern) { expectTilingSolved(makeScene({80, 80}, 2)); }

TEST_P(Images, MatchesAnImageToItselfAndNotToAnother) {
  const Features first = siftOf(makeScene({260, 200}, 1));
  const Matches matches = tensorMatches(first, first);
  EXPECT_GE(matches.size(), 0.99 * first.descriptors.rows);
  for (const cv::DMatch& match : matches) ASSERT_EQ(match.queryIdx, match.trainIdx);
  EXPECT_LE(tensorMatches(first, siftOf(makeScene({260, 200}, 2))).size(), 5U);
}

TEST_P(Images, TakesSiftsDeviceOutputAndOrb) {
  const cv::Mat first = makeScene({300, 240}, 3);
  const cv::Matx33d truth = secondView(first.size());
  const cv::Mat second = warped(first, truth);
  Stream stream;
  GpuFeatures query;
  GpuFeatures train;
  const auto sift = SIFT::create(0, 3, 0.04, 10, 1.6, CV_8U);
  sift->detectAndComputeAsync(first, cv::noArray(), query, 5000, stream);
  sift->detectAndComputeAsync(second, cv::noArray(), train, 4000, stream);
  Matches matches;
  TensorMatcher::create()->match(query, train, matches, stream);
  EXPECT_GT(matches.size(), 300U);
  EXPECT_TRUE(sameMatches(matches, tensorMatches(siftOf(first), siftOf(second))));

  const Features orbQuery = extract(cv::ORB::create(), first);
  const Features orbTrain = extract(cv::ORB::create(), second);
  matches = tensorMatches(orbQuery, orbTrain);
  EXPECT_GT(matches.size(), 100U);
  EXPECT_GE(countCorrect(orbQuery, orbTrain, matches, truth),
            0.9 * static_cast<double>(matches.size()));
}

TEST_P(Images, FewOrDegenerateKeypointsGiveWhatTheyCan) {
  const cv::Mat image = makeScene({200, 160}, 4);
  const Features few = siftOf(image, 12);
  EXPECT_EQ(tensorMatches(few, few).size(), few.keypoints.size());
  EXPECT_TRUE(tensorMatches({}, few).empty());
  EXPECT_TRUE(tensorMatches(few, {}).empty());
  Features flat = siftOf(image, 60);
  for (cv::KeyPoint& point : flat.keypoints) point.pt.y = 5;
  EXPECT_TRUE(tensorMatches(flat, flat).empty());
  for (cv::KeyPoint& point : flat.keypoints) point.pt.x = 5;
  EXPECT_TRUE(tensorMatches(flat, flat).empty());

  EXPECT_TRUE(failsWith("train keypoints but 2 descriptors", [&] {
    tensorMatches(few, {few.keypoints, few.descriptors.rowRange(0, 2)});
  }));
  flat.keypoints[7].size = 0;
  EXPECT_TRUE(failsWith("query keypoint 7", [&] { tensorMatches(flat, few); }));
}

TEST_P(ImagesAtScale, BeatsTheRatioTestOnPhotographs) {
  ANNEX_NEEDS_DATA("oxford");
  Features unrelated = siftOf(oxfordView(kOxfordSequences.back(), 1));
  for (const std::string& sequence : kOxfordSequences) {
    const cv::Mat image = oxfordView(sequence, 1);
    const Features query = siftOf(image);
    for (const int view : {2, 3}) {
      const Features train = siftOf(oxfordView(sequence, view));
      const cv::Matx33d truth = oxfordHomography(sequence, view);
      EXPECT_GE(countCorrect(query, train, tensorMatches(query, train), truth),
                correctByRatioTest(query, train, truth))
          << sequence << view;
    }
    EXPECT_LE(tensorMatches(query, unrelated).size(), 5U) << sequence;
    unrelated = query;
    SCOPED_TRACE(sequence);
    if (!isFullScale()) break;
    expectTilingSolved(image({300, 250, 160, 160}));
  }
}

TEST_P(ImagesAtScale, TakesTwentyThousandKeypointsInUnderTwoGigabytes) {
  const int count = isFullScale() ? 20000 : 4000;
  const cv::Mat image = makeTiling(makeScene({440, 440}, 5), isFullScale() ? 4 : 2);
  const cv::Matx33d truth = secondView(image.size());
  const Features query = siftOf(image, count);
  const Features train = siftOf(warped(image, truth), count);
  ASSERT_GE(std::min(query.descriptors.rows, train.descriptors.rows), count);
  Stream stream;
  const Matches matches = tensorMatches(query, train, stream);
  EXPECT_LT(stream.memoryUsage().peak, size_t{100000} * count);
  EXPECT_GT(countCorrect(query, train, matches, truth), 0.4 * count);
}

TEST_P(Images, OrbFeedsTheMatcherAndTheEstimatorOnTheDevice) {
  Stream stream;
  const cv::Mat image = makeScene({320, 240}, 1);
  const cv::Matx33d truth = secondView(image.size());
  std::vector<GpuFeatures> features;
  ORB::create()->detectAndComputeAsync(
      {GpuMat(image, stream), GpuMat(warped(image, truth), stream)}, {}, features, stream);
  GpuMatches matches;
  BFMatcher(cv::NORM_HAMMING).ratioMatchPairsAsync(features, {{0, 1}}, matches, {}, stream);
  GpuMat geometries;
  estimateTwoViewsAsync({features[0].keypoints, features[1].keypoints}, matches.pairs,
                        matches.matches, cv::noArray(), geometries, cv::noArray(),
                        {TwoViewModel::Homography}, stream);
  const TwoViewGeometry found = convertTwoViews(geometries, stream).at(0);
  const cv::Vec3d back = truth.inv() * found.H * cv::Vec3d(160, 120, 1);
  EXPECT_GT(found.inliers, 80);
  EXPECT_LT(cv::norm(back / back[2] - cv::Vec3d(160, 120, 1)), 1);
}

}  // namespace
}  // namespace annex::test
