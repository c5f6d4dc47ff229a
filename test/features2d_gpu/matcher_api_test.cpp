// The matcher's collections, device forms, storage and errors.
#include <filesystem>

#include <annex/features2d_gpu.hpp>

#include "features2d_gpu/match_checks.hpp"
#include "reference/matcher.hpp"
#include "support/agreement.hpp"
#include "support/backend_test.hpp"
#include "support/scene.hpp"

namespace annex::test {
namespace {

ANNEX_SUITE(Matcher);

std::vector<cv::Mat> randomSets(cv::RNG& random, const std::vector<int>& sizes) {
  std::vector<cv::Mat> sets;
  sets.reserve(sizes.size());
  for (const int rows : sizes)
    sets.push_back(rows == 0 ? cv::Mat() : randomDescriptors(random, rows, 16, CV_32F, 5));
  return sets;
}

TEST_P(Matcher, SearchesSeveralTrainImagesAsOpenCvDoes) {
  cv::RNG random(1);
  const cv::Mat query = randomSets(random, {90})[0];
  const std::vector<cv::Mat> images = randomSets(random, {70, 5, 131});
  std::vector<cv::Mat> masks{randomDescriptors(random, 90, 70, CV_8U, 2), cv::Mat(),
                             randomDescriptors(random, 90, 131, CV_8U, 2)};
  cv::BFMatcher theirs;
  theirs.add(images);
  const cv::Ptr<cv::DescriptorMatcher> ours = BFMatcher::create();
  ours->add(std::vector<cv::Mat>{images[0], images[1]});
  ours->add(GpuMat(images[2]));
  EXPECT_EQ(ours->getTrainDescriptors().size(), 3U);

  MatchLists lists;
  MatchLists expected;
  theirs.knnMatch(query, expected, 4, masks);
  ours->knnMatch(query, lists, 4, masks);
  EXPECT_TRUE(sameMatches(lists, expected));

  const cv::Ptr<cv::DescriptorMatcher> copy = ours->clone();
  ours->clear();
  EXPECT_TRUE(ours->empty());
  expected.clear();  // OpenCV appends
  theirs.knnMatch(query, expected, 2);
  copy->knnMatch(GpuMat(query), lists, 2);
  EXPECT_TRUE(sameMatches(lists, expected));
}

TEST_P(Matcher, CountsEmptyImagesAndSeesLaterOnes) {
  const cv::Mat query(cv::Matx12f(0, 0));
  const auto matcher = BFMatcher::create();
  matcher->add(std::vector<cv::Mat>{cv::Mat(), cv::Mat(cv::Matx12f(3, 4)), cv::Mat()});
  Matches matches;
  matcher->match(query, matches);
  EXPECT_TRUE(sameMatches(matches, {{0, 0, 1, 5}}));
  matcher->add(cv::Mat(cv::Matx22f(9, 9, 0, 1)));
  matcher->match(query, matches);
  EXPECT_TRUE(sameMatches(matches, {{0, 1, 3, 1}}));
  MatchLists lists;
  matcher->radiusMatch(query, lists, 6);
  EXPECT_TRUE(sameMatches(lists, {{{0, 1, 3, 1}, {0, 0, 1, 5}}}));
}

TEST_P(Matcher, SeesChangesToWhatWasAdded) {
  const cv::Mat query(cv::Matx12f(3, 4));
  cv::Mat changing(cv::Matx12f(50, 50));
  const auto matcher = BFMatcher::create();
  matcher->add(std::vector<cv::Mat>{cv::Mat(cv::Matx12f(0, 0)), changing});
  Matches matches;
  matcher->match(query, matches);
  query.copyTo(changing);
  matcher->match(query, matches);
  EXPECT_TRUE(sameMatches(matches, {{0, 0, 1, 0}}));
}

TEST_P(Matcher, DropsAFullyMaskedQueryOnlyWhenCompact) {
  const cv::Mat rows(cv::Matx21f(1, 2));
  const cv::Mat mask(cv::Matx<uchar, 2, 2>(0, 0, 1, 0));
  MatchLists lists;
  BFMatcher::create()->knnMatch(rows, rows, lists, 2, mask, false);
  EXPECT_TRUE(sameMatches(lists, {{}, {{1, 0, 0, 1}}}));
  BFMatcher::create()->knnMatch(rows, rows, lists, 2, mask, true);
  EXPECT_TRUE(sameMatches(lists, {{{1, 0, 0, 1}}}));
}

TEST_P(Matcher, FindsNothingInEmptySets) {
  cv::RNG random(2);
  const cv::Mat some = randomDescriptors(random, 5, 128, CV_8U, 256);
  for (const bool crossCheck : {false, true}) {
    const auto matcher = BFMatcher::create(cv::NORM_L2, crossCheck);
    for (const auto& [query, train] : {std::pair(some, cv::Mat()), std::pair(cv::Mat(), some)}) {
      Matches matches(1);
      matcher->match(query, train, matches);
      EXPECT_TRUE(matches.empty());
      matches.resize(1);
      matcher->ratioMatch(query, train, matches);
      EXPECT_TRUE(matches.empty());
    }
  }
  GpuMat table;
  MatchLists lists;
  BFMatcher::create()->knnMatchAsync(some, cv::Mat(), table, 3);
  BFMatcher::convert(table, lists);
  EXPECT_TRUE(sameMatches(lists, MatchLists(5)));
}

TEST_P(Matcher, WorksOnRegionsOnItsOwnStream) {
  cv::RNG random(3);
  Stream stream;
  const cv::Mat all = randomDescriptors(random, 400, 140, CV_8U, 256);
  const cv::Mat mask = randomDescriptors(random, 130, 257, CV_8U, 2);
  const cv::Rect query(3, 1, 128, 130);
  const cv::Rect train(9, 140, 128, 257);
  const GpuMat device(all, stream);
  GpuMat table;
  BFMatcher::create()->ratioMatchAsync(device(query), device(train), table, 0.98F,
                                       GpuMat(mask, stream), stream);
  EXPECT_EQ(table.size(), cv::Size(1, 130));
  Matches matches;
  BFMatcher::convert(table, matches, stream);
  EXPECT_GT(matches.size(), 10U);
  EXPECT_TRUE(sameMatches(
      matches, ratioTest(reference::rankAll(all(query), all(train), cv::NORM_L2, mask), 0.98F)));
}

TEST_P(Matcher, TakesSiftsDeviceOutputWithItsCounts) {
  const cv::Mat first = makeScene({240, 180}, 4);
  const cv::Mat second = warped(first, secondView(first.size()));
  const auto sift = SIFT::create();
  Stream stream;
  GpuFeatures query;
  GpuFeatures train;
  // Rows beyond the counts hold the other image, so matching them would show.
  sift->detectAndComputeAsync(first, cv::noArray(), train, 3000, stream);
  sift->detectAndComputeAsync(first, cv::noArray(), query, 2000, stream);
  sift->detectAndComputeAsync(second, cv::noArray(), train, 3000, stream);
  for (const int norm : {cv::NORM_L2, cv::NORM_L1}) {
    const auto matcher = BFMatcher::create(norm, true);
    GpuMat table;
    matcher->ratioMatchAsync(query, train, table, 0.8F, stream);
    Matches matches;
    Matches expected;
    BFMatcher::convert(table, matches, stream);
    matcher->ratioMatch(extract(sift, first).descriptors, extract(sift, second).descriptors,
                        expected);
    EXPECT_GT(expected.size(), 50U);
    EXPECT_TRUE(sameMatches(matches, expected));
  }
}

TEST_P(Matcher, MatchesManyPairsAsItMatchesOne) {
  cv::RNG random(5);
  const std::vector<cv::Mat> sets = randomSets(random, {60, 0, 300, 1, 129});
  std::vector<cv::Vec2i> pairs;
  MatchLists expected;
  for (int i = 0; i < 25; ++i) {
    pairs.emplace_back(i / 5, i % 5);
    expected.push_back(ratioTest(reference::rankAll(sets[i / 5], sets[i % 5], cv::NORM_L2), 0.9F));
    for (cv::DMatch& match : expected.back()) match.imgIdx = i % 5;
  }
  MatchLists lists;
  BFMatcher::create()->ratioMatchPairs(sets, pairs, lists, 0.9F);
  EXPECT_TRUE(sameMatches(lists, expected));
  EXPECT_TRUE(failsWith("pair 0 names set 5",
                        [&] { BFMatcher::create()->ratioMatchPairs(sets, {{0, 5}}, lists); }));
}

TEST_P(Matcher, ReadsFormatVersionOne) {
  const std::string saved = "%YAML:1.0\n---\nformatVersion: 1\nnormType: 6\ncrossCheck: 1\n";
  const auto matcher = BFMatcher::create();
  matcher->read(cv::FileStorage(saved, cv::FileStorage::READ | cv::FileStorage::MEMORY).root());
  Matches matches;
  matcher->match(cv::Mat(cv::Matx<uchar, 2, 1>(7, 15)), cv::Mat(cv::Matx<uchar, 1, 1>(uchar{0})),
                 matches);
  EXPECT_TRUE(sameMatches(matches, {{0, 0, 0, 3}}));
  cv::FileStorage out(".yml", cv::FileStorage::WRITE | cv::FileStorage::MEMORY);
  matcher->write(out);
  EXPECT_NE(out.releaseAndGetString().find("formatVersion: 1\nnormType: 6\ncrossCheck: 1"),
            std::string::npos);
}

TEST_P(Matcher, SavesAndLoadsAsAnAlgorithm) {
  const std::string path = cv::tempfile(".yml");
  BFMatcher::create(cv::NORM_L1)->save(path);
  const auto matcher = BFMatcher::create();
  matcher->read(cv::FileStorage(path, cv::FileStorage::READ).getFirstTopLevelNode());
  Matches matches;
  matcher->match(cv::Mat(cv::Matx12f(3, 4)), cv::Mat(cv::Matx12f(0, 0)), matches);
  EXPECT_TRUE(sameMatches(matches, {{0, 0, 0, 7}}));
  SIFT::create(77)->save(path);
  EXPECT_EQ(cv::Algorithm::load<SIFT>(path)->getNFeatures(), 77);
  std::filesystem::remove(path);
}

TEST_P(Matcher, NamesBadArguments) {
  const cv::Mat floats(3, 8, CV_32F, cv::Scalar(1));
  const auto matcher = BFMatcher::create();
  Matches matches;
  MatchLists lists;
  EXPECT_TRUE(failsWith("normType is 1", [] { BFMatcher::create(cv::NORM_INF); }));
  EXPECT_TRUE(failsWith("query has 8 columns of CV_32FC1 but train has 4",
                        [&] { matcher->match(floats, floats.colRange(0, 4), matches); }));
  EXPECT_TRUE(failsWith("query is CV_64FC1",
                        [&] { matcher->match(cv::Mat_<double>(floats), floats, matches); }));
  EXPECT_TRUE(failsWith("needs CV_8UC1", [&] {
    BFMatcher::create(cv::NORM_HAMMING)->match(floats, floats, matches);
  }));
  EXPECT_TRUE(failsWith("crossCheck needs 1", [&] {
    BFMatcher::create(cv::NORM_L2, true)->knnMatch(floats, floats, lists, 2);
  }));
  EXPECT_TRUE(
      failsWith("ratio is 1.5", [&] { matcher->ratioMatch(floats, floats, matches, 1.5F); }));
  EXPECT_TRUE(failsWith("is 2x2 but must be 3x3", [&] {
    matcher->ratioMatch(floats, floats, matches, 0.8F, cv::Mat(2, 2, CV_8U));
  }));
  matcher->add(floats);
  EXPECT_TRUE(failsWith("an earlier one has 8", [&] { matcher->add(floats.colRange(0, 4)); }));
  matcher->match(floats, matches);
  EXPECT_EQ(matches.size(), 3U);
}

}  // namespace
}  // namespace annex::test
