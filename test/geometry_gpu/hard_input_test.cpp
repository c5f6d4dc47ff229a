// Degenerate and hostile points.
#include "geometry_gpu/checks.hpp"

namespace annex::test {
namespace {

ANNEX_SUITE(GeometryHardInput);

void expectNoModel(const TwoViews& views, bool similarityToo = true) {
  std::vector<uchar> mask;
  const auto expectNone = [&](const cv::Mat& model) {
    EXPECT_TRUE(model.empty()) << model;
    EXPECT_EQ(mask, std::vector<uchar>(views.first.size(), 0));
  };
  expectNone(annex::findHomography(views.first, views.second, mask, cv::RANSAC));
  expectNone(annex::findFundamentalMat(views.first, views.second, mask));
  expectNone(annex::findEssentialMat(views.first, views.second, views.camera, cv::RANSAC, 0.99, 1,
                                     200, mask));
  expectNone(annex::estimateAffine2D(views.first, views.second, mask));
  if (similarityToo) expectNone(annex::estimateAffinePartial2D(views.first, views.second, mask));

  const TwoViews sound = makeTwoViews({50}, 1);
  const std::vector<TwoViewGeometry> found = PairList({views, sound}).estimate();
  EXPECT_EQ(bytesOf(found[0]), bytesOf({}));
  EXPECT_EQ(bytesOf(found[1]), bytesOf(PairList({sound}).estimate()[0]));
}

TEST_P(GeometryHardInput, TooFewPoints) {
  expectNoModel(makeTwoViews({0}, 1));
  expectNoModel(makeTwoViews({1}, 1));
  expectNoModel(makeTwoViews({2}, 1), false);
}

TEST_P(GeometryHardInput, IdenticalNanInfiniteOrHugePoints) {
  for (const float value : {5.0F, NAN, INFINITY, 1e30F}) {
    SCOPED_TRACE(value);
    for (const int count : {5, 7, 33}) {
      TwoViews views = makeTwoViews({count}, 1);
      std::fill(views.second.begin(), views.second.end(), cv::Point2f(value, value));
      expectNoModel(views);
      views.first = views.second;
      expectNoModel(views);
    }
  }
}

TEST_P(GeometryHardInput, CollinearPoints) {
  for (const int count : {5, 7, 33}) {
    TwoViews views = makeTwoViews({count}, 1);
    for (int i = 0; i < count; ++i) {
      const float along = views.first[i].x;
      views.first[i] = {along, 0.37F * along + 11};
      views.second[i] = {0.8F * along + 40, 900 - 0.2F * along};
    }
    expectNoModel(views, false);
  }
}

TEST_P(GeometryHardInput, SevenPointsWithARepeat) {
  TwoViews views = makeTwoViews({7, 0}, 1);
  views.first[6] = views.first[2];
  views.second[6] = views.second[2];
  for (const int method : {int{cv::FM_RANSAC}, int{cv::FM_7POINT}, int{cv::USAC_MAGSAC}}) {
    std::vector<uchar> mask;
    EXPECT_TRUE(annex::findFundamentalMat(views.first, views.second, mask, method).empty());
    EXPECT_EQ(mask, std::vector<uchar>(7, 0));
  }
}

TEST_P(GeometryHardInput, EightMatchesWithWrongOnesGiveAMatrixAsInOpenCv) {
  for (int seed = 0; seed < 100; ++seed) {
    const TwoViews views = makeTwoViews({8, 0.3}, seed);
    EXPECT_EQ(annex::findFundamentalMat(views.first, views.second).empty(),
              cv::findFundamentalMat(views.first, views.second).empty())
        << seed;
  }
}

TEST_P(GeometryHardInput, AFewBadValuesAreOnlyOutliers) {
  for (const double planarShare : {0.0, 1.0}) {
    TwoViews views = makeTwoViews({200, 0.2, 0.3, planarShare}, 1);
    int i = 0;
    for (const float value : {NAN, -INFINITY, 3e38F, 1e14F, -1e9F, 1e6F}) {
      for (cv::Point2f* point : {&views.first[i], &views.second[i + 1]}) point->x = value;
      views.isTrue[i] = views.isTrue[i + 1] = 0;
      i += 2;
    }
    if (planarShare == 0) {
      EXPECT_GT(shareExplained(views, annex::findFundamentalMat(views.first, views.second,
                                                                cv::USAC_DEFAULT, 1)),
                0.97);
      EXPECT_GT(shareExplained(views, PairList({views}).estimate()[0].F), 0.97);
    } else {
      EXPECT_LT(cornerError(annex::findHomography(views.first, views.second, cv::RANSAC),
                            views.homography, {1600, 1200}),
                1);
    }
  }
}

TEST_P(GeometryHardInput, AnOffsetOrAScaleChangesNothing) {
  const TwoViews views = makeTwoViews({100, 0.3, 0.3, 1}, 1);
  for (const auto& [scale, offset] : {std::pair{1e-6F, 0.0F}, {1e8F, 0.0F}, {1.0F, 5e5F}}) {
    const auto moved = [s = scale, o = offset](const std::vector<cv::Point2f>& points) {
      return cv::Mat(cv::Mat(points) * s + cv::Scalar::all(o));
    };
    std::vector<uchar> mask;
    annex::findHomography(moved(views.first), moved(views.second), mask, cv::RANSAC, 3 * scale);
    EXPECT_EQ(mask, views.isTrue) << scale;
  }
}

// As when a photograph is matched against a small crop: most queries choose one of a few keypoints.
TEST_P(GeometryHardInput, ManyMatchesToOnePointAreNoSupport) {
  TwoViews views = makeTwoViews({120, 0.75, 0.3, 1}, 1);
  for (size_t i = 0; i < views.first.size(); ++i) {
    if (views.isTrue[i] == 0)
      views.second[i] = {700.0F + static_cast<float>(i % 3), 500.0F + static_cast<float>(i % 2)};
  }
  EXPECT_LT(cornerError(annex::findHomography(views.first, views.second, cv::RANSAC),
                        views.homography, {1600, 1200}),
            2);
  EXPECT_EQ(PairList({views}).estimate({TwoViewModel::Homography})[0].inliers, 30);
}

TEST_P(GeometryHardInput, AMirrorImageIsNoMatchInABatch) {
  TwoViews views = makeTwoViews({100, 0, 0.3, 1}, 1);
  for (cv::Point2f& point : views.second) point.x = 1600 - point.x;
  for (const TwoViewModel model : {TwoViewModel::Homography, TwoViewModel::Affine})
    EXPECT_EQ(PairList({views}).estimate({model})[0].verdict, TwoViewVerdict::None);
}

TEST_P(GeometryHardInput, ACameraThatHardlyMovedKeepsItsRotation) {
  for (int seed = 0; seed < 12; ++seed) {
    const double baseline = seed % 3 == 0 ? 0 : seed % 3 == 1 ? 1e-3 : 0.02;
    TwoViews views = makeTwoViews({150, 0.2, seed % 2 == 0 ? 0 : 0.3, 0, baseline}, seed);
    if (seed == 0) {
      views.second = views.first;
      views.rotation = cv::Matx33d::eye();
    }
    cv::Mat mask;
    const cv::Mat essential = annex::findEssentialMat(views.first, views.second, views.camera,
                                                      cv::RANSAC, 0.999, 1, mask);
    ASSERT_FALSE(essential.empty()) << seed;
    EXPECT_GE(cv::countNonZero(mask), 117) << seed;
    cv::Matx33d rotation;
    cv::Vec3d translation;
    annex::recoverPose(essential, views.first, views.second, views.camera, rotation, translation,
                       mask);
    // A step of 0.02 at a depth of 6 can pass for a turn of 0.2 degrees.
    EXPECT_LT(angleBetween(rotation, views.rotation), 0.3) << seed;
    const TwoViewGeometry found = PairList({views}).estimate()[0];
    EXPECT_EQ(found.verdict, TwoViewVerdict::PlanarOrPanoramic) << seed;
    EXPECT_LT(angleBetween(found.R, views.rotation), 0.3) << seed;
  }
}

TEST_P(GeometryHardInput, ADistantBackgroundDoesNotReverseTheStep) {
  const cv::Matx33d camera(800, 0, 320, 0, 800, 240, 0, 0, 1);
  const cv::Matx33d essential(0, 0, 0, 0, 0, -1, 0, 1, 0);
  for (const double step : {1.0, -1.0}) {
    cv::RNG random(1);
    std::vector<cv::Point2d> first;
    std::vector<cv::Point2d> second;
    // A turn by 0.3 px that E misses puts the background behind the cameras.
    for (int i = 0; i < 50; ++i) {
      first.emplace_back(random.uniform(0, 640), random.uniform(0, 480));
      second.push_back(first.back() + cv::Point2d(step * (800 / (i < 20 ? 10 : 1e4) - 0.3), 0));
    }
    cv::Matx33d rotation;
    cv::Vec3d translation;
    EXPECT_EQ(annex::recoverPose(essential, first, second, camera, rotation, translation), 20);
    EXPECT_NEAR(translation[0], step, 1e-9);
  }
}

TEST_P(GeometryHardInput, OpenCvsOwnMethodsKeepTheDigitsOfMapCoordinates) {
  cv::RNG random(1);
  std::vector<cv::Point2d> pixels;
  std::vector<cv::Point2d> places;
  for (int i = 0; i < 40; ++i) {
    const cv::Point2d pixel =
        pixels.emplace_back(random.uniform(0.0, 4000.0), random.uniform(0.0, 3000.0));
    places.emplace_back(431250 + 0.016 * pixel.x - 0.012 * pixel.y,
                        5712400 + 0.012 * pixel.x + 0.016 * pixel.y);
  }
  std::vector<cv::Point2d> mapped;
  for (const int method : {0, int{cv::LMEDS}, int{cv::RHO}}) {
    cv::perspectiveTransform(places, mapped, annex::findHomography(places, pixels, method));
    EXPECT_LT(cv::norm(mapped, pixels, cv::NORM_INF), 0.05) << method;
  }
  cv::transform(pixels, mapped, annex::estimateAffine2D(pixels, places, cv::noArray(), cv::LMEDS));
  EXPECT_LT(cv::norm(mapped, places, cv::NORM_INF), 1e-3);
}

TEST_P(GeometryHardInput, FarPointsAmongFewAreOnlyOutliers) {
  for (const int far : {1, 3, 7}) {
    for (const float place : {3e4F, 2147483648.0F, -1e13F}) {
      SCOPED_TRACE(cv::format("%d at %g", far, place));
      TwoViews views = makeTwoViews({24, 0, 0}, far);
      std::vector<cv::Point2f> shifted;
      shifted.reserve(views.first.size());
      for (const cv::Point2f& point : views.first) shifted.push_back(point + cv::Point2f(20, 10));
      for (int i = 0; i < far; ++i) {
        shifted[3 * i] = views.second[3 * i] = {place * static_cast<float>(1 + i), place};
        views.isTrue[3 * i] = 0;
      }
      std::vector<uchar> masks[3];
      annex::findHomography(views.first, shifted, masks[0], cv::RANSAC);
      annex::estimateAffine2D(shifted, views.first, masks[1]);
      annex::estimateAffinePartial2D(views.first, shifted, masks[2]);
      for (const std::vector<uchar>& mask : masks) EXPECT_EQ(mask, views.isTrue);
      EXPECT_EQ(shareExplained(views, annex::findFundamentalMat(views.first, views.second,
                                                                cv::FM_RANSAC, 0.1)),
                1);
    }
  }
}

// Pixels of 2 cm on a map in UTM, where floats are half a metre apart.
TEST_P(GeometryHardInput, DoublesFarFromTheOriginKeepTheirDigits) {
  const cv::Point2d origin(431250, 5712400);
  const auto onMap = [&](const std::vector<cv::Point2f>& pixels) {
    std::vector<cv::Point2d> places;
    places.reserve(pixels.size());
    for (const cv::Point2d pixel : pixels) places.push_back(origin + 0.02 * pixel);
    return places;
  };
  std::vector<uchar> mask;
  const TwoViews plane = makeTwoViews({60, 0.2, 0, 1}, 1);
  const std::vector<cv::Point2d> places = onMap(plane.second);
  const cv::Matx33d map = annex::findHomography(plane.first, places, mask, cv::RANSAC, 0.01);
  EXPECT_EQ(mask, plane.isTrue);
  EXPECT_LT(transferDistance(map, plane.first[0], places[0]), 1e-4);

  const TwoViews views = makeTwoViews({60, 0.2, 0}, 1);
  annex::findFundamentalMat(onMap(views.first), onMap(views.second), mask, cv::FM_RANSAC, 1e-3);
  EXPECT_EQ(mask, views.isTrue);
  const cv::Matx33d camera =
      cv::Matx33d(0.02, 0, origin.x, 0, 0.02, origin.y, 0, 0, 1) * views.camera;
  const cv::Mat essential = annex::findEssentialMat(onMap(views.first), onMap(views.second), camera,
                                                    cv::RANSAC, 0.999, 1e-3);
  EXPECT_LT(poseError(essential, views.rotation, views.translation), 0.01);
}

}  // namespace
}  // namespace annex::test
