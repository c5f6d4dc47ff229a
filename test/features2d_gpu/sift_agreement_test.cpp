// annex::SIFT against cv::SIFT.
#include <algorithm>
#include <map>
#include <tuple>

#include <opencv2/imgproc.hpp>

#include "features2d_gpu/match_checks.hpp"
#include "features2d_gpu/sift_checks.hpp"
#include "support/backend_test.hpp"
#include "support/oxford.hpp"
#include "support/scene.hpp"

namespace annex::test {
namespace {

ANNEX_SUITE(SiftAgreement);
ANNEX_SUITE(SiftOxford);

struct Settings {
  int nfeatures;
  int layers;
  double contrast;
  double edge;
  double sigma;
  int type;
};

void expectAgreementUnderOtherSettings(const cv::Mat& image) {
  const std::vector<Settings> all{{300, 3, 0.04, 10, 1.6, CV_8U}, {0, 1, 0.04, 10, 1.6, CV_32F},
                                  {0, 2, 0.02, 5, 1.2, CV_32F},   {0, 4, 0.09, 20, 2.0, CV_8U},
                                  {0, 7, 0.04, 10, 1.6, CV_32F},  {0, 3, 0.0, 10, 0.8, CV_32F},
                                  {0, 3, 0.01, 10, 4.5, CV_32F}};
  for (const Settings& s : all) {
    const Features ours =
        extract(SIFT::create(s.nfeatures, s.layers, s.contrast, s.edge, s.sigma, s.type), image);
    const Features theirs = extract(
        cv::SIFT::create(s.nfeatures, s.layers, s.contrast, s.edge, s.sigma, s.type), image);
    ASSERT_GT(theirs.keypoints.size(), 100U);
    EXPECT_EQ(ours.descriptors.type(), s.type);
    EXPECT_TRUE(agrees(ours, theirs)) << s.layers << " layers, sigma " << s.sigma;
  }
}

TEST_P(SiftAgreement, HoldsOnRegionsOfOddSizes) {
  cv::RNG random(1);
  const auto sift = SIFT::create();
  for (int trial = 0; trial < 12; ++trial) {
    const int width = random.uniform(100, 400);
    const cv::Mat image = asRegion(makeScene({width, random.uniform(100, 300)}, trial + 1));
    EXPECT_TRUE(agrees(extract(sift, image), extract(cv::SIFT::create(), image.clone())))
        << image.size();
  }
}

TEST_P(SiftAgreement, HoldsUnderOtherSettings) {
  expectAgreementUnderOtherSettings(makeScene({333, 251}, 2));
}

TEST_P(SiftAgreement, HoldsInEveryFieldAndInOrder) {
  const cv::Mat image = makeScene({320, 240}, 3);
  const std::vector<cv::KeyPoint> ours = extract(SIFT::create(), image).keypoints;
  const std::vector<cv::KeyPoint> theirs = extract(cv::SIFT::create(), image).keypoints;
  const auto key = [](const cv::KeyPoint& p) {
    return std::tuple(p.pt.x, p.pt.y, -p.size, p.angle);
  };
  const auto notBefore = [&](const auto& a, const auto& b) { return key(a) >= key(b); };
  EXPECT_EQ(std::adjacent_find(ours.begin(), ours.end(), notBefore), ours.end());
  EXPECT_EQ(std::adjacent_find(theirs.begin(), theirs.end(), notBefore), theirs.end());

  const auto alike = std::count_if(ours.begin(), ours.end(), [&](const cv::KeyPoint& a) {
    return std::any_of(theirs.begin(), theirs.end(), [&](const cv::KeyPoint& b) {
      // The top byte of `octave` is a rounded offset, which may differ by one.
      return cv::norm(a.pt - b.pt) < 0.01 && std::abs(a.response - b.response) < 1e-5 &&
             a.class_id == b.class_id && (a.octave & 0xffff) == (b.octave & 0xffff) &&
             std::abs(a.octave - b.octave) <= 0x10000;
    });
  });
  EXPECT_GE(alike, 0.99 * static_cast<double>(theirs.size()));
}

TEST_P(SiftAgreement, HoldsOnColourImages) {
  std::vector<cv::Mat> planes;
  for (int channels = 1; channels <= 4; ++channels) {
    planes.push_back(makeScene({257, 190}, channels));
    if (channels < 3) continue;
    cv::Mat colour;
    cv::Mat grey;
    cv::merge(planes, colour);
    cv::cvtColor(colour, grey, cv::COLOR_BGR2GRAY);
    const Features ours = extract(SIFT::create(), asRegion(colour));
    EXPECT_TRUE(agrees(ours, extract(cv::SIFT::create(), colour)));
    EXPECT_TRUE(sameBytes(ours, extract(SIFT::create(), grey)));
  }
}

TEST_P(SiftAgreement, MasksAfterKeepingTheStrongest) {
  const cv::Mat image = makeScene({320, 240}, 5);
  const cv::Mat mask = asRegion(makeCheckerboard(image.size(), 7));
  for (const int nfeatures : {0, 400}) {
    const Features ours = extract(SIFT::create(nfeatures), image, mask);
    EXPECT_TRUE(agrees(ours, extract(cv::SIFT::create(nfeatures), image, mask)));
    EXPECT_LT(ours.keypoints.size(),
              extract(SIFT::create(nfeatures), image).keypoints.size() * 6 / 10);
  }
}

TEST_P(SiftAgreement, KeepsTiesAtTheFeatureLimit) {
  const cv::Mat image = makeScene({200, 150}, 6);
  int exceeded = 0;
  for (size_t limit = 1; limit <= 20; ++limit) {
    const size_t count = extract(SIFT::create(static_cast<int>(limit)), image).keypoints.size();
    EXPECT_EQ(count, extract(cv::SIFT::create(static_cast<int>(limit)), image).keypoints.size());
    if (count > limit) ++exceeded;
  }
  EXPECT_GT(exceeded, 0);
}

TEST_P(SiftAgreement, HoldsForProvidedKeypoints) {
  const cv::Mat image = makeScene({320, 240}, 7);
  const std::vector<cv::KeyPoint> all = extract(cv::SIFT::create(), image).keypoints;
  std::vector<cv::KeyPoint> undoubled;
  std::copy_if(all.begin(), all.end(), std::back_inserter(undoubled),
               [](const auto& p) { return (p.octave & 255) != 255; });
  // As other detectors give them: no angle, any size, and on or over the edge.
  std::vector<cv::KeyPoint> foreign{
      {-500, 40, 9}, {160, 120, 150, 33}, {0, 0, 12, 90}, {330, 250, 20, 360}};
  cv::RNG random(8);
  for (int i = 0; i < 200; ++i) {
    const cv::Point2f at(random.uniform(0.0F, 320.0F), random.uniform(0.0F, 240.0F));
    // OpenCV 4.6 overruns a buffer on keypoints of about a pixel of their octave.
    const float size = random.uniform(2.0F, 12.0F) * static_cast<float>(1 << i % 4);
    foreign.emplace_back(at, size, i % 2 == 0 ? -1 : 45.0F * static_cast<float>(i % 8), 0, i % 4);
  }

  for (const std::vector<cv::KeyPoint>& given : {all, undoubled, foreign}) {
    Features ours{given, {}};
    Features theirs{given, {}};
    SIFT::create()->compute(image, ours.keypoints, ours.descriptors);
    cv::SIFT::create()->compute(image, theirs.keypoints, theirs.descriptors);
    EXPECT_TRUE(sameBytes(Features{ours.keypoints, {}}, Features{given, {}}));
    ASSERT_EQ(ours.descriptors.size(), theirs.descriptors.size());
    for (int i = 0; i < ours.descriptors.rows; ++i) {
      ASSERT_LE(cv::norm(ours.descriptors.row(i), theirs.descriptors.row(i)), 10)
          << "keypoint " << i;
    }
  }
}

// Near a flat area the gradients are thousandths of a grey level, and normalising scales them up.
TEST_P(SiftAgreement, HoldsOnADenseGridBesideFlatAreas) {
  cv::Mat image = cv::Mat::zeros(120, 160, CV_8U);
  makeScene({50, 40}, 7).copyTo(image(cv::Rect(20, 20, 50, 40)));
  image(cv::Rect(110, 70, 9, 9)).setTo(1);
  std::vector<cv::KeyPoint> grid;
  grid.reserve(size_t{53} * 40);
  for (int i = 0; i < 53 * 40; ++i) grid.emplace_back(cv::Point(i % 53, i / 53) * 3, 2 + i % 7);
  cv::Mat ours;
  cv::Mat theirs;
  SIFT::create()->compute(image, grid, ours);
  cv::SIFT::create()->compute(image, grid, theirs);
  // Some windows hold nothing but the last tail of the blur, on their very edge, where the weights
  // are almost zero. Their descriptors magnify rounding, and 2% of this grid are of that kind.
  int apart = 0;
  for (int i = 0; i < ours.rows; ++i) {
    ASSERT_FALSE(cv::norm(ours.row(i)) == 0 && cv::norm(theirs.row(i)) > 10) << "keypoint " << i;
    apart += cv::norm(ours.row(i), theirs.row(i)) > 10 ? 1 : 0;
  }
  EXPECT_LE(apart, ours.rows * 3 / 100);
}

TEST_P(SiftAgreement, PreciseUpscaleRemovesTheQuarterPixelShift) {
  const cv::Point2f centre(40.3F, 35.6F);
  cv::Mat_<uchar> blob(80, 90);
  blob.forEach([&](uchar& pixel, const int* at) {
    const double distance = cv::norm(cv::Point2f(cv::Point(at[1], at[0])) - centre);
    pixel = cv::saturate_cast<uchar>(250 * std::exp(-distance * distance / 18));
  });
  for (const bool precise : {false, true}) {
    const Features found = extract(SIFT::create(1, 3, 0.04, 10, 1.6, precise), blob);
    ASSERT_FALSE(found.keypoints.empty());
    const float shift = precise ? 0 : 0.25F;
    // The fit of a parabola to a Gaussian is itself off by a few hundredths.
    EXPECT_LT(cv::norm(found.keypoints[0].pt - centre - cv::Point2f(shift, shift)), 0.06);
  }
#if CV_VERSION_MAJOR * 100 + CV_VERSION_MINOR >= 408
  const cv::Mat image = makeScene({321, 243}, 9);
  EXPECT_TRUE(agrees(extract(SIFT::create(0, 3, 0.04, 10, 1.6, true), image),
                     extract(cv::SIFT::create(0, 3, 0.04, 10, 1.6, true), image)));
#endif
}

TEST_P(SiftAgreement, OurDescriptorsMatchOpenCvsAcrossViews) {
  const cv::Mat first = makeScene({400, 300}, 10);
  const cv::Matx33d homography = secondView(first.size());
  const Features train = extract(cv::SIFT::create(), warped(first, homography));
  const auto correctFor = [&](const Features& query) {
    MatchLists nearest;
    cv::BFMatcher().knnMatch(query.descriptors, train.descriptors, nearest, 2);
    return countCorrect(query, train, ratioTest(nearest, 0.8F), homography);
  };
  const int expected = correctFor(extract(cv::SIFT::create(), first));
  ASSERT_GT(expected, 300);
  EXPECT_NEAR(correctFor(extract(SIFT::create(), first)), expected, 0.01 * expected);
}

TEST_P(SiftOxford, AgreesOnEveryViewAndFindsAsManyCorrectMatches) {
  ANNEX_NEEDS_DATA("oxford");
  // cv::SIFT 4.6 under the ratio test at 0.8, summed over the five pairs.
  const std::map<std::string, int> expected{
      {"graf", 1516}, {"boat", 5421}, {"wall", 12031}, {"leuven", 3670}};
  const auto sift = SIFT::create();
  for (const std::string& sequence : kOxfordSequences) {
    Features first;
    int correct = 0;
    for (int view = 1; view <= kOxfordViews; ++view) {
      const cv::Mat image = oxfordView(sequence, view);
      const Features ours = extract(sift, image);
      EXPECT_TRUE(agrees(ours, extract(cv::SIFT::create(), image))) << sequence << " " << view;
      if (view == 1) {
        first = ours;
        continue;
      }
      Matches matches;
      BFMatcher::create()->ratioMatch(first.descriptors, ours.descriptors, matches);
      correct += countCorrect(first, ours, matches, oxfordHomography(sequence, view));
    }
    EXPECT_NEAR(correct, expected.at(sequence), 0.01 * expected.at(sequence)) << sequence;
    if (!isFullScale()) break;
  }
}

TEST_P(SiftOxford, AgreesOnTheMosaicsAndUnderOtherSettings) {
  ANNEX_NEEDS_DATA("oxford");
  for (const char* name : {"mosaic-1080p.png", "mosaic-4k.png"}) {
    const cv::Mat image = oxfordImage(name);
    EXPECT_TRUE(agrees(extract(SIFT::create(), image), extract(cv::SIFT::create(), image))) << name;
    if (!isFullScale()) break;
  }
  const cv::Mat boat = oxfordView("boat", 1);
  expectAgreementUnderOtherSettings(isFullScale() ? boat : boat({200, 200, 400, 300}));
}

}  // namespace
}  // namespace annex::test
