// Many pairs at once, the options of a match, and guided matching, against the plain reference.
#include <map>

#include <annex/features2d_gpu.hpp>

#include "features2d_gpu/match_checks.hpp"
#include "reference/matcher.hpp"
#include "support/backend_test.hpp"
#include "support/scene.hpp"
#include "support/two_views.hpp"

namespace annex::test {
namespace {

ANNEX_SUITE(MatcherPairs);

// Best ratio first. `allowed` is the mask of a guided search, in which a single candidate passes.
Matches expectedMatches(const cv::Mat& query, const cv::Mat& train, int norm,
                        const MatchOptions& options, int image, const cv::Mat& allowed = {}) {
  if (query.empty() || train.empty()) return {};
  const MatchLists forward = reference::rankAll(query, train, norm, allowed);
  const MatchLists backward =
      reference::rankAll(train, query, norm, allowed.empty() ? allowed : allowed.t());
  const auto passes = [&](const Matches& list) {
    return list.size() > 1 ? list[0].distance < options.ratio * list[1].distance
                           : !list.empty() && !allowed.empty();
  };
  const auto ratioOf = [](const Matches& list) {
    return list[0].distance / (list.size() > 1 ? list[1].distance : FLT_MAX);
  };
  std::multimap<float, cv::DMatch> byRatio;
  for (const Matches& list : forward) {
    if (!passes(list) || list[0].distance > options.maxDistance) continue;
    const Matches& back = backward[list[0].trainIdx];
    if ((options.mutual || options.ratioBothWays) && back[0].trainIdx != list[0].queryIdx) continue;
    if (options.ratioBothWays && !passes(back)) continue;
    byRatio.emplace(std::max(ratioOf(list), options.ratioBothWays ? ratioOf(back) : 0),
                    cv::DMatch(list[0].queryIdx, list[0].trainIdx, image, list[0].distance));
  }
  Matches matches;
  for (const auto& entry : byRatio) matches.push_back(entry.second);
  return matches;
}

Matches byQuery(Matches matches) {
  std::sort(matches.begin(), matches.end(),
            [](const cv::DMatch& a, const cv::DMatch& b) { return a.queryIdx < b.queryIdx; });
  return matches;
}

TEST_P(MatcherPairs, EveryOptionAndKindOfDescriptor) {
  const std::vector<std::tuple<int, int, int, double>> kinds{
      {cv::NORM_L2, CV_8U, 12, 1},     {cv::NORM_L2, CV_32F, 12, 1},
      {cv::NORM_L2, CV_32F, 12, 0.25}, {cv::NORM_L2, CV_8U, 130, 1},
      {cv::NORM_HAMMING, CV_8U, 5, 1}, {cv::NORM_L1, CV_8U, 7, 1}};
  const std::vector<cv::Vec2i> pairs{{0, 1}, {1, 0}, {2, 0}, {0, 2},
                                     {3, 4}, {4, 3}, {1, 4}, {4, 4}};
  cv::RNG random(1);
  Stream stream;
  for (const auto& [norm, type, cols, scale] : kinds) {
    std::vector<cv::Mat> sets;
    std::vector<GpuMat> onDevice;
    for (const int rows : {270, 131, 0, 1, 40}) {
      sets.push_back(rows == 0 ? cv::Mat()
                               : cv::Mat(randomDescriptors(random, rows, cols, type, 200) * scale));
      onDevice.emplace_back(sets.back());
    }
    const float typical = reference::rankAll(sets[0].row(0), sets[1], norm)[0][0].distance;
    for (const MatchOptions& options :
         {MatchOptions{0.99F}, {0.99F, true}, {0.99F, false, true}, {1, true, false, typical}}) {
      const auto matcher = BFMatcher::create(norm);
      GpuMatches found;
      MatchLists lists;
      MatchLists hostLists;
      matcher->ratioMatchPairsAsync(onDevice, pairs, found, options, stream);
      found.download(lists);
      matcher->ratioMatchPairs(sets, pairs, hostLists, options);
      ASSERT_EQ(lists.size(), pairs.size());
      ASSERT_FALSE(lists[0].empty());
      for (size_t i = 0; i < pairs.size(); ++i) {
        const Matches expected =
            expectedMatches(sets[pairs[i][0]], sets[pairs[i][1]], norm, options, pairs[i][1]);
        ASSERT_TRUE(sameMatches(lists[i], expected))
            << "norm " << norm << ", " << cols << " columns, pair " << i;
        ASSERT_TRUE(sameMatches(hostLists[i], byQuery(expected)));
      }
      Matches alone;
      matcher->ratioMatch(sets[1], sets[0], alone, options);
      EXPECT_TRUE(sameMatches(alone, hostLists[1]));
    }
  }
}

TEST_P(MatcherPairs, TakesSiftsFeaturesWithTheirCounts) {
  const cv::Mat scene = makeScene({200, 150}, 1);
  const std::vector<cv::Mat> images{scene, warped(scene, secondView(scene.size())),
                                    cv::Mat::zeros(40, 40, CV_8U)};
  std::vector<GpuFeatures> features(3);
  std::vector<cv::Mat> descriptors(3);
  std::vector<cv::KeyPoint> keypoints;
  for (int i = 0; i < 3; ++i) {
    SIFT::create()->detectAndComputeAsync(images[i], cv::noArray(), features[i], 1500);
    features[i].download(keypoints, descriptors[i]);
  }
  const MatchOptions options{0.8F, true, true};
  GpuMatches found;
  MatchLists lists;
  BFMatcher::create()->ratioMatchPairsAsync(features, {{2, 0}, {0, 1}, {1, 2}}, found, options);
  found.download(lists);
  EXPECT_GT(lists[1].size(), 20U);
  EXPECT_TRUE(sameMatches(
      lists, {{}, expectedMatches(descriptors[0], descriptors[1], cv::NORM_L2, options, 1), {}}));
}

TEST_P(MatcherPairs, MorePairsThanOneSlabStayCompact) {
  cv::RNG random(2);
  const cv::Mat rows = randomDescriptors(random, 3, 16, CV_8U, 256);
  GpuMatches found;
  BFMatcher::create()->ratioMatchPairsAsync({GpuMat(rows)}, std::vector<cv::Vec2i>(17000), found);
  cv::Mat_<cv::Vec4i> pairs;
  found.pairs.download(pairs);
  for (int i = 0; i < 17000; ++i) ASSERT_EQ(pairs(i), cv::Vec4i(0, 0, 3 * i, 3));
}

TEST_P(MatcherPairs, AGuideIsAMaskOfTheKeypointsThatAgree) {
  constexpr float kThreshold = 25;
  const TwoViews views = makeTwoViews({1100, 0.3, 2, 1}, 1);
  std::vector<cv::KeyPoint> first;
  std::vector<cv::KeyPoint> second;
  cv::KeyPoint::convert(views.first, first);
  cv::KeyPoint::convert(views.second, second);
  first.resize(45);
  cv::RNG random(3);
  for (const bool epipolar : {false, true}) {
    const int norm = epipolar ? cv::NORM_L2 : cv::NORM_HAMMING;
    const cv::Mat query = randomDescriptors(random, 45, 9, epipolar ? CV_32F : CV_8U, 256);
    const cv::Mat train = randomDescriptors(random, 1100, 9, query.type(), 256);
    const cv::Matx33d model = epipolar ? views.fundamental() : views.homography;
    cv::Mat_<uchar> allowed(query.rows, train.rows);
    allowed.forEach([&](uchar& allows, const int* at) {
      allows = (epipolar ? sampsonDistance : transferDistance)(model, first[at[0]].pt,
                                                               second[at[1]].pt) < kThreshold;
    });
    MatchGuide guide{epipolar ? MatchGuide::Kind::Epipolar : MatchGuide::Kind::Homography,
                     GpuMat(model), kThreshold};
    Matches matches;
    for (const MatchOptions& options : {MatchOptions{0.95F}, {0.95F, true, true}}) {
      BFMatcher::create(norm)->guidedMatch(first, query, second, train, guide, matches, options);
      EXPECT_GT(matches.size(), 3U);
      EXPECT_TRUE(
          sameMatches(matches, byQuery(expectedMatches(query, train, norm, options, 0, allowed))));
    }
    guide.models.setTo(0);
    BFMatcher::create(norm)->guidedMatch(first, query, second, train, guide, matches);
    EXPECT_TRUE(matches.empty());
  }
}

// Level, upright and converging epipolar lines, and a homography whose horizon crosses the image,
// on keypoints that fill an image, lie on one line or at one place, or are partly not finite.
TEST_P(MatcherPairs, TheGridLosesNoCandidate) {
  constexpr float kThreshold = 3.25F;
  const std::vector<std::pair<bool, cv::Matx33d>> models{
      {true, {0, 0, 0, 0, 0, -1, 0, 1, 0}},
      {true, {0, 0, 1, 0, 0, 0, -1, 0, 0}},
      {true, {0, -1, 40, 1, 0, -70, -40, 70, 0}},
      {false, {1, 0, 0, 0, 1, 0, 0, 0, 1}},
      {false, {0.9, 0.3, -5, -0.3, 0.9, 20, -0.011, 0.002, 1}}};
  cv::RNG random(4);
  const cv::Mat rows[2] = {randomDescriptors(random, 300, 144, CV_8U, 256),
                           randomDescriptors(random, 500, 144, CV_8U, 256)};
  size_t found = 0;
  for (const cv::Size area : {cv::Size(150, 100), {1, 100}, {150, 1}, {1, 1}}) {
    std::vector<cv::KeyPoint> points[2];
    for (int side = 0; side < 2; ++side) {
      for (int i = 0; i < rows[side].rows; ++i)
        points[side].emplace_back(
            cv::Point(random.uniform(0, area.width), random.uniform(0, area.height)), 1);
      points[side][7].pt.x = NAN;
      points[side][9].pt.y = INFINITY;
    }
    for (const auto& model : models) {
      cv::Mat_<uchar> allowed(rows[0].rows, rows[1].rows);
      allowed.forEach([&](uchar& allows, const int* at) {
        allows = (model.first ? sampsonDistance : transferDistance)(
                     model.second, points[0][at[0]].pt, points[1][at[1]].pt) < kThreshold;
      });
      const MatchGuide guide{
          model.first ? MatchGuide::Kind::Epipolar : MatchGuide::Kind::Homography,
          GpuMat(model.second), kThreshold};
      const MatchOptions options{1, true};
      Matches matches;
      BFMatcher::create()->guidedMatch(points[0], rows[0], points[1], rows[1], guide, matches,
                                       options);
      EXPECT_TRUE(sameMatches(
          matches, byQuery(expectedMatches(rows[0], rows[1], cv::NORM_L2, options, 0, allowed))))
          << area << ' ' << model.second;
      found += matches.size();
    }
  }
  EXPECT_GT(found, 1000U);
}

TEST_P(MatcherPairs, EmptyAndBadArguments) {
  const auto matcher = BFMatcher::create();
  const std::vector<GpuMat> sets{GpuMat(cv::Mat::zeros(3, 8, CV_8U)),
                                 GpuMat(cv::Mat::zeros(3, 9, CV_8U)), GpuMat()};
  GpuMatches found;
  MatchLists lists;
  for (const size_t count : {0, 2}) {
    matcher->ratioMatchPairsAsync(sets, std::vector<cv::Vec2i>(count, {2, 2}), found, {0.8F, true});
    found.download(lists);
    EXPECT_TRUE(sameMatches(lists, MatchLists(count)));
  }
  EXPECT_TRUE(
      failsWith("has 9 columns", [&] { matcher->ratioMatchPairsAsync(sets, {{0, 1}}, found); }));
  EXPECT_TRUE(
      failsWith("names set 3", [&] { matcher->ratioMatchPairsAsync(sets, {{0, 3}}, found); }));
  EXPECT_TRUE(failsWith("maxDistance is -1", [&] {
    matcher->ratioMatchPairsAsync(sets, {{0, 0}}, found, {0.8F, false, false, -1});
  }));
  Matches matches;
  const std::vector<cv::KeyPoint> three(3);
  EXPECT_TRUE(failsWith(
      "a row of nine", [&] { matcher->guidedMatch(three, sets[0], three, sets[0], {}, matches); }));
  EXPECT_TRUE(failsWith("for each of its 3",
                        [&] { matcher->guidedMatch({}, sets[0], three, sets[0], {}, matches); }));
}

}  // namespace
}  // namespace annex::test
