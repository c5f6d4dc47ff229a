// With the same arguments, a drop-in must miss the true model no more often than OpenCV does.
#include "geometry_gpu/checks.hpp"

namespace annex::test {
namespace {

ANNEX_SUITE(GeometryRobustness);

constexpr double kThreshold = 2;

// The matches come in random order, and those of a map of the plane follow `model` exactly but for
// their noise.
TwoViews shuffledViews(TwoViewModel model, int matches, double rightShare, int seed) {
  const bool isEpipolar = model == TwoViewModel::Fundamental || model == TwoViewModel::Essential;
  TwoViews views = makeTwoViews({matches, 1 - rightShare, 0.3, isEpipolar ? 0.0 : 1.0}, seed);
  cv::RNG rng(seed + 1);
  const bool isAffine = !isEpipolar && model != TwoViewModel::Homography;
  const cv::Matx23d map(0.9, 0.2, 30, -0.2, model == TwoViewModel::Affine ? 1.1 : 0.9, 150);
  for (int i = 0; i < matches; ++i) {
    const cv::Vec2d exact = map * cv::Vec3d(views.first[i].x, views.first[i].y, 1);
    if (isAffine && views.isTrue[i] != 0)
      views.second[i] = cv::Point2d(exact[0] + rng.gaussian(0.4), exact[1] + rng.gaussian(0.4));
    const int other = rng.uniform(0, i + 1);
    std::swap(views.first[i], views.first[other]);
    std::swap(views.second[i], views.second[other]);
    std::swap(views.isTrue[i], views.isTrue[other]);
  }
  return views;
}

cv::Mat maskOf(TwoViewModel model, bool isOurs, const TwoViews& views, int method) {
  const std::vector<cv::Point2f>&p = views.first, &q = views.second;
  cv::Mat mask;
#define CALL(function, ...) (isOurs ? annex::function(__VA_ARGS__) : cv::function(__VA_ARGS__))
  // Few iterations make both fail often enough to compare, and keep the test short.
  constexpr int kIterations = 100;
  if (model == TwoViewModel::Homography)
    CALL(findHomography, p, q, method, kThreshold, mask, kIterations);
  if (model == TwoViewModel::Affine)
    CALL(estimateAffine2D, p, q, mask, method, kThreshold, kIterations);
  if (model == TwoViewModel::Similarity)
    CALL(estimateAffinePartial2D, p, q, mask, method, kThreshold, kIterations);
  if (model == TwoViewModel::Fundamental)
    CALL(findFundamentalMat, p, q, method, kThreshold, 0.99, kIterations, mask);
  if (model == TwoViewModel::Essential)
    CALL(findEssentialMat, p, q, views.camera, method, 0.999, kThreshold, kIterations, mask);
#undef CALL
  return mask;
}

// Whether under three quarters of the true matches are inliers.
bool isLost(const cv::Mat& mask, const TwoViews& views) {
  int found = 0;
  for (size_t i = 0; i < mask.total(); ++i) found += mask.data[i] != 0 ? views.isTrue[i] : 0;
  return 4 * found < 3 * cv::countNonZero(views.isTrue);
}

void expectAsRobustAsOpenCv(TwoViewModel model, int method, int sampleSize) {
  int allOurs = 0;
  int allTheirs = 0;
  for (const int matches : {8, 20, 100, 600, 5000}) {
    for (const double share : {0.1, 0.2, 0.35, 0.5, 0.7, 0.9}) {
      // Any minimal sample fits, so the truth needs more support than that.
      if (share * matches < sampleSize + 1) continue;
      const int trials = matches <= 100 ? 12 : 3;
      int ours = 0;
      int theirs = 0;
      for (int seed = 0; seed < trials; ++seed) {
        const TwoViews views = shuffledViews(model, matches, share, seed + 100 * matches);
        ours += isLost(maskOf(model, true, views, method), views) ? 1 : 0;
        theirs += isLost(maskOf(model, false, views, method), views) ? 1 : 0;
      }
      // The two draw different samples, so one cell of the sweep can differ by chance.
      EXPECT_LE(ours, theirs + 2) << matches << " matches, of which " << share << " are right";
      allOurs += ours;
      allTheirs += theirs;
    }
  }
  EXPECT_LE(allOurs, allTheirs);
}

TEST_P(GeometryRobustness, Homographies) {
  for (const int method : {int{cv::RANSAC}, int{cv::USAC_MAGSAC}})
    expectAsRobustAsOpenCv(TwoViewModel::Homography, method, 4);
}

TEST_P(GeometryRobustness, AffineMapsAndSimilarities) {
  expectAsRobustAsOpenCv(TwoViewModel::Affine, cv::RANSAC, 3);
  expectAsRobustAsOpenCv(TwoViewModel::Similarity, cv::RANSAC, 2);
}

TEST_P(GeometryRobustness, FundamentalMatrices) {
  for (const int method : {int{cv::RANSAC}, int{cv::USAC_MAGSAC}})
    expectAsRobustAsOpenCv(TwoViewModel::Fundamental, method, 7);
}

TEST_P(GeometryRobustness, EssentialMatrices) {
  expectAsRobustAsOpenCv(TwoViewModel::Essential, cv::RANSAC, 5);
}

TEST_P(GeometryRobustness, InliersAtAFixedStrideAreFound) {
  for (const int phase : {0, 1}) {
    TwoViews views = makeTwoViews({2048, 0.5, 0.3, 1}, 1);
    std::rotate(views.first.begin(), views.first.begin() + phase, views.first.end());
    std::rotate(views.second.begin(), views.second.begin() + phase, views.second.end());
    EXPECT_LT(cornerError(annex::findHomography(views.first, views.second, cv::RANSAC),
                          views.homography, {1600, 1200}),
              1);
  }
}

}  // namespace
}  // namespace annex::test
