// SIFT's array kinds, asynchronous form, storage and errors.
#include <algorithm>
#include <limits>

#include "features2d_gpu/sift_checks.hpp"
#include "support/backend_test.hpp"
#include "support/scene.hpp"

namespace annex::test {
namespace {

ANNEX_SUITE(Sift);

cv::FileStorage storageOver(const std::string& entries) {
  return {"%YAML:1.0\n---\n" + entries, cv::FileStorage::READ | cv::FileStorage::MEMORY};
}

TEST_P(Sift, StandsInForOpenCvsClass) {
  const cv::Ptr<cv::SIFT> sift = SIFT::create();
  EXPECT_EQ(sift->descriptorSize(), 128);
  EXPECT_EQ(sift->descriptorType(), CV_32F);
  EXPECT_EQ(sift->defaultNorm(), cv::NORM_L2);
  EXPECT_EQ(sift->getDefaultName(), cv::SIFT::create()->getDefaultName());

  const cv::Mat image = makeScene({200, 150}, 1);
  cv::UMat in;
  cv::UMat out;
  image.copyTo(in);
  std::vector<cv::KeyPoint> keypoints;
  sift->detect(in, keypoints);
  sift->compute(in, keypoints, out);
  EXPECT_TRUE(sameBytes({keypoints, out.getMat(cv::ACCESS_READ)}, extract(sift, image)));
}

TEST_P(Sift, GivesBytesEqualToItsFloats) {
  const cv::Mat image = makeScene({200, 150}, 2);
  EXPECT_TRUE(sameBytes(cv::Mat_<float>(extract(byteSift(), image).descriptors),
                        extract(SIFT::create(), image).descriptors));
}

TEST_P(Sift, TakesAndGivesDeviceArraysOnItsOwnStream) {
  const cv::Mat whole = makeScene({260, 200}, 3);
  const cv::Mat mask = makeCheckerboard({201, 155}, 20);
  const cv::Rect roi(13, 7, 201, 155);
  for (const auto& sift : {SIFT::create(), byteSift()}) {
    const Features expected = extract(sift, whole(roi).clone(), mask);
    Stream stream;
    const GpuMat image = GpuMat(whole, stream)(roi);
    const GpuMat deviceMask(mask, stream);

    Features blocking;
    GpuMat descriptors;
    sift->detectAndCompute(image, deviceMask, blocking.keypoints, descriptors, false, stream);
    descriptors.download(blocking.descriptors, stream);
    EXPECT_TRUE(sameBytes(blocking, expected));

    const cv::cuda::GpuMat header(image.size(), image.type(), image.data, image.step);
    GpuFeatures features;
    Features enqueued;
    sift->detectAndComputeAsync(header, deviceMask, features, 5000, stream);
    EXPECT_EQ(features.download(enqueued.keypoints, enqueued.descriptors, stream), 0);
    EXPECT_TRUE(sameBytes(enqueued, expected));
  }
}

TEST_P(Sift, LeavesAllFeaturesOnTheDeviceWhateverCameBefore) {
  Stream stream;
  const auto sift = byteSift();
  const cv::Mat scene = makeScene({121, 93}, 4);
  const cv::Mat blank = cv::Mat::zeros(20, 20, CV_8U);
  for (const cv::Mat& image : {blank, makeCheckerboard({120, 90}, 5), scene, scene, blank}) {
    const Features expected = extract(byteSift(), image);
    const GpuFeatures features = sift->detectAndComputeOnDevice(image, cv::noArray(), stream);
    EXPECT_EQ(features.descriptors.rows, expected.descriptors.rows);
    Features found;
    EXPECT_EQ(features.download(found.keypoints, found.descriptors, stream), 0);
    EXPECT_TRUE(sameBytes(found, expected));
    GpuMatches matches;
    BFMatcher::create()->ratioMatchPairsAsync(std::vector{features}, {{0, 0}}, matches, {}, stream);
    std::vector<std::vector<cv::DMatch>> lists;
    matches.download(lists, stream);
    EXPECT_EQ(lists.at(0).empty(), expected.keypoints.empty());
  }
}

TEST_P(Sift, KeepsTheStrongestThatFitAndSaysSo) {
  const auto sift = byteSift();
  // On the checkerboard nearly all responses tie.
  for (const cv::Mat& image : {makeScene({240, 180}, 4), makeCheckerboard({120, 90}, 5)}) {
    const Features all = extract(sift, image);
    const int found = static_cast<int>(all.keypoints.size());
    std::vector<float> responses;
    responses.reserve(found);
    for (const cv::KeyPoint& point : all.keypoints) responses.push_back(point.response);
    std::sort(responses.rbegin(), responses.rend());

    for (const int capacity : {1, 100, found - 1, found}) {
      GpuFeatures features;
      Features kept;
      sift->detectAndComputeAsync(image, cv::noArray(), features, capacity);
      EXPECT_EQ(features.download(kept.keypoints, kept.descriptors), found - capacity);
      ASSERT_EQ(kept.descriptors.rows, capacity);
      int place = 0;
      for (int i = 0; i < capacity; ++i, ++place) {
        ASSERT_GE(kept.keypoints[i].response, responses[capacity - 1]);
        const Features one{{kept.keypoints[i]}, kept.descriptors.row(i)};
        while (place < found &&
               !sameBytes(one, {{all.keypoints[place]}, all.descriptors.row(place)}))
          ++place;
        ASSERT_LT(place, found) << "keypoint " << i << " is new or out of order";
      }
    }
  }
}

TEST_P(Sift, AllocatesNothingNewAfterWarmUp) {
  Stream stream;
  const GpuMat image(makeScene({200, 150}, 5), stream);
  const auto sift = SIFT::create();
  GpuFeatures features;
  const auto work = [&] {
    sift->detectAndComputeAsync(image, cv::noArray(), features, 2000, stream);
    stream.waitForCompletion();
    return stream.memoryUsage();
  };
  const MemoryUsage warm = work();
  for (int i = 0; i < 4; ++i) {
    EXPECT_EQ(work().reserved, warm.reserved);
    EXPECT_EQ(work().peak, warm.peak);
  }
}

TEST_P(Sift, FollowsItsSettersBetweenCalls) {
  const cv::Mat image = makeScene({200, 150}, 6);
  const auto sift = SIFT::create();
  const auto expectAsCreated = [&] {
    const auto fresh =
        SIFT::create(sift->getNFeatures(), sift->getNOctaveLayers(), sift->getContrastThreshold(),
                     sift->getEdgeThreshold(), sift->getSigma());
    fresh->setUpright(sift->getUpright());
    for (int i = 0; i < 2; ++i) EXPECT_TRUE(sameBytes(extract(sift, image), extract(fresh, image)));
  };
  expectAsCreated();
  sift->setUpright(true);
  expectAsCreated();
  sift->setUpright(false);
  expectAsCreated();
  sift->setContrastThreshold(0.1);
  expectAsCreated();
  sift->setEdgeThreshold(4);
  expectAsCreated();
  sift->setSigma(1.7);
  expectAsCreated();
  sift->setNOctaveLayers(2);
  sift->setNFeatures(30);
  expectAsCreated();
  EXPECT_LT(extract(sift, image).keypoints.size(), 35U);
}

TEST_P(Sift, ReadsFormatVersionOneAndWritesIt) {
  const auto sift = SIFT::create();
  sift->read(
      storageOver("name: \"Feature2D.SIFT\"\nformatVersion: 1\ndescriptorType: 0\nnfeatures: 50\n"
                  "nOctaveLayers: 4\ncontrastThreshold: 0.03\nedgeThreshold: 12.\nsigma: 1.5\n"
                  "preciseUpscale: 1\nimageScale: 2.\nfilterScale: 0.75\nrootSift: 1\nupright: 1\n")
          .root());
  const auto expected = SIFT::create(50, 4, 0.03, 12, 1.5, CV_8U, true);
  expected->setFilterScale(0.75);
  expected->setRootSift(true);
  expected->setUpright(true);
  const cv::Mat image = makeScene({200, 150}, 7);
  EXPECT_TRUE(sameBytes(extract(sift, image), extract(expected, image)));

  sift->setImageScale(1.5);
  cv::FileStorage out(".yml", cv::FileStorage::WRITE | cv::FileStorage::MEMORY);
  sift->write(out);
  const auto copy = SIFT::create();
  copy->read(
      cv::FileStorage(out.releaseAndGetString(), cv::FileStorage::READ | cv::FileStorage::MEMORY)
          .root());
  EXPECT_TRUE(sameBytes(extract(copy, image), extract(sift, image)));
}

TEST_P(Sift, IsUnchangedByABadFile) {
  const auto sift = SIFT::create();
  EXPECT_TRUE(
      failsWith("format version 2", [&] { sift->read(storageOver("formatVersion: 2\n").root()); }));
  EXPECT_TRUE(failsWith("sigma is not a number",
                        [&] { sift->read(storageOver("nfeatures: 5\nsigma: wide\n").root()); }));
  EXPECT_TRUE(failsWith("sigma is -1",
                        [&] { sift->read(storageOver("nfeatures: 5\nsigma: -1\n").root()); }));
  EXPECT_EQ(sift->getNFeatures(), 0);
}

TEST_P(Sift, TreatsAnEmptyImageAsOpenCvDoes) {
  const auto sift = SIFT::create();
  std::vector<cv::KeyPoint> keypoints(3);
  GpuMat descriptors(2, 2, CV_8U);
  sift->compute(cv::Mat(), keypoints, descriptors);
  EXPECT_TRUE(descriptors.empty());
  sift->detect(cv::Mat(), keypoints);
  EXPECT_TRUE(keypoints.empty());
  EXPECT_TRUE(failsWith("image is empty", [&] { extract(sift, cv::Mat()); }));
  cv::Mat rows(2, 2, CV_8U);
  sift->compute(makeScene({30, 30}, 1), keypoints, rows);
  EXPECT_EQ(rows.size(), cv::Size(128, 0));
}

TEST_P(Sift, NamesBadArgumentsAndWorksAfterwards) {
  const auto sift = SIFT::create();
  const cv::Mat image = makeScene({80, 60}, 8);
  const Features expected = extract(sift, image);
  EXPECT_TRUE(failsWith("image is CV_16UC1 but must be 8-bit",
                        [&] { extract(sift, cv::Mat_<ushort>(image)); }));
  EXPECT_TRUE(failsWith("image is CV_32FC1 but must be 8-bit",
                        [&] { extract(sift, cv::Mat_<float>(image)); }));
  EXPECT_TRUE(failsWith("image is CV_8UC2", [&] { extract(sift, image.reshape(2)); }));
  EXPECT_TRUE(failsWith("at most 65536", [&] { extract(sift, cv::Mat(1, 70000, CV_8U)); }));
  EXPECT_TRUE(failsWith("mask is 64x48 but image is 80x60",
                        [&] { extract(sift, image, cv::Mat(48, 64, CV_8U)); }));
  EXPECT_TRUE(failsWith("mask is CV_32FC1", [&] { extract(sift, image, cv::Mat_<float>(image)); }));
  EXPECT_TRUE(failsWith("nOctaveLayers is 0", [&] { sift->setNOctaveLayers(0); }));
  EXPECT_TRUE(failsWith("sigma is 100", [&] { sift->setSigma(100); }));
  EXPECT_TRUE(failsWith("imageScale is 3", [&] { sift->setImageScale(3); }));
  EXPECT_TRUE(failsWith("descriptorType", [] { SIFT::create(0, 3, 0.04, 10, 1.6, CV_16U); }));
  GpuFeatures features;
  EXPECT_TRUE(failsWith("capacity is 0",
                        [&] { sift->detectAndComputeAsync(image, cv::noArray(), features, 0); }));

  const auto describe = [&](const cv::KeyPoint& point) {
    Features given{{point}, {}};
    sift->compute(image, given.keypoints, given.descriptors);
  };
  EXPECT_TRUE(failsWith("must be finite",
                        [&] { describe({std::numeric_limits<float>::quiet_NaN(), 5, 3}); }));
  EXPECT_TRUE(failsWith("layer 9", [&] { describe({5, 5, 3, 0, 0, 9 << 8}); }));
  EXPECT_TRUE(failsWith("has none above 5", [&] { describe({5, 5, 3, 0, 0, 100}); }));
  EXPECT_TRUE(sameBytes(extract(sift, image), expected));
}

}  // namespace
}  // namespace annex::test
