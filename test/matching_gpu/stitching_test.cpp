// OpenCV's own stitcher, on our features and matchers.
#include <annex/stitching.hpp>

#include <opencv2/imgproc.hpp>

#include "support/backend_test.hpp"
#include "support/scene.hpp"

namespace annex::test {
namespace {

ANNEX_SUITE(StitchingAtScale);

constexpr double kFocal = 500;

// A camera that turns by 14 degrees from one view to the next.
std::vector<cv::Mat> turningViews() {
  cv::Mat scene;
  cv::cvtColor(makeScene({800, 400}, 3), scene, cv::COLOR_GRAY2BGR);
  const cv::Matx33d wide(kFocal, 0, 400, 0, kFocal, 200, 0, 0, 1);
  const cv::Matx33d narrow(kFocal, 0, 160, 0, kFocal, 120, 0, 0, 1);
  std::vector<cv::Mat> views;
  for (const double angle : {-0.25, 0.0, 0.25}) {
    const cv::Matx33d turn(std::cos(angle), 0, std::sin(angle), 0, 1, 0, -std::sin(angle), 0,
                           std::cos(angle));
    cv::warpPerspective(scene, views.emplace_back(), narrow * turn * wide.inv(), {320, 240});
  }
  return views;
}

TEST_P(StitchingAtScale, RecoversATurningCamera) {
  constexpr auto kMode = cv::Stitcher::PANORAMA;
  const std::vector<std::pair<cv::Ptr<cv::Feature2D>, cv::Ptr<cv::detail::FeaturesMatcher>>> ways{
      {SIFT::create(), makeStitchingMatcher()},
      {SIFT::create(), makeStitchingMatcher(kMode, TensorMatcher::create())},
      {cv::ORB::create(), makeStitchingMatcher()}};
  for (const auto& [finder, matcher] : ways) {
    const cv::Ptr<cv::Stitcher> stitcher = cv::Stitcher::create(kMode);
    stitcher->setFeaturesFinder(finder);
    stitcher->setFeaturesMatcher(matcher);
    std::vector<cv::Mat> views = turningViews();
    views.emplace_back(240, 320, CV_8UC3, cv::Scalar::all(90));
    cv::Mat panorama;
    ASSERT_EQ(stitcher->stitch(views, panorama), cv::Stitcher::OK);
    ASSERT_EQ(stitcher->cameras().size(), 3);
    EXPECT_NEAR(stitcher->cameras()[1].focal, kFocal, 0.05 * kFocal);
    EXPECT_NEAR(panorama.cols, kFocal * (0.5 + 2 * std::atan(160 / kFocal)), 10);
  }
}

TEST_P(StitchingAtScale, PutsScansBackTogether) {
  cv::Mat scene;
  cv::cvtColor(makeScene({500, 240}, 4), scene, cv::COLOR_GRAY2BGR);
  const cv::Ptr<cv::Stitcher> stitcher = cv::Stitcher::create(cv::Stitcher::SCANS);
  stitcher->setFeaturesFinder(SIFT::create());
  stitcher->setFeaturesMatcher(makeStitchingMatcher(cv::Stitcher::SCANS));
  cv::Mat panorama;
  ASSERT_EQ(
      stitcher->stitch(std::vector{scene.colRange(0, 320), scene.colRange(180, 500)}, panorama),
      cv::Stitcher::OK);
  ASSERT_NEAR(panorama.cols, scene.cols, 2);
  cv::Mat likeness;
  cv::matchTemplate(panorama, scene({10, 10, 480, 220}), likeness, cv::TM_CCOEFF_NORMED);
  EXPECT_GT(cv::norm(likeness, cv::NORM_INF), 0.97);
}

}  // namespace
}  // namespace annex::test
