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

}  // namespace
}  // namespace annex::test
