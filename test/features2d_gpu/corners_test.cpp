// FAST, ORB and goodFeaturesToTrack against OpenCV's.
#include <opencv2/imgproc.hpp>

#include <annex/features2d_gpu.hpp>

#include "support/backend_test.hpp"
#include "support/orb_agreement.hpp"
#include "support/oxford.hpp"
#include "support/scene.hpp"

namespace annex::test {
namespace {

ANNEX_SUITE(Corners);

cv::Mat blotchyMask(cv::Size size) { return makeScene(size, 9) > 90; }

void expectSameKeypoints(const std::vector<cv::KeyPoint>& ours,
                         const std::vector<cv::KeyPoint>& theirs) {
  ASSERT_EQ(ours.size(), theirs.size());
  for (size_t i = 0; i < ours.size(); ++i)
    ASSERT_EQ(ours[i].hash(), theirs[i].hash()) << i << ours[i].pt << theirs[i].pt;
}

TEST_P(Corners, FastGivesOpenCvsKeypointsInOrder) {
  using Fast = cv::FastFeatureDetector;
  for (const cv::Size size :
       {cv::Size(201, 97), {64, 32}, {6, 50}, {7, 7}, {1100, 9}, {611, 131}}) {
    const cv::Mat image = asRegion(makeScene({1100, 200}, 1)({{}, size}));
    for (const Fast::DetectorType type : {Fast::TYPE_9_16, Fast::TYPE_7_12, Fast::TYPE_5_8}) {
      for (const auto& [threshold, suppresses] : {std::pair(10, true), {0, true}, {3, false}}) {
        SCOPED_TRACE(testing::Message() << size << " type " << type << " threshold " << threshold);
        const cv::Mat mask = threshold == 0 && size.height > 90 ? blotchyMask(size) : cv::Mat();
        std::vector<cv::KeyPoint> ours;
        std::vector<cv::KeyPoint> theirs;
        FastFeatureDetector::create(threshold, suppresses, type)->detect(image, ours, mask);
        Fast::create(threshold, suppresses, type)->detect(image, theirs, mask);
        expectSameKeypoints(ours, theirs);
      }
    }
  }
}

void expectOpenCvsOrb(const cv::Mat& image, const cv::Mat& mask,
                      const std::function<void(cv::ORB&)>& set) {
  const cv::Ptr<cv::ORB> orbs[] = {ORB::create(), cv::ORB::create()};
  Features found[2];
  for (const int i : {0, 1}) {
    set(*orbs[i]);
    orbs[i]->detectAndCompute(image, mask, found[i].keypoints, found[i].descriptors);
  }
  EXPECT_GT(found[1].keypoints.size(), 20U);
  const OrbAgreement agreement(found[0], found[1]);
  EXPECT_EQ(agreement.keypoints, 1);
  // A blurred value that lies at a half may be rounded the other way.
  EXPECT_GE(agreement.descriptors, 0.999);
  EXPECT_LT(agreement.meanBits, 0.05);
}

TEST_P(Corners, OrbGivesOpenCvsFeaturesForEachSetting) {
  const cv::Mat image = asRegion(makeScene({301, 223}, 2));
  const std::vector<std::function<void(cv::ORB&)>> settings{
      [](cv::ORB& /*orb*/) {},
      [](cv::ORB& orb) { orb.setMaxFeatures(60); },
      [](cv::ORB& orb) { orb.setScoreType(cv::ORB::FAST_SCORE), orb.setMaxFeatures(90); },
      [](cv::ORB& orb) { orb.setScaleFactor(2), orb.setNLevels(3), orb.setWTA_K(3); },
      [](cv::ORB& orb) { orb.setFirstLevel(2), orb.setNLevels(4), orb.setWTA_K(4); },
      [](cv::ORB& orb) { orb.setEdgeThreshold(0), orb.setFastThreshold(5); },
      [](cv::ORB& orb) { orb.setEdgeThreshold(5), orb.setPatchSize(30); },
      [](cv::ORB& orb) { orb.setPatchSize(47), orb.setMaxFeatures(80); },
      [](cv::ORB& orb) { orb.setPatchSize(2), orb.setNLevels(1); }};
  for (size_t i = 0; i < settings.size(); ++i) {
    SCOPED_TRACE(i);
    expectOpenCvsOrb(image, {}, settings[i]);
    if (i == 1 || i == 4) expectOpenCvsOrb(image, blotchyMask(image.size()), settings[i]);
  }
}

TEST_P(Corners, OrbKeepsTiesAndTakesColour) {
  const auto few = [](cv::ORB& orb) { orb.setMaxFeatures(12), orb.setNLevels(2); };
  expectOpenCvsOrb(makeTiling(makeScene({24, 24}, 3), 10), {}, few);
  cv::Mat colour;
  cv::merge(
      std::vector{makeScene({200, 150}, 4), makeScene({200, 150}, 5), makeScene({200, 150}, 6)},
      colour);
  expectOpenCvsOrb(colour, {}, [](cv::ORB& /*orb*/) {});
}

TEST_P(Corners, OrbDescribesGivenKeypointsAsOpenCvDoes) {
  const cv::Mat image = makeScene({240, 180}, 7);
  cv::RNG random(1);
  Features found[2];
  for (int i = 0; i < 200; ++i)
    found[0].keypoints.emplace_back(random.uniform(-5.F, 245.F), random.uniform(-5.F, 185.F), 31,
                                    random.uniform(-1.F, 360.F), 0, random.uniform(0, 10), i);
  found[1] = found[0];
  Stream stream;
  GpuMat rows;
  ORB::create()->detectAndCompute(GpuMat(image, stream), cv::noArray(), found[0].keypoints, rows,
                                  true, stream);
  rows.download(found[0].descriptors, stream);
  cv::ORB::create()->compute(image, found[1].keypoints, found[1].descriptors);
  expectSameKeypoints(found[0].keypoints, found[1].keypoints);
  EXPECT_LT(OrbAgreement(found[0], found[1]).meanBits, 0.05);
  found[0].keypoints[0].octave = 1 << 20;
  EXPECT_TRUE(failsWith("set the octave to 0",
                        [&] { ORB::create()->compute(image, found[0].keypoints, rows); }));
}

TEST_P(Corners, OrbBatchesGiveWhatSingleCallsGive) {
  Stream stream;
  const cv::Mat scene = makeScene({260, 200}, 8);
  std::vector<GpuMat> images;
  images.reserve(10);
  for (int i = 0; i < 10; ++i)
    images.emplace_back(scene({i, 2 * i, i < 9 ? 200 : 190, 160}), stream);
  std::vector<GpuMat> masks(10);
  masks[3].upload(blotchyMask({200, 160}), stream);
  const cv::Ptr<ORB> orb = ORB::create(100, 1.2F, 3);
  std::vector<GpuFeatures> batch;
  orb->detectAndComputeAsync(images, masks, batch, stream);
  for (const int i : {0, 3, 8, 9}) {
    Features found[2];
    EXPECT_EQ(batch[i].download(found[0].keypoints, found[0].descriptors, stream), 0);
    orb->detectAndCompute(images[i], masks[i], found[1].keypoints, found[1].descriptors, false,
                          stream);
    EXPECT_EQ(OrbAgreement(found[0], found[1]).keypoints, 1) << i;
    EXPECT_EQ(OrbAgreement(found[0], found[1]).meanBits, 0) << i;
  }
  GpuFeatures tied;
  orb->detectAndComputeAsync(makeTiling(makeScene({24, 24}, 3), 12), cv::noArray(), tied, stream);
  std::vector<cv::KeyPoint> kept;
  tied.download(kept, cv::noArray(), stream);
  EXPECT_EQ(kept.size(), 100U);
}

TEST_P(Corners, OrbAndFastSaveTheirSettingsAndNameWhatIsWrong) {
  const TemporaryFolder folder;
  ORB::create(77, 1.5F, 3, 19, 1, 3, ORB::FAST_SCORE, 21, 9)->save(folder / "orb.yml");
  FastFeatureDetector::create(33, false, FastFeatureDetector::TYPE_7_12)->save(folder / "fast.yml");
  const cv::Ptr<ORB> orb = ORB::create();
  const cv::Ptr<FastFeatureDetector> fast = FastFeatureDetector::create();
  orb->read(cv::FileStorage(folder / "orb.yml", cv::FileStorage::READ).getFirstTopLevelNode());
  fast->read(cv::FileStorage(folder / "fast.yml", cv::FileStorage::READ).getFirstTopLevelNode());
  EXPECT_EQ(std::tuple(orb->getMaxFeatures(), orb->getScaleFactor(), orb->getPatchSize(),
                       orb->defaultNorm()),
            std::tuple(77, 1.5, 21, int{cv::NORM_HAMMING2}));
  EXPECT_EQ(std::tuple(fast->getThreshold(), fast->getNonmaxSuppression(), int{fast->getType()}),
            std::tuple(33, false, 1));

  std::vector<cv::KeyPoint> points(1);
  cv::Mat rows(1, 1, CV_8U);
  orb->detectAndCompute(cv::Mat(), cv::noArray(), points, rows);
  EXPECT_TRUE(points.empty() && rows.empty());
  orb->detectAndCompute(cv::Mat::zeros(150, 150, CV_8U), cv::noArray(), points, rows);
  EXPECT_TRUE(points.empty() && rows.empty());
  EXPECT_TRUE(failsWith("WTA_K is 5", [&] { orb->setWTA_K(5); }));
  EXPECT_TRUE(failsWith("CV_32FC1", [&] { orb->detect(cv::Mat(99, 99, CV_32F), points); }));
  EXPECT_TRUE(failsWith(
      "mask is 9x9", [&] { fast->detect(cv::Mat(99, 99, CV_8U), points, cv::Mat(9, 9, CV_8U)); }));
  EXPECT_TRUE(failsWith("so level 4 would be",
                        [&] { ORB::create()->detect(cv::Mat(1, 99, CV_8U), points); }));
}

struct CornerCase {
  int most = 0;
  double quality = 0.01;
  double distance = 10;
  int block = 3;
  int gradient = 3;
  bool harris = false;
};

// OpenCV's own order depends on how its build rounds, so a few neighbours in the list may have
// swapped.
void expectOpenCvsCorners(const cv::Mat& image, const cv::Mat& mask, const CornerCase& c) {
  std::vector<cv::Point2f> corners[2];
  std::vector<float> qualities[2];
  annex::goodFeaturesToTrack(image, corners[0], c.most, c.quality, c.distance, mask, qualities[0],
                             c.block, c.gradient, c.harris);
  cv::goodFeaturesToTrack(image, corners[1], c.most, c.quality, c.distance, mask, qualities[1],
                          c.block, c.gradient, c.harris);
  ASSERT_EQ(corners[0].size(), corners[1].size());
  size_t moved = 0;
  for (size_t i = 0; i < corners[0].size(); ++i) {
    moved += corners[0][i] != corners[1][i] ? 1 : 0;
    ASSERT_NEAR(qualities[0][i], qualities[1][i], 2e-6 * qualities[1][0]) << i;
  }
  EXPECT_LE(moved, corners[0].size() / 500);
}

TEST_P(Corners, GoodFeaturesAreOpenCvsInItsOrder) {
  const cv::Mat image = makeScene({230, 190}, 10)({9, 1, 211, 157});
  int number = 0;
  for (const CornerCase& c : std::vector<CornerCase>{{},
                                                     {40},
                                                     {0, 0.001, 0},
                                                     {0, 0.001, 1.5},
                                                     {500, 0.01, 3, 7},
                                                     {0, 0.05, 7.5, 4},
                                                     {0, 0.01, 60},
                                                     {9, 0.01, 1e5},
                                                     {0, 0.001, 5, 3, 3, true},
                                                     {0, 0.01, 5, 5, 5},
                                                     {0, 0.01, 5, 31, 7},
                                                     {0, 0.01, 5, 2, 1},
                                                     {0, 0.01, 5, 3, -1},
                                                     {0, 0.01, 5, 33},
                                                     {0, 1}}) {
    SCOPED_TRACE(number);
    expectOpenCvsCorners(image, number++ % 2 == 0 ? cv::Mat() : blotchyMask(image.size()), c);
  }
  expectOpenCvsCorners(cv::Mat_<float>(image), {}, {});
  expectOpenCvsCorners(makeTiling(makeScene({24, 24}, 3), 6), {}, {0, 0.01, 30});
  for (const cv::Size size : {cv::Size(1, 1), {2, 40}, {3, 3}, {33, 5}})
    expectOpenCvsCorners(image({{}, size}).clone(), {}, {});
  expectOpenCvsCorners(cv::Mat::zeros(50, 50, CV_8U), {}, {});
}

TEST_P(Corners, GoodFeaturesDoNotDependOnTheThreads) {
  const cv::Mat image = makeScene({403, 331}, 12);
  const cv::Mat mask = blotchyMask(image.size());
  const int threads = cv::getNumThreads();
  for (const int block : {2, 3, 6, 11}) {
    std::vector<cv::Point2f> corners[2];
    for (const int i : {0, 1}) {
      cv::setNumThreads(i == 0 ? 1 : 7);
      annex::goodFeaturesToTrack(image, corners[i], 0, 0.001, 0, mask, block);
    }
    cv::setNumThreads(threads);
    EXPECT_GT(corners[0].size(), 100U);
    EXPECT_EQ(corners[0], corners[1]) << block;
  }
}

TEST_P(Corners, GoodFeaturesGoIntoAnyKindOfArray) {
  const cv::Mat image = makeScene({160, 120}, 11);
  Stream stream;
  GpuMat onDevice;
  cv::Mat downloaded;
  std::vector<cv::Point> whole;
  annex::goodFeaturesToTrack(GpuMat(image, stream), onDevice, 30, 0.01, 5, cv::noArray(), 3, false,
                             0.04, stream);
  annex::goodFeaturesToTrack(image, whole, 30, 0.01, 5);
  onDevice.download(downloaded, stream);
  EXPECT_EQ(cv::norm(downloaded, cv::Mat_<cv::Point2f>(cv::Mat(whole).reshape(2, 30))), 0);
  annex::goodFeaturesToTrack(cv::Mat(), whole, 30, 0.01, 5);
  EXPECT_TRUE(whole.empty());
  EXPECT_TRUE(
      failsWith("qualityLevel is 0", [&] { annex::goodFeaturesToTrack(image, whole, 30, 0, 5); }));
  EXPECT_TRUE(failsWith(
      "CV_8UC3", [&] { annex::goodFeaturesToTrack(cv::Mat(9, 9, CV_8UC3), whole, 30, 0.1, 5); }));
}

TEST_P(Corners, OxfordPhotographsGiveOpenCvsResults) {
  ANNEX_NEEDS_DATA("oxford");
  for (const std::string& sequence : kOxfordSequences) {
    SCOPED_TRACE(sequence);
    const cv::Mat image = oxfordView(sequence, 1);
    expectOpenCvsOrb(image, {}, [](cv::ORB& orb) { orb.setMaxFeatures(2000); });
    expectOpenCvsCorners(image, {}, {2000});
    if (!isFullScale()) break;
    expectOpenCvsCorners(image, {}, {0, 1e-4, 2, 3, 3, true});
  }
}

}  // namespace
}  // namespace annex::test
