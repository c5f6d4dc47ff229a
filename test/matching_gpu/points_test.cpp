// Matching of point sets: accuracy, options and bad input.
#include <algorithm>
#include <limits>
#include <set>

#include <annex/matching_gpu.hpp>

#include "features2d_gpu/match_checks.hpp"
#include "support/backend_test.hpp"
#include "support/point_sets.hpp"

namespace annex::test {
namespace {

using Technique = TensorMatcher::Technique;
using Points = std::vector<cv::Point2f>;

ANNEX_SUITE(PointSets);
ANNEX_SUITE(PointSetsAtScale);

constexpr Technique kApproximations[] = {Technique::ReferenceBinned, Technique::BothBinned,
                                         Technique::EqualClusters, Technique::Capped};

cv::Ptr<TensorMatcher> matcherWith(Technique technique) {
  auto matcher = TensorMatcher::create();
  matcher->setTechnique(technique);
  return matcher;
}

std::vector<cv::Ptr<TensorMatcher>> everyTechnique() {
  std::vector<cv::Ptr<TensorMatcher>> matchers{matcherWith(Technique::Exact),
                                               matcherWith(Technique::Replicated)};
  for (const Technique technique : kApproximations) matchers.push_back(matcherWith(technique));
  return matchers;
}

Matches matchOf(const PointPair& pair,
                const cv::Ptr<TensorMatcher>& matcher = TensorMatcher::create()) {
  Matches matches;
  matcher->matchPoints(pair.query, pair.train, matches);
  return matches;
}

bool isOneToOne(const Matches& matches, const PointPair& pair) {
  std::set<size_t> queries;
  std::set<size_t> trains;
  for (const cv::DMatch& match : matches) {
    if (!(match.distance > -1e-6 && match.distance <= 1)) return false;
    queries.insert(match.queryIdx);
    trains.insert(match.trainIdx);
  }
  const size_t expected = std::min(pair.query.size(), pair.train.size());
  return matches.size() == expected && queries.size() == expected && trains.size() == expected &&
         *queries.rbegin() < pair.query.size() && *trains.rbegin() < pair.train.size();
}

TEST_P(PointSets, EveryTechniqueAndSolverFindsAMovedCopy) {
  for (const auto& matcher : everyTechnique()) {
    for (const auto solver : {TensorMatcher::Solver::Reweighted, TensorMatcher::Solver::Power,
                              TensorMatcher::Solver::Thorough}) {
      matcher->setSolver(solver);
      for (const PointPair& pair :
           {makePointPair(17, 0, 0, 0.002, 1), makePointPair(15, 0, 3, 0.002, 2),
            makePointPair(15, 3, 0, 0.002, 3)}) {
        const Matches matches = matchOf(pair, matcher);
        EXPECT_TRUE(isOneToOne(matches, pair));
        // Power iteration does not enforce one-to-one, so an outlier can take a neighbour's place.
        EXPECT_GE(pair.accuracyOf(matches), solver == TensorMatcher::Solver::Power ? 0.85 : 1)
            << static_cast<int>(matcher->getTechnique()) << " " << static_cast<int>(solver);
        EXPECT_TRUE(sameMatches(matchOf(pair, matcher), matches));
      }
    }
  }
}

TEST_P(PointSets, SupportSeparatesOutliers) {
  const auto matcher = TensorMatcher::create();
  matcher->setMinSupport(0.15);
  double correct = 0;
  double returned = 0;
  for (int seed = 0; seed < 5; ++seed) {
    const PointPair pair = makePointPair(30, 10, 10, 0.01, seed);
    const Matches matches = matchOf(pair, matcher);
    correct += 30 * pair.accuracyOf(matches);
    returned += static_cast<double>(matches.size());
  }
  EXPECT_GT(correct, 0.95 * 5 * 30);
  // An outlier that happens to lie beside one of the other set cannot be told from an inlier.
  EXPECT_GT(correct, 0.9 * returned);
}

TEST_P(PointSets, MirrorImagesMatchOnlyIfAllowed) {
  PointPair pair = makePointPair(18, 0, 0, 0.002, 4);
  for (cv::Point2f& point : pair.train) point.x = -point.x;
  const auto matcher = TensorMatcher::create();
  EXPECT_LT(pair.accuracyOf(matchOf(pair, matcher)), 0.5);
  matcher->setAllowMirror(true);
  const Matches matches = matchOf(pair, matcher);
  EXPECT_EQ(pair.accuracyOf(matches), 1);
  EXPECT_LT(matches[0].distance, 0.1);
}

TEST_P(PointSets, DescriptorsSettleASymmetry) {
  // A regular 12-gon fits itself in twelve ways; the train side has a centre point as well.
  cv::RNG random(5);
  const cv::Mat looks = randomDescriptors(random, 13, 32, CV_8U, 256);
  Points ring;
  for (int i = 0; i < 12; ++i)
    ring.emplace_back(cv::Point2d(std::cos(i * CV_PI / 6), std::sin(i * CV_PI / 6)));
  Points withCentre = ring;
  withCentre.emplace_back(0, 0);
  for (const int turn : {1, 7}) {
    cv::Mat turned;
    for (int i = 0; i < 12; ++i) turned.push_back(looks.row((i + turn) % 12));
    Matches forward;
    Matches backward;
    TensorMatcher::create()->matchPoints(ring, withCentre, forward, turned, looks);
    TensorMatcher::create()->matchPoints(withCentre, ring, backward, looks, turned);
    ASSERT_EQ(forward.size() + backward.size(), 24U);
    for (const cv::DMatch& match : forward) EXPECT_EQ(match.trainIdx, (match.queryIdx + turn) % 12);
    for (const cv::DMatch& match : backward)
      EXPECT_EQ(match.queryIdx, (match.trainIdx + turn) % 12);
  }
}

TEST_P(PointSets, TakesRegionsDeviceArraysAndLargeCoordinates) {
  const PointPair pair = makePointPair(16, 0, 2, 0.002, 6);
  cv::Mat wide(18, 5, CV_32F, cv::Scalar(0));
  cv::Mat(pair.train).reshape(1, 18).copyTo(wide.colRange(1, 3));
  const cv::Mat far = cv::Mat_<double>(cv::Mat(pair.query).reshape(1, 16)) + 4e9;
  Stream stream;
  Matches matches;
  TensorMatcher::create()->matchPoints(far, GpuMat(wide, stream).colRange(1, 3), matches,
                                       cv::noArray(), cv::noArray(), stream);
  EXPECT_EQ(pair.accuracyOf(matches), 1);
}

TEST_P(PointSets, DegenerateSetsGiveAOneToOneResult) {
  PointPair doubled = makePointPair(16, 0, 0, 0.002, 7);
  doubled.query.push_back(doubled.query[0]);
  doubled.train.push_back(doubled.train[doubled.truth[0]]);
  PointPair lattice;
  for (int i = 0; i < 20; ++i) lattice.query.emplace_back(cv::Point(i % 5, i / 5));
  lattice.train = lattice.query;
  const Points mostlyOne{{0, 0}, {0, 0}, {0, 0}, {0, 0}, {0, 0}, {1, 0}, {0, 2}};
  for (const auto& matcher : everyTechnique()) {
    EXPECT_GE(doubled.accuracyOf(matchOf(doubled, matcher)), 15.0 / 16);
    for (const PointPair& pair :
         {doubled, lattice, PointPair{mostlyOne, mostlyOne, {}}, makePointPair(3, 0, 0, 0, 8)}) {
      EXPECT_TRUE(isOneToOne(matchOf(pair, matcher), pair))
          << static_cast<int>(matcher->getTechnique());
    }
    matcher->setTrianglesPerPoint(1);
    matcher->setNeighbours(1);
    EXPECT_TRUE(isOneToOne(matchOf({mostlyOne, lattice.train, {}}, matcher),
                           {mostlyOne, lattice.train, {}}));
  }
}

TEST_P(PointSets, NamesBadInputAndWhatToUseInstead) {
  const Points good = makePointPair(5, 0, 0, 0, 9).query;
  const auto matcher = matcherWith(Technique::Exact);
  Matches matches;
  const auto refuses = [&](const std::string& words, cv::InputArray query, cv::InputArray train) {
    return failsWith(words, [&] { matcher->matchPoints(query, train, matches); });
  };
  EXPECT_TRUE(refuses("0 query points but a triangle needs 3", Points{}, good));
  EXPECT_TRUE(refuses("2 train points", good, Points{{0, 0}, {1, 1}}));
  EXPECT_TRUE(refuses("query point 1 is",
                      Points{{0, 0}, {std::numeric_limits<float>::quiet_NaN(), 1}, {2, 0}}, good));
  EXPECT_TRUE(refuses("lie on one line", good, Points{{0, 0}, {1, 2}, {2, 4}, {-3, -6}}));
  EXPECT_TRUE(refuses("coincide", Points(4, {3, 3}), good));
  EXPECT_TRUE(refuses("must be N x 2", cv::Mat(5, 3, CV_32F), good));
  EXPECT_TRUE(refuses("or match() with keypoints", good, makePointPair(513, 0, 0, 0, 1).query));
  const Points many = makePointPair(400, 0, 0, 0, 1).query;
  matcher->setTechnique(Technique::Replicated);
  EXPECT_TRUE(refuses("use EqualClusters", many, many));
  EXPECT_TRUE(failsWith("5 train points but 0 descriptors", [&] {
    matcher->matchPoints(good, good, matches, cv::Mat::ones(5, 4, CV_8U));
  }));
  EXPECT_TRUE(failsWith("trianglesPerPoint is 0", [&] { matcher->setTrianglesPerPoint(0); }));
  EXPECT_EQ(matchOf({good, good, {}}, matcher).size(), 5U);
}

TEST_P(PointSets, ReadsFormatVersionOneAndWritesIt) {
  const std::string saved =
      "formatVersion: 1\ntechnique: 3\nsolver: 1\ntrianglesPerPoint: 50\nneighbours: "
      "64\nallowMirror: 1\nminSupport: 1.\nseed: 9\n";
  const auto matcher = TensorMatcher::create();
  matcher->read(
      cv::FileStorage("%YAML:1.0\n---\n" + saved, cv::FileStorage::READ | cv::FileStorage::MEMORY)
          .root());
  EXPECT_EQ(matcher->getTechnique(), Technique::BothBinned);
  EXPECT_EQ(matcher->getSolver(), TensorMatcher::Solver::Power);
  cv::FileStorage out(".yml", cv::FileStorage::WRITE | cv::FileStorage::MEMORY);
  matcher->write(out);
  EXPECT_NE(out.releaseAndGetString().find(saved), std::string::npos);
}

double accuracyOnHouse(int points, const cv::Ptr<TensorMatcher>& matcher, int stride = 1) {
  return houseAccuracy(
      points, [&](const PointPair& pair) { return matchOf(pair, matcher); }, stride);
}

TEST_P(PointSetsAtScale, MatchesTheHouse) {
  ANNEX_NEEDS_DATA("cmu-house");
  const int stride = isFullScale() ? 1 : 20;
  EXPECT_GE(accuracyOnHouse(30, TensorMatcher::create(), stride), 0.99);
  EXPECT_GE(accuracyOnHouse(20, TensorMatcher::create(), stride), 0.96);
  // With ten points, a few pairs say too little.
  if (!isFullScale()) return;
  EXPECT_GE(accuracyOnHouse(10, TensorMatcher::create()), 0.80);
  const auto thorough = TensorMatcher::create();
  thorough->setSolver(TensorMatcher::Solver::Thorough);
  EXPECT_GE(accuracyOnHouse(10, thorough), 0.93);
  const double exact = accuracyOnHouse(20, matcherWith(Technique::Exact), stride);
  for (const Technique technique : kApproximations) {
    EXPECT_GE(accuracyOnHouse(20, matcherWith(technique), stride), exact - 0.02)
        << static_cast<int>(technique);
  }
}

TEST_P(PointSetsAtScale, CopesWithFifteenOutliersASide) {
  constexpr int kTrials = 40;
  double accuracy = 0;
  for (int seed = 0; seed < kTrials; ++seed) {
    const PointPair pair = makePointPair(30, 15, 15, 0.03, seed);
    accuracy += pair.accuracyOf(matchOf(pair)) / kTrials;
  }
  EXPECT_GE(accuracy, 0.93);
}

TEST_P(PointSetsAtScale, MatchesLargeSets) {
  const PointPair pair = makePointPair(onGpu() ? 512 : 120, 0, 0, 0.002, 1);
  EXPECT_GE(pair.accuracyOf(matchOf(pair)), 0.97);
}

}  // namespace
}  // namespace annex::test
