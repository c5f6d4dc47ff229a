#include <utility>
#include <vector>

#include "support/agreement.hpp"
#include "support/backend_test.hpp"
#include "support/scene.hpp"

namespace annex::test {
namespace {

ANNEX_SUITE(Mats);

cv::Mat randomMat(cv::RNG& random, cv::Size size, int type, int end = 100) {
  cv::Mat mat(size, type);
  random.fill(mat, cv::RNG::UNIFORM, 0, end);
  return mat;
}

cv::Mat onHost(const GpuMat& mat) {
  cv::Mat host;
  mat.download(host);
  return host;
}

TEST_P(Mats, ActLikeHostMatsOnRandomRegions) {
  cv::RNG random(1);
  Stream stream;
  const std::vector<int> types{CV_8UC1, CV_8UC3, CV_16SC1, CV_16UC2, CV_32FC1, CV_32SC3, CV_64FC4};
  for (size_t trial = 0; trial < 70; ++trial) {
    const int type = types[trial % types.size()];
    const cv::Size size(random.uniform(1, 300), random.uniform(1, 40));
    cv::Rect roi(random.uniform(0, size.width), random.uniform(0, size.height), 0, 0);
    roi.width = random.uniform(1, size.width - roi.x + 1);
    roi.height = random.uniform(1, size.height - roi.y + 1);
    const cv::Mat mask = trial % 2 == 0 ? cv::Mat() : randomMat(random, roi.size(), CV_8U, 2);
    const cv::Mat expected = asRegion(randomMat(random, size, type));
    const GpuMat mat(expected, stream);
    GpuMat region = mat(roi);

    const cv::Scalar value(1, 300, -3, 4.5);
    expected(roi).setTo(value, mask);
    region.setTo(value, mask, stream);
    ASSERT_TRUE(sameBytes(onHost(mat), expected)) << "setTo, trial " << trial;

    const cv::Mat patch = randomMat(random, roi.size(), type);
    patch.copyTo(expected(roi), mask);
    GpuMat(patch).copyTo(region, mask, stream);
    ASSERT_TRUE(sameBytes(onHost(mat), expected)) << "copyTo, trial " << trial;
    ASSERT_TRUE(sameBytes(onHost(region.clone(stream)), expected(roi))) << "clone, trial " << trial;
  }
}

TEST_P(Mats, MaskedCopyClearsANewDestinationAndKeepsAnOldOne) {
  const GpuMat source(cv::Mat(cv::Matx13f(1, 2, 3)));
  const cv::Mat mask(cv::Matx<uchar, 1, 3>(0, 1, 0));
  GpuMat fresh;
  source.copyTo(fresh, mask);
  EXPECT_TRUE(sameBytes(onHost(fresh), cv::Mat(cv::Matx13f(0, 2, 0))));
  cv::Mat old(cv::Matx13f(7, 7, 7));
  source.copyTo(old, mask);
  EXPECT_TRUE(sameBytes(old, cv::Mat(cv::Matx13f(7, 2, 7))));
}

TEST_P(Mats, MoveArraysLargerThanTheStagingMemory) {
  cv::RNG random(2);
  for (const cv::Size size : {cv::Size(1501, 2003), cv::Size(2500003, 2)}) {
    const cv::Mat host = asRegion(randomMat(random, size, CV_32S, 1 << 30));
    EXPECT_TRUE(sameBytes(onHost(GpuMat(host)), host)) << size;
  }
}

TEST_P(Mats, MoveRowsOfAnyLengthAndAlignment) {
  cv::RNG random(3);
  for (int trial = 0; trial < 20; ++trial) {
    const cv::Mat dense =
        randomMat(random, {random.uniform(400, 1500), 1 + trial * 50}, CV_8U, 256);
    for (const cv::Mat& host : {dense, asRegion(dense)})
      EXPECT_TRUE(sameBytes(onHost(GpuMat(host)), dense)) << dense.size();
  }
}

TEST_P(Mats, TakeVectorsAndUMats) {
  const std::vector<float> values{1, 2, 3};
  std::vector<float> back;
  GpuMat(values).download(back);
  EXPECT_EQ(back, values);
  GpuMat(cv::Mat(values)).download(back);
  EXPECT_EQ(back, values);

  const cv::Mat scene = makeScene({33, 17}, 3);
  cv::UMat in;
  cv::UMat out;
  scene.copyTo(in);
  GpuMat(in).download(out);
  EXPECT_TRUE(sameBytes(out.getMat(cv::ACCESS_READ), scene));
}

TEST_P(Mats, ShareMemoryUntilTheLastCopyGoes) {
  Stream stream;
  GpuMat first(4, 5, CV_8U, stream);
  GpuMat row = first.row(2);
  first.setTo(9, stream);
  first.release();
  EXPECT_TRUE(first.empty());
  EXPECT_TRUE(sameBytes(onHost(row), cv::Mat(1, 5, CV_8U, cv::Scalar(9))));
  EXPECT_GT(stream.memoryUsage().used, 0U);
  row.release();
  stream.waitForCompletion();
  EXPECT_EQ(stream.memoryUsage().used, 0U);
}

TEST_P(Mats, StayValidOutputsAfterCopyAndMove) {
  const GpuMat source(makeScene({8, 6}, 4));
  GpuMat original;
  GpuMat copy = original;
  source.copyTo(copy);
  EXPECT_TRUE(original.empty());
  std::vector<GpuMat> moved;
  moved.push_back(std::move(original));
  moved.resize(50);
  source.copyTo(moved[0]);
  EXPECT_TRUE(sameBytes(onHost(moved[0]), onHost(copy)));
}

TEST_P(Mats, WrapForeignMemoryAndOpenCvHeaders) {
  const cv::Mat scene = makeScene({40, 30}, 5);
  GpuMat owner(scene);
  const GpuMat foreign(owner.rows, owner.cols, owner.type(), owner.data, owner.step);
  EXPECT_TRUE(sameBytes(onHost(foreign), scene));

  cv::cuda::GpuMat header(10, 20, CV_8U, owner.ptr(3), owner.step);
  EXPECT_TRUE(sameBytes(onHost(GpuMat(header)), scene({0, 3, 20, 10})));
  GpuMat(10, 20, CV_8U).setTo(1).copyTo(header);
  EXPECT_EQ(cv::sum(onHost(owner({0, 3, 20, 10})))[0], 200);
  EXPECT_TRUE(failsWith("only an annex::GpuMat can be resized", [&] { owner.copyTo(header); }));
}

TEST_P(Mats, PassEmptinessOn) {
  GpuMat mat(3, 3, CV_8U);
  mat.upload(cv::Mat());
  EXPECT_TRUE(mat.empty());
  EXPECT_TRUE(mat.setTo(1).clone().empty());
  cv::Mat host(2, 2, CV_8U);
  mat.download(host);
  EXPECT_TRUE(host.empty());
  EXPECT_TRUE(GpuMat(0, 128, CV_32F).empty());
}

TEST_P(Mats, NameBadArguments) {
  GpuMat mat(4, 6, CV_32F);
  EXPECT_TRUE(failsWith("is not inside 6x4", [&] { mat({2, 2, 5, 1}); }));
  EXPECT_TRUE(failsWith("-1x3", [&] { mat.create(3, -1, CV_8U); }));
  EXPECT_TRUE(
      failsWith("mask is 2x2 but must be 6x4", [&] { mat.setTo(0, cv::Mat(2, 2, CV_8U)); }));
  EXPECT_TRUE(failsWith("mask is CV_32FC1", [&] { mat.setTo(0, mat); }));
  EXPECT_TRUE(failsWith("the pitch is 8", [&] { GpuMat(4, 6, CV_32F, mat.data, 8).release(); }));
}

TEST_P(Mats, SurviveRunningOutOfMemory) {
  GpuMat mat;
  EXPECT_TRUE(failsWith("out of memory", [&] { mat.create(1 << 24, 1 << 24, CV_8U); }));
  mat.create(2, 2, CV_8U);
  EXPECT_EQ(cv::sum(onHost(mat.setTo(3)))[0], 12);
}

}  // namespace
}  // namespace annex::test
