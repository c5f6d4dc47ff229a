// The matcher's results, against the plain reference and cv::BFMatcher.
#include <limits>

#include <annex/features2d_gpu.hpp>

#include "features2d_gpu/match_checks.hpp"
#include "reference/matcher.hpp"
#include "support/agreement.hpp"
#include "support/backend_test.hpp"
#include "support/scene.hpp"

namespace annex::test {
namespace {

ANNEX_SUITE(MatcherSearch);
ANNEX_GPU_SUITE(MatcherAtScale);

MatchLists firstOf(MatchLists lists, size_t k) {
  for (Matches& list : lists) list.resize(std::min(list.size(), k));
  return lists;
}

// A seeded problem of any norm and odd shape. Every second one has a mask with an empty row.
struct RandomCase {
  explicit RandomCase(int seed) {
    const std::vector<std::pair<int, int>> kinds{
        {cv::NORM_L2, CV_8U},      {cv::NORM_L2, CV_32F}, {cv::NORM_L2SQR, CV_8U},
        {cv::NORM_L1, CV_8U},      {cv::NORM_L1, CV_32F}, {cv::NORM_HAMMING, CV_8U},
        {cv::NORM_HAMMING2, CV_8U}};
    const std::vector<int> widths{128, 1, 32, 61, 128, 200};
    cv::RNG random(seed + 1);
    const auto [normType, type] = kinds[seed % kinds.size()];
    const int cols = widths[random.uniform(0, static_cast<int>(widths.size()))];
    const int end = seed % 3 == 0 ? 2 : 256;
    norm = normType;
    query = asRegion(randomDescriptors(random, random.uniform(1, 300), cols, type, end));
    train = randomDescriptors(random, random.uniform(1, seed % 5 == 0 ? 4 : 600), cols, type, end);
    if (seed % 2 == 1) {
      mask = asRegion(randomDescriptors(random, query.rows, train.rows, CV_8U, 3));
      mask.row(query.rows / 2).setTo(0);
    }
    ranked = reference::rankAll(query, train, norm, mask);
  }

  int norm;
  cv::Mat query;
  cv::Mat train;
  cv::Mat mask;
  MatchLists ranked;
};

constexpr int kCases = 42;

TEST_P(MatcherSearch, FindsTheNearestOfRandomSets) {
  for (int seed = 0; seed < kCases; ++seed) {
    const RandomCase c(seed);
    const auto matcher = BFMatcher::create(c.norm);
    for (const int k : {1, 2, 3, 17, 700}) {
      MatchLists lists;
      matcher->knnMatch(c.query, c.train, lists, k, c.mask);
      ASSERT_TRUE(sameMatches(lists, firstOf(c.ranked, k))) << "seed " << seed << ", k " << k;
    }
    Matches kept;
    matcher->ratioMatch(c.query, c.train, kept, 0.97F, c.mask);
    ASSERT_TRUE(sameMatches(kept, ratioTest(c.ranked, 0.97F))) << "seed " << seed;
  }
}

TEST_P(MatcherSearch, FindsAllWithinARadius) {
  for (int seed = 0; seed < kCases; ++seed) {
    RandomCase c(seed);
    // A distance that occurs, so that the bound itself is tested.
    const Matches& first = c.ranked[0];
    const float radius = std::max(first.empty() ? 0 : first[first.size() / 3].distance, 0.5F);
    for (Matches& list : c.ranked) {
      while (!list.empty() && list.back().distance > radius) list.pop_back();
    }
    MatchLists lists;
    BFMatcher::create(c.norm)->radiusMatch(c.query, c.train, lists, radius, c.mask);
    ASSERT_TRUE(sameMatches(lists, c.ranked)) << "seed " << seed;
  }
}

TEST_P(MatcherSearch, CrossCheckIsMutualWithAndWithoutAMask) {
  for (int seed = 0; seed < kCases; ++seed) {
    const RandomCase c(seed);
    const MatchLists back =
        reference::rankAll(c.train, c.query, c.norm, c.mask.empty() ? c.mask : c.mask.t());
    Matches expected;
    for (const Matches& list : c.ranked) {
      if (!list.empty() && back[list[0].trainIdx][0].trainIdx == list[0].queryIdx)
        expected.push_back(list[0]);
    }
    Matches matches;
    BFMatcher::create(c.norm, true)->match(c.query, c.train, matches, c.mask);
    ASSERT_TRUE(sameMatches(matches, expected)) << "seed " << seed;
  }
}

TEST_P(MatcherSearch, GivesOpenCvsMatchesOnSiftDescriptors) {
  const cv::Mat scene = makeScene({500, 400}, 1);
  const cv::Mat query = extract(cv::SIFT::create(), scene).descriptors;
  const cv::Mat train =
      extract(cv::SIFT::create(), warped(scene, secondView(scene.size()))).descriptors;
  ASSERT_GT(train.rows, 1000);
  MatchLists expected;
  cv::BFMatcher().knnMatch(query, train, expected, 2);
  MatchLists lists;
  BFMatcher::create()->knnMatch(query, train, lists, 2);
  EXPECT_TRUE(sameMatches(lists, expected));
  BFMatcher::create()->knnMatch(cv::Mat_<uchar>(query), cv::Mat_<uchar>(train), lists, 2);
  EXPECT_TRUE(sameMatches(lists, expected));
}

TEST_P(MatcherSearch, DoesNotRoundFloatsThatAreNotBytes) {
  cv::RNG random(1);
  for (const float odd : {0.25F, -1.0F, 256.0F, 5000.0F}) {
    const cv::Mat query = randomDescriptors(random, 70, 128, CV_32F, 4);
    cv::Mat train = randomDescriptors(random, 150, 128, CV_32F, 4);
    train.col(127).setTo(odd);
    MatchLists lists;
    BFMatcher::create()->knnMatch(query, train, lists, 2);
    MatchLists expected;
    cv::BFMatcher().knnMatch(query, train, expected, 2);
    // The largest value leaves squares that floats round, so there only distances are compared.
    for (size_t q = 0; q < lists.size(); ++q) {
      ASSERT_NEAR(lists[q][1].distance, expected[q][1].distance, 1e-6 * expected[q][1].distance);
    }
    if (odd < 1000) {
      EXPECT_TRUE(sameMatches(lists, expected)) << odd;
    }
  }
}

TEST_P(MatcherSearch, BreaksTiesOfRoundedRootsAsOpenCvDoes) {
  // Squared distances near 8,000,000 that differ by one often share their root as a float.
  cv::RNG random(2);
  cv::Mat query(40, 128, CV_8U, cv::Scalar(0));
  cv::Mat train(300, 128, CV_8U, cv::Scalar(255));
  randomDescriptors(random, query.rows, 6, CV_8U, 2).copyTo(query.colRange(0, 6));
  randomDescriptors(random, train.rows, 6, CV_8U, 2).copyTo(train.colRange(0, 6));
  MatchLists lists;
  MatchLists expected;
  BFMatcher::create()->knnMatch(query, train, lists, 2);
  cv::BFMatcher().knnMatch(query, train, expected, 2);
  EXPECT_TRUE(sameMatches(lists, expected));
}

TEST_P(MatcherSearch, NeverMatchesNaN) {
  const float nan = std::numeric_limits<float>::quiet_NaN();
  const cv::Mat query(cv::Matx22f(1, 1, nan, 0));
  const cv::Mat train(cv::Matx22f(nan, 1, 4, 5));
  MatchLists lists;
  BFMatcher::create()->knnMatch(query, train, lists, 2);
  EXPECT_TRUE(sameMatches(lists, {{{0, 1, 0, 5}}, {}}));
}

TEST_P(MatcherAtScale, MatchesAHundredThousandEachWayInLittleMemory) {
  constexpr int kRows = 100000;
  cv::RNG random(3);
  const cv::Mat query = randomDescriptors(random, kRows, 128, CV_8U, 90);
  const cv::Mat train = randomDescriptors(random, kRows, 128, CV_8U, 90);
  cv::Mat sample;
  for (int row = 0; row < kRows; row += 2439) sample.push_back(query.row(row));
  for (const int k : {2, 5}) {
    Stream stream;
    cv::Mat table;
    BFMatcher::create()->knnMatchAsync(query, train, table, k, cv::noArray(), stream);
    EXPECT_LT(stream.memoryUsage().peak, size_t{200} << 20);

    MatchLists lists;
    MatchLists expected;
    BFMatcher::convert(table, lists);
    cv::BFMatcher().knnMatch(sample, train, expected, k);
    for (Matches& list : expected) {
      for (cv::DMatch& match : list) match.queryIdx *= 2439;
      ASSERT_TRUE(sameMatches(lists[list[0].queryIdx], list)) << "k " << k;
    }
  }
}

}  // namespace
}  // namespace annex::test
