#include <future>
#include <thread>

#ifdef ANNEX_WITH_CUDA
#include <cuda_runtime_api.h>
#endif

#include "support/backend_test.hpp"

namespace annex::test {
namespace {

ANNEX_SUITE(Streams);
ANNEX_GPU_SUITE(CudaStreams);

bool isAll(const GpuMat& mat, int value, Stream& stream = Stream::Null()) {
  cv::Mat host;
  mat.download(host, stream);
  return !host.empty() && cv::countNonZero(host != value) == 0;
}

TEST_P(Streams, OrderTheUsersOfAnArray) {
  Stream writer;
  Stream reader;
  GpuMat mat(1000, 1000, CV_32S, writer);
  GpuMat copy;
  for (int round = 0; round < 3; ++round) {
    for (int value = 0; value <= 5; ++value) mat.setTo(round + value, writer);
    mat.copyTo(copy, reader);
    mat.setTo(-1, writer);
    ASSERT_TRUE(isAll(copy, round + 5));
  }
  writer.waitForCompletion();
  EXPECT_TRUE(writer.queryIfComplete());
}

TEST_P(Streams, LeaveArraysUsableWhenTheirThreadEnds) {
  GpuMat mat;
  std::thread([&] { mat = GpuMat(50, 50, CV_8U).setTo(4); }).join();
  EXPECT_TRUE(isAll(mat, 4));
}

TEST_P(Streams, ReuseTheirMemory) {
  Stream stream;
  const auto work = [&] {
    GpuMat(500, 700, CV_32F, stream).setTo(1, stream).clone(stream);
    stream.waitForCompletion();
    return stream.memoryUsage();
  };
  const MemoryUsage warm = work();
  EXPECT_GE(warm.peak, sizeof(float) * 2 * 500 * 700);
  for (int i = 0; i < 5; ++i) EXPECT_EQ(work().reserved, warm.reserved);
  stream.trimMemory();
  EXPECT_EQ(stream.memoryUsage().reserved, 0U);
}

TEST_P(CudaStreams, TrimmingGivesBackWhatOtherStreamsHaveFreed) {
  Stream other;
  GpuMat(100, 100, CV_32F, other).setTo(1, other);
  other.waitForCompletion();
  Stream stream;
  stream.trimMemory();
  EXPECT_EQ(stream.memoryUsage().reserved, 0U);
}

TEST_P(CudaStreams, ReusingAFreedArrayWaitsForItsReaders) {
  Stream owner;
  Stream reader;
  GpuMat busy(4000, 4000, CV_32F, reader);
  std::vector<GpuMat> copies;
  for (int value = 0; value < 20; ++value) {
    GpuMat array(300, 300, CV_8U, owner);
    array.setTo(value, owner);
    for (int i = 0; i < 10; ++i) busy.setTo(i, reader);
    copies.push_back(array.clone(reader));
  }
  for (int value = 0; value < 20; ++value) EXPECT_TRUE(isAll(copies[value], value)) << value;
}

TEST_P(CudaStreams, KeepTheBackEndsApart) {
  Stream cpu(Backend::CPU);
  GpuMat onCpu(3, 3, CV_8U, cpu);
  onCpu.setTo(2);
  EXPECT_TRUE(isAll(onCpu, 2));
  EXPECT_TRUE(failsWith("the CPU back end but the stream is on CUDA",
                        [&] { GpuMat(3, 3, CV_8U).setTo(1, onCpu); }));
}

#ifdef ANNEX_WITH_CUDA
TEST_P(CudaStreams, WrapAForeignStream) {
  cudaStream_t foreign = nullptr;
  ASSERT_EQ(cudaStreamCreate(&foreign), cudaSuccess);
  GpuMat mat;
  {
    Stream stream = Stream::wrap(foreign);
    EXPECT_EQ(stream.cudaPtr(), foreign);
    mat.create(1, 1000, CV_8U, stream);
    ASSERT_EQ(cudaMemsetAsync(mat.data, 6, mat.cols, foreign), cudaSuccess);
    EXPECT_TRUE(isAll(mat, 6, stream));
  }
  ASSERT_EQ(cudaStreamDestroy(foreign), cudaSuccess);
  EXPECT_TRUE(isAll(mat, 6));
}

// Holds up a stream until it is destroyed, as long work would.
class Blockage {
 public:
  explicit Blockage(cudaStream_t stream) {
    const auto wait = [](void* future) {
      const std::unique_ptr<std::future<void>> opened(static_cast<std::future<void>*>(future));
      opened->wait_for(std::chrono::seconds(2));
    };
    EXPECT_EQ(cudaLaunchHostFunc(stream, wait, new std::future<void>(open_.get_future())),
              cudaSuccess);
  }

 private:
  std::promise<void> open_;  // makes the future ready when it is destroyed
};

TEST_P(CudaStreams, WrappingAgainReusesTheQueueAndNeverWaits) {
  cudaStream_t foreign = nullptr;
  ASSERT_EQ(cudaStreamCreateWithFlags(&foreign, cudaStreamNonBlocking), cudaSuccess);
  GpuMat mat;
  const auto fill = [&](int value) {
    Stream stream = Stream::wrap(foreign);
    mat.create(1, 1000, CV_8U, stream);
    mat.setTo(value, stream);
  };
  fill(1);
  {
    const Blockage blockage(foreign);
    fill(2);
    EXPECT_EQ(Stream::wrap(foreign).memoryUsage().used, 1000U);
    EXPECT_EQ(cudaStreamQuery(foreign), cudaErrorNotReady);
    ASSERT_EQ(cudaStreamDestroy(foreign), cudaSuccess);
  }
  EXPECT_TRUE(isAll(mat, 2));
}

TEST_P(CudaStreams, AWrappedPerThreadStreamStaysInOrderInAnotherThread) {
  Stream stream = Stream::wrap(cudaStreamPerThread);
  GpuMat mat(1, 1000, CV_8U, stream);
  mat.setTo(1, stream);
  std::future<bool> throughItself;
  std::future<bool> throughAnother;
  {
    const Blockage blockage(cudaStreamPerThread);
    mat.setTo(2, stream);
    throughItself = std::async(std::launch::async, [&] { return isAll(mat, 2, stream); });
    throughAnother = std::async(std::launch::async, [&] { return isAll(mat, 2); });
    throughItself.wait_for(std::chrono::milliseconds(100));
  }
  EXPECT_TRUE(throughItself.get());
  EXPECT_TRUE(throughAnother.get());
}
#endif

}  // namespace
}  // namespace annex::test
