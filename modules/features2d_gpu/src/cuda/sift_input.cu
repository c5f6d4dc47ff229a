// Prepares the image for the first blur.
#include <annex/detail/cuda/launch.cuh>
#include <annex/detail/cuda/warp.cuh>

#include "cuda/sift_stages.hpp"
#include "sift_resample_math.hpp"

namespace annex::sift::cuda {
namespace {

constexpr int kThreads = 256;

// A thread per pixel, with the 15-bit weights of cv::cvtColor.
__global__ void greyKernel(Image image, View<uint8_t> grey) {
  detail::awaitPreviousKernel();
  const int y = static_cast<int>(blockIdx.x);
  const int x = static_cast<int>(blockIdx.y) * kThreads + detail::threadIndex();
  if (x >= grey.cols) return;
  const uint8_t* bgr = &image.pixels(y, x * image.channels);
  grey(y, x) =
      static_cast<uint8_t>((3735 * bgr[0] + 19235 * bgr[1] + 9798 * bgr[2] + (1 << 14)) >> 15);
}

constexpr int kRowsPerThread = 8;  // which share the work on their column

__global__ void resampleKernel(View<const uint8_t> grey, Resampling resampling, Plane result) {
  detail::awaitPreviousKernel();
  const int x = static_cast<int>(blockIdx.y) * kThreads + detail::threadIndex();
  if (x >= result.width) return;
  const Between columns(resampling, x, grey.cols);
  const int top = static_cast<int>(blockIdx.x) * kRowsPerThread;
  float values[kRowsPerThread];
#pragma unroll
  for (int i = 0; i < kRowsPerThread; ++i) {
    const Between rows(resampling, top + i, grey.rows);
    const auto column = [&](int at) {
      return rows.blend(grey(rows.first, at), grey(rows.second, at));
    };
    values[i] = columns.blend(column(columns.first), column(columns.second));
  }
#pragma unroll
  for (int i = 0; i < kRowsPerThread; ++i) {
    if (top + i < result.height) result.row(top + i)[x] = values[i];
  }
}

}  // namespace

void resample(View<const uint8_t> grey, const Resampling& resampling, const Plane& result,
              cudaStream_t stream) {
  const dim3 blocks(divUp(result.height, kRowsPerThread), divUp(result.width, kThreads));
  detail::launch(resampleKernel, {blocks, kThreads}, stream, grey, resampling, result);
}

void convertToGrey(const Image& image, View<uint8_t> grey, cudaStream_t stream) {
  detail::launch(greyKernel, {dim3(grey.rows, divUp(grey.cols, kThreads)), kThreads}, stream, image,
                 grey);
}

}  // namespace annex::sift::cuda
