// OpenCV's own functions, on our objects and results.
#include <opencv2/calib3d.hpp>
#include <opencv2/features2d.hpp>
#include <opencv2/opencv_modules.hpp>

// OpenCV 5 has moved the bag of words to its contributed modules.
#if CV_VERSION_MAJOR >= 5 && defined(HAVE_OPENCV_XFEATURES2D)
#include <opencv2/xfeatures2d.hpp>
using cv::xfeatures2d::BOWImgDescriptorExtractor;
#define ANNEX_HAS_BAG_OF_WORDS
#elif CV_VERSION_MAJOR < 5
using cv::BOWImgDescriptorExtractor;
#define ANNEX_HAS_BAG_OF_WORDS
#endif

#include <annex/features2d_gpu.hpp>

#include "features2d_gpu/match_checks.hpp"
#include "support/agreement.hpp"
#include "support/backend_test.hpp"
#include "support/scene.hpp"

namespace annex::test {
namespace {

ANNEX_SUITE(DropIn);

#ifdef ANNEX_HAS_BAG_OF_WORDS
TEST_P(DropIn, ABagOfWordsGetsOpenCvsHistogram) {
  const cv::Mat image = makeScene({200, 150}, 1);
  const cv::Mat words = extract(cv::SIFT::create(20), makeScene({200, 150}, 2)).descriptors;
  const auto histogramBy = [&](const cv::Ptr<cv::Feature2D>& sift,
                               const cv::Ptr<cv::DescriptorMatcher>& matcher) {
    BOWImgDescriptorExtractor bag(sift, matcher);
    bag.setVocabulary(words);
    std::vector<cv::KeyPoint> keypoints;
    sift->detect(image, keypoints);
    cv::Mat histogram;
    bag.compute(image, keypoints, histogram);
    return histogram;
  };
  // One keypoint in a hundred may differ, and moves its share from one word to another.
  EXPECT_LE(cv::norm(histogramBy(SIFT::create(), BFMatcher::create()),
                     histogramBy(cv::SIFT::create(), cv::BFMatcher::create()), cv::NORM_L1),
            0.02);
}
#endif

TEST_P(DropIn, MatchesGiveAHomographyAndAPicture) {
  const cv::Mat first = makeScene({240, 200}, 1);
  const cv::Matx33d truth = secondView(first.size());
  const cv::Mat second = warped(first, truth);
  const Features query = extract(SIFT::create(), first);
  const Features train = extract(SIFT::create(), second);
  std::vector<cv::DMatch> ours;
  std::vector<cv::DMatch> theirs;
  BFMatcher::create()->match(query.descriptors, train.descriptors, ours);
  cv::BFMatcher().match(query.descriptors, train.descriptors, theirs);

  std::vector<cv::Point2f> from;
  std::vector<cv::Point2f> to;
  for (const cv::DMatch& match : ours) {
    from.push_back(query.keypoints[match.queryIdx].pt);
    to.push_back(train.keypoints[match.trainIdx].pt);
  }
  cv::perspectiveTransform(from, to, cv::findHomography(from, to, cv::RANSAC));
  cv::perspectiveTransform(from, from, truth);
  EXPECT_LE(cv::norm(from, to, cv::NORM_INF), 1);

  const auto drawn = [&](const std::vector<cv::DMatch>& matches) {
    cv::Mat picture;
    cv::drawMatches(first, query.keypoints, second, train.keypoints, matches, picture, {0, 0, 255},
                    {255, 0, 0});
    return picture;
  };
  EXPECT_TRUE(sameBytes(drawn(ours), drawn(theirs)));
}

TEST_P(DropIn, MatchersTakeTheFormsOfOpenCvAndItsCudaModule) {
  cv::RNG random(1);
  const cv::Mat query = randomDescriptors(random, 30, 32, CV_8U, 256);
  const cv::Mat train = randomDescriptors(random, 50, 32, CV_8U, 256);
  const auto matchesOf = [&](const cv::DescriptorMatcher& matcher) {
    Matches matches;
    matcher.match(query, train, matches);
    return matches;
  };
  BFMatcher onStack(cv::NORM_HAMMING, true);
  EXPECT_TRUE(sameMatches(matchesOf(onStack), matchesOf(cv::BFMatcher(cv::NORM_HAMMING, true))));
  const BFMatcher copy = onStack;
  onStack.add(train);
  EXPECT_TRUE(copy.empty());
  const cv::Ptr<cv::BFMatcher> asOpenCvs = BFMatcher::create(cv::NORM_HAMMING);
  const Matches expected = matchesOf(cv::BFMatcher(cv::NORM_HAMMING));
  EXPECT_TRUE(sameMatches(matchesOf(*asOpenCvs), expected));
  EXPECT_TRUE(sameMatches(matchesOf(*DescriptorMatcher::create("BruteForce-Hamming")), expected));
  EXPECT_TRUE(sameMatches(
      matchesOf(*DescriptorMatcher::create(DescriptorMatcher::BRUTEFORCE_HAMMING)), expected));
  EXPECT_TRUE(sameMatches(
      matchesOf(FlannBasedMatcher(cv::makePtr<cv::flann::LshIndexParams>(6, 12, 1))), expected));
  EXPECT_TRUE(failsWith("LSH", [&] { matchesOf(*DescriptorMatcher::create("FlannBased")); }));
  EXPECT_TRUE(failsWith("no matcher 'Brute'", [] { DescriptorMatcher::create("Brute"); }));

  const cv::Ptr<DescriptorMatcher> cuda = DescriptorMatcher::createBFMatcher(cv::NORM_HAMMING);
  GpuMat table;
  Matches matches;
  MatchLists lists[2];
  cuda->matchAsync(GpuMat(query), GpuMat(train), table);
  cuda->matchConvert(table, matches);
  EXPECT_TRUE(sameMatches(matches, expected));
  cuda->knnMatchAsync(query, train, table, 3);
  cuda->knnMatchConvert(table, lists[0]);
  cv::BFMatcher(cv::NORM_HAMMING).knnMatch(query, train, lists[1], 3);
  EXPECT_TRUE(sameMatches(lists[0], lists[1]));
  for (const bool isCompact : {false, true}) {
    cuda->radiusMatchAsync(query, train, table, 110);
    cuda->radiusMatchConvert(table, lists[0], isCompact);
    cuda->radiusMatch(query, train, lists[1], 110, cv::noArray(), isCompact);
    EXPECT_TRUE(sameMatches(lists[0], lists[1]));
    EXPECT_EQ(lists[0].size() < 30, isCompact);
  }
}

TEST_P(DropIn, SmallCallsOnTheHostGiveWhatTheKernelsGive) {
  cv::RNG random(2);
  const cv::Mat rows = randomDescriptors(random, 60, 128, CV_32F, 256);
  const cv::Mat image = makeScene({90, 90}, 3);
  MatchLists lists[2];
  std::vector<cv::Point2f> corners[2];
  for (const int i : {0, 1}) {
    BFMatcher().knnMatch(rows.rowRange(0, 20), rows, lists[i], 2);
    annex::goodFeaturesToTrack(image, corners[i], 20, 0.01, 3);
    unsetenv("ANNEX_TEST_ALWAYS_GPU");
  }
  EXPECT_TRUE(sameMatches(lists[0], lists[1]));
  EXPECT_EQ(corners[0], corners[1]);
}

}  // namespace
}  // namespace annex::test
