// The fast paths give the answer of a brute force, for any floats, width, k and instruction set.
#include <annex/features2d_gpu.hpp>

#include "features2d_gpu/match_checks.hpp"
#include "reference/matcher.hpp"
#include "support/backend_test.hpp"
#include "support/scene.hpp"

namespace annex::test {
namespace {

ANNEX_SUITE(MatcherExactness);

cv::Mat gaussians(cv::RNG& random, int rows, int cols, double deviation = 1) {
  cv::Mat values(rows, cols, CV_32F);
  random.fill(values, cv::RNG::NORMAL, 0, 1);
  return values * deviation;
}

// Float sums may order rows otherwise than the reference if their distances agree to within
// rounding. So the i-th match must have the i-th distance, and that must be the distance to the row
// that it names.
void expectBruteForce(const cv::Mat& query, const cv::Mat& train, int k) {
  constexpr float kRounding = 3e-6F;
  const cv::Mat_<double> a = query;
  const cv::Mat_<double> b = train;
  MatchLists lists;
  BFMatcher::create()->knnMatch(query, train, lists, k);
  for (int q = 0; q < query.rows; ++q) {
    std::vector<float> distances;
    for (int t = 0; t < train.rows; ++t) {
      const float distance = reference::distance(a[q], b[t], a.cols, cv::NORM_L2);
      if (distance < std::sqrt(FLT_MAX)) distances.push_back(distance);
    }
    std::sort(distances.begin(), distances.end());
    ASSERT_EQ(lists[q].size(), std::min<size_t>(k, distances.size())) << "query " << q;
    for (size_t i = 0; i < lists[q].size(); ++i) {
      const cv::DMatch& match = lists[q][i];
      ASSERT_NEAR(match.distance, distances[i], kRounding * distances[i])
          << "query " << q << ", place " << i;
      ASSERT_NEAR(match.distance, reference::distance(a[q], b[match.trainIdx], a.cols, cv::NORM_L2),
                  kRounding * distances[i]);
      ASSERT_TRUE(i == 0 || match.trainIdx != lists[q][i - 1].trainIdx);
    }
  }
}

TEST_P(MatcherExactness, FloatsOfAnyWidth) {
  cv::RNG random(1);
  for (const int cols : {1, 3, 64, 65, 130, 256, 600}) {
    SCOPED_TRACE(cols);
    expectBruteForce(asRegion(gaussians(random, 37, cols)), gaussians(random, 701, cols),
                     cols % 2 == 0 ? 2 : 9);
  }
}

// Half precision cannot tell these rows apart, and they lie in many groups.
TEST_P(MatcherExactness, NearTies) {
  cv::RNG random(2);
  const cv::Mat query = gaussians(random, 20, 96);
  cv::Mat train = gaussians(random, 1500, 96);
  for (int row = 0; row < train.rows; row += 3)
    train.row(row) = query.row(row % 20) + gaussians(random, 1, 96, 1e-4);
  for (const int k : {1, 2, 32}) expectBruteForce(query, train, k);
}

TEST_P(MatcherExactness, ScalesOffsetsAndUnnormalisedRows) {
  cv::RNG random(3);
  for (const auto& [scale, offset] :
       {std::pair{1e-15, 0.0}, {1e15, 0.0}, {1.0, 1e4}, {1e-3, -7.0}}) {
    SCOPED_TRACE(scale);
    expectBruteForce(gaussians(random, 20, 40, scale) + offset,
                     gaussians(random, 900, 40, scale) + offset, 3);
  }
  cv::Mat query = gaussians(random, 60, 40);
  cv::Mat train = gaussians(random, 900, 40);
  for (cv::Mat* set : {&query, &train}) {
    for (int row = 0; row < set->rows; ++row)
      set->row(row) *= std::pow(10.0, random.uniform(-8.0, 8.0));
  }
  expectBruteForce(query, train, 4);
}

TEST_P(MatcherExactness, HugeAndNonFiniteRowsAmongOrdinaryOnes) {
  cv::RNG random(4);
  cv::Mat_<float> query = gaussians(random, 24, 32);
  cv::Mat_<float> train = gaussians(random, 640, 32);
  int row = 0;
  for (const float value : {NAN, INFINITY, 1e30F, 1e9F, -1e6F}) {
    query(row, 5) = value;
    train(41 * row, 5) = train(41 * row + 201, 5) = value == 1e30F ? NAN : value;
    ++row;
  }
  expectBruteForce(query, train, 2);
  expectBruteForce(query, train, 7);
}

TEST_P(MatcherExactness, SquaresThatUnderflowAllTie) {
  cv::RNG random(5);
  MatchLists lists;
  BFMatcher::create()->knnMatch(gaussians(random, 20, 16, 1e-30), gaussians(random, 500, 16, 1e-30),
                                lists, 2);
  for (int q = 0; q < 20; ++q) EXPECT_TRUE(sameMatches(lists.at(q), {{q, 0, 0, 0}, {q, 1, 0, 0}}));
}

void expectReference(const cv::Mat& query, const cv::Mat& train, int norm,
                     const std::vector<int>& ks) {
  const MatchLists ranked = reference::rankAll(query, train, norm);
  for (const int k : ks) {
    MatchLists lists;
    BFMatcher::create(norm)->knnMatch(query, train, lists, k);
    MatchLists expected = ranked;
    for (Matches& list : expected) list.resize(std::min<size_t>(list.size(), k));
    EXPECT_TRUE(sameMatches(lists, expected))
        << "norm " << norm << ", " << query.cols << " columns, k " << k;
  }
}

TEST_P(MatcherExactness, WideBytesAndBitsWithTies) {
  cv::RNG random(6);
  for (const auto& [norm, cols] : {std::pair{cv::NORM_L2, 129},
                                   {cv::NORM_L2SQR, 700},
                                   {cv::NORM_HAMMING, 32},
                                   {cv::NORM_HAMMING, 81}}) {
    for (const int end : {2, 100})
      expectReference(randomDescriptors(random, 17, cols, CV_8U, end),
                      randomDescriptors(random, 1100, cols, CV_8U, end), norm, {2, 32});
  }
}

TEST_P(MatcherExactness, AnyKUpToAllRows) {
  cv::RNG random(7);
  for (const int queries : {1, 19}) {
    expectReference(randomDescriptors(random, queries, 8, CV_8U, 5),
                    randomDescriptors(random, 2501, 8, CV_8U, 5), cv::NORM_L2,
                    {33, 1024, 1025, 2501});
  }
}

TEST(MatcherOnCpu, EveryInstructionSetGivesTheSameBytes) {
  Stream cpu(Backend::CPU);
  cv::RNG random(8);
  for (const int norm : {cv::NORM_L2, cv::NORM_L1, cv::NORM_HAMMING, cv::NORM_HAMMING2}) {
    for (const bool asFloats : {false, norm < cv::NORM_HAMMING}) {
      const cv::Mat rows =
          asFloats ? gaussians(random, 333, 61) : randomDescriptors(random, 333, 61, CV_8U, 256);
      cv::Mat tables[2];
      for (const int optimised : {0, 1}) {
        cv::setUseOptimized(optimised == 1);
        BFMatcher::create(norm)->knnMatchAsync(rows.rowRange(0, 30), rows.rowRange(30, 333),
                                               tables[optimised], 5, cv::noArray(), cpu);
      }
      EXPECT_EQ(cv::norm(tables[0], tables[1], cv::NORM_INF), 0) << norm;
    }
  }
}

TEST_P(MatcherExactness, ManyAddedDeviceArraysAreOneSetAndStayLive) {
  cv::RNG random(9);
  const cv::Mat query = randomDescriptors(random, 20, 33, CV_8U, 256);
  std::vector<GpuMat> onDevice;
  cv::BFMatcher theirs;
  const auto ours = BFMatcher::create();
  for (int image = 0; image < 50; ++image) {
    const cv::Mat rows = randomDescriptors(random, 2 + image % 7, 33, CV_8U, 256);
    ours->add(onDevice.emplace_back(rows));
    theirs.add(rows);
  }
  MatchLists lists;
  MatchLists expected;
  ours->knnMatch(query, lists, 2);
  theirs.knnMatch(query, expected, 2);
  EXPECT_TRUE(sameMatches(lists, expected));
  onDevice[31].row(1).upload(query.row(0));
  ours->knnMatch(query, lists, 1);
  EXPECT_TRUE(sameMatches(lists[0], {{0, 1, 31, 0}}));
}

// In a tight cluster, half precision cannot tell any two groups apart.
TEST_P(MatcherExactness, TightClustersAndAWildRow) {
  cv::RNG random(11);
  const cv::Mat centres = gaussians(random, 3, 22);
  const auto around = [&](int rows) {
    return cv::Mat(cv::repeat(centres, rows / 3, 1) + gaussians(random, rows, 22, 0.003));
  };
  cv::Mat query = around(135);
  cv::Mat train = around(4500);
  for (const int k : {2, 7, 35}) expectBruteForce(query, train, k);
  query = gaussians(random, 9, 22);
  train = gaussians(random, 4500, 22);
  query.row(4) = train.row(0) = 1000;
  for (const int k : {2, 35}) expectBruteForce(query, train, k);
  // Beyond half precision, in ever more groups.
  for (const int rows : {1, 3, 40}) {
    for (int i = 0; i < rows; ++i) train.row(100 * i + 50) = 1e6 * (i + 1);
    expectBruteForce(query, train, 2);
  }
}

TEST_P(MatcherExactness, HundredsOfNeighboursAmongManyRows) {
  cv::RNG random(12);
  expectBruteForce(gaussians(random, 3, 20), gaussians(random, 13001, 20), 100);
  for (const auto& [norm, k, end] :
       {std::tuple(cv::NORM_L2, 33, 256), {cv::NORM_L2, 1024, 3}, {cv::NORM_HAMMING, 200, 256}}) {
    const cv::Mat query = randomDescriptors(random, 2, 8, CV_8U, end);
    const cv::Mat train = randomDescriptors(random, 128 * k + 5, 8, CV_8U, end);
    MatchLists lists[2];
    BFMatcher(norm).knnMatch(query, train, lists[0], k);
    cv::BFMatcher(norm).knnMatch(query, train, lists[1], k);
    EXPECT_TRUE(sameMatches(lists[0], lists[1])) << k;
  }
}

TEST_P(MatcherExactness, MasksOfAnyDensity) {
  cv::RNG random(13);
  const cv::Mat query = randomDescriptors(random, 10, 70, CV_32F, 256) + 0.5;
  const cv::Mat train = randomDescriptors(random, 5003, 70, CV_32F, 256) + 0.5;
  for (const int allowed : {0, 1, 8, 30, 128}) {
    const cv::Mat mask = randomDescriptors(random, query.rows, train.rows, CV_8U, 256) < allowed;
    for (const int k : {1, 2, 7, 32, 36}) {
      MatchLists lists[2];
      BFMatcher().knnMatch(query, train, lists[0], k, mask);
      cv::BFMatcher().knnMatch(query, train, lists[1], k, mask);
      EXPECT_TRUE(sameMatches(lists[0], lists[1])) << allowed << ' ' << k;
    }
  }
}

}  // namespace
}  // namespace annex::test
