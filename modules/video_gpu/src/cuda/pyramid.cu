// cv::pyrDown, bit for bit: the filter 1 4 6 4 1 in both directions, at every second pixel.
#include <annex/detail/cuda/launch.cuh>

#include "types.hpp"

namespace annex::video {
namespace {

constexpr int kHalvingThreads = 128;
constexpr int kRowsPerThread = 4;

struct Halvings {
  ImagePlane from[2];
  ImagePlane to[2];
};

// A thread has one channel of a short column, whose pixels share most of their filtered rows.
__global__ void __launch_bounds__(kHalvingThreads)
    halveKernel(const __grid_constant__ Halvings images, int channels) {
  detail::awaitPreviousKernel();
  detail::admitNextKernel();
  const ImagePlane& from = images.from[blockIdx.z];
  const ImagePlane& to = images.to[blockIdx.z];
  const auto value = static_cast<int>(detail::globalIndex());
  if (value >= to.cols * channels) return;
  const int top = static_cast<int>(blockIdx.y) * kRowsPerThread;
  const auto filter = [](const int* five) {
    return five[0] + five[4] + 4 * (five[1] + five[3]) + 6 * five[2];
  };
  int offsets[5];
#pragma unroll
  for (int i = 0; i < 5; ++i)
    offsets[i] =
        detail::reflected(value / channels * 2 + i - 2, from.cols) * channels + value % channels;
  int rows[2 * kRowsPerThread + 3];
#pragma unroll
  for (int k = 0; k < 2 * kRowsPerThread + 3; ++k) {
    const uint8_t* row = from.row(detail::reflected(2 * top + k - 2, from.rows));
    const int five[] = {row[offsets[0]], row[offsets[1]], row[offsets[2]], row[offsets[3]],
                        row[offsets[4]]};
    rows[k] = filter(five);
  }
#pragma unroll
  for (int k = 0; k < kRowsPerThread; ++k) {
    if (top + k < to.rows)
      const_cast<uint8_t*>(to.row(top + k))[value] =
          static_cast<uint8_t>((filter(&rows[2 * k]) + 128) >> 8);
  }
}

}  // namespace

void halveImages(detail::Context& context, const ImagePlane* from, const ImagePlane* to, int images,
                 int channels) {
  const detail::DeviceScope scope(context.device());
  const dim3 blocks(detail::divUp(to->cols * channels, kHalvingThreads),
                    detail::divUp(to->rows, kRowsPerThread), images);
  detail::launch(halveKernel, {blocks, kHalvingThreads}, detail::cudaStreamOf(context),
                 Halvings{{from[0], from[images - 1]}, {to[0], to[images - 1]}}, channels);
}

}  // namespace annex::video
