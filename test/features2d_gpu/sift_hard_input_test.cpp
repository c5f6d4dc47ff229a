// The inputs and uses that tend to break a GPU SIFT.
#include <future>

#include <opencv2/imgproc.hpp>

#include "features2d_gpu/sift_checks.hpp"
#include "support/backend_test.hpp"
#include "support/oxford.hpp"
#include "support/scene.hpp"

namespace annex::test {
namespace {

ANNEX_SUITE(SiftHardInput);
ANNEX_SUITE(SiftAtScale);

Features extractAsync(const cv::Ptr<SIFT>& sift, const cv::Mat& image, int capacity) {
  GpuFeatures onDevice;
  Features features;
  sift->detectAndComputeAsync(image, cv::noArray(), onDevice, capacity);
  EXPECT_EQ(onDevice.download(features.keypoints, features.descriptors), 0);
  return features;
}

TEST_P(SiftHardInput, BlankImagesHaveNoFeatures) {
  const auto sift = SIFT::create();
  for (const cv::Size size :
       {cv::Size(640, 480), cv::Size(1, 1), cv::Size(2, 300), cv::Size(6, 6)}) {
    const cv::Mat image(size, CV_8U, cv::Scalar(200));
    const Features features = extract(sift, image);
    EXPECT_TRUE(features.keypoints.empty()) << size;
    EXPECT_EQ(features.descriptors.size(), cv::Size(128, 0)) << size;
    EXPECT_TRUE(extractAsync(sift, image, 10).keypoints.empty()) << size;
  }
}

TEST_P(SiftHardInput, ThinAndTinyImagesAgreeWithOpenCv) {
  const auto sift = SIFT::create();
  for (const cv::Size size :
       {cv::Size(7, 5000), cv::Size(5000, 7), cv::Size(12, 3000), cv::Size(23, 17)}) {
    const cv::Mat image = makeScene(size, 1);
    const Features theirs = extract(cv::SIFT::create(), image);
    EXPECT_TRUE(agrees(extract(sift, image), theirs)) << size;
  }
}

TEST_P(SiftHardInput, OddKeypointsGiveDefinedDescriptors) {
  Features given{{{20, 20, 0},
                  {20, 20, -3},
                  {1e30F, -1e30F, 5},
                  {20, 20, 1e30F},
                  {20, 20, 4, 725},
                  {20, 20, 4, 5}},
                 {}};
  SIFT::create()->compute(makeScene({50, 40}, 2), given.keypoints, given.descriptors);
  EXPECT_EQ(cv::countNonZero(given.descriptors.rowRange(0, 3)), 0);
  EXPECT_NEAR(cv::norm(given.descriptors.row(3)), 512, 5);
  EXPECT_LE(cv::norm(given.descriptors.row(4), given.descriptors.row(5)), 2);
  for (const cv::Size size : {cv::Size(1, 1), cv::Size(2, 9)}) {
    given.keypoints = {{0, 0, 5}};
    SIFT::create()->compute(makeScene(size, 3), given.keypoints, given.descriptors);
    EXPECT_EQ(cv::countNonZero(given.descriptors), 0);
  }
}

TEST_P(SiftHardInput, ADenseCheckerboardLosesNothing) {
  for (const int cell : {3, 4, 5, 8}) {
    // Noise decides the ties of a perfect board, which rounding would decide otherwise.
    cv::Mat board = makeCheckerboard({240, 180}, cell) * 0.9;
    cv::Mat noise(board.size(), CV_8U);
    cv::RNG(cell).fill(noise, cv::RNG::UNIFORM, 0, 8);
    board += noise;
    const Features ours = extract(SIFT::create(), board);
    EXPECT_GT(ours.keypoints.size(), board.total() / cell / cell / 2);
    EXPECT_TRUE(agrees(ours, extract(cv::SIFT::create(), board))) << cell;
    EXPECT_TRUE(sameBytes(extractAsync(SIFT::create(), board, 50000), ours)) << cell;
  }
}

TEST_P(SiftHardInput, APerfectCheckerboardRepeatsBitForBit) {
  const cv::Mat board = makeCheckerboard({240, 180}, 5);
  const auto sift = SIFT::create();
  const Features first = extract(sift, board);
  EXPECT_GT(first.keypoints.size(), board.total() / 25);
  for (int i = 0; i < 2; ++i) EXPECT_TRUE(sameBytes(extract(sift, board), first));
}

TEST_P(SiftHardInput, SizesMayChangeBetweenCalls) {
  const std::vector<cv::Mat> images{makeScene({150, 100}, 1), makeScene({301, 222}, 2),
                                    makeScene({100, 150}, 3), makeScene({4, 4}, 4),
                                    makeScene({150, 100}, 5)};
  const auto sift = SIFT::create();
  for (const int i : {0, 0, 0, 4, 1, 1, 2, 3, 3, 0, 2, 2, 1}) {
    EXPECT_TRUE(sameBytes(extract(sift, images[i]), extract(SIFT::create(), images[i]))) << i;
  }
}

TEST_P(SiftHardInput, EightThreadsGiveTheBytesOfOne) {
  const auto shared = SIFT::create();
  std::vector<std::future<bool>> results;
  for (int thread = 0; thread < 8; ++thread) {
    const cv::Mat image = makeScene({160 + 9 * thread, 120}, thread + 1);
    results.push_back(
        std::async(std::launch::async, [image, shared, expected = extract(shared, image)] {
          const auto own = SIFT::create();
          bool same = sameBytes(extract(shared, image), expected);
          for (int i = 0; i < 4; ++i) same = sameBytes(extract(own, image), expected) && same;
          return same;
        }));
  }
  for (std::future<bool>& result : results) EXPECT_TRUE(result.get());
}

TEST_P(SiftAtScale, TwentyMegapixelsTakeUnderFourGigabytes) {
  const cv::Mat tile = hasOxford() ? oxfordImage("mosaic-1080p.png") : makeScene({1920, 1080}, 1);
  const cv::Size size = isFullScale() ? cv::Size(5456, 3632) : cv::Size(1456, 1232);
  const cv::Mat image = cv::repeat(tile, 4, 3)({{}, size});
  Stream stream;
  Features features;
  byteSift()->detectAndCompute(image, cv::noArray(), features.keypoints, features.descriptors,
                               false, stream);
  EXPECT_LT(stream.memoryUsage().peak, 4e9 * size.area() / (5456 * 3632));

  // The small features in the far corner are those of that corner alone. Its origin is a multiple
  // of 16, so that the first octaves sample the same pixels.
  const cv::Rect corner(size.width - 656, size.height - 624, 656, 624);
  const auto innerOf = [](const Features& all, cv::Point2f origin) {
    Features inner;
    for (int i = 0; i < all.descriptors.rows; ++i) {
      cv::KeyPoint point = all.keypoints[i];
      point.pt -= origin;
      if (point.size > 10 || std::min(point.pt.x, point.pt.y) < 100) continue;
      inner.keypoints.push_back(point);
      inner.descriptors.push_back(all.descriptors.row(i));
    }
    return inner;
  };
  const Features theirs =
      innerOf(extract(cv::SIFT::create(0, 3, 0.04, 10, 1.6, CV_8U), image(corner).clone()), {});
  ASSERT_GT(theirs.keypoints.size(), 500U);
  EXPECT_TRUE(agrees(innerOf(features, corner.tl()), theirs));
}

}  // namespace
}  // namespace annex::test
