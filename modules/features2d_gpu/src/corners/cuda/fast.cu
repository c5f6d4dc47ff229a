// FAST on one image. The tiles mark their corners in a bitmap, from which they are then listed in
// order.
#include <annex/detail/cuda/launch.cuh>
#include <annex/detail/device_array.hpp>

#include "corners/cuda/fast_tile.cuh"

namespace annex::corners {
namespace {

using detail::kWarpSize;

struct Marks {
  unsigned* rowCounts;
  View<unsigned> bits;
  View<uint8_t> scores;
};

template <int Circle>
__global__ void __launch_bounds__(kFastThreads) markKernel(FastSearch search, Marks marks) {
  detail::awaitPreviousKernel();
  searchFastTile<Circle>(search.image, static_cast<int>(blockIdx.x) * kFastTileWidth,
                         static_cast<int>(blockIdx.y) * kFastTileHeight, search.threshold,
                         search.suppresses, [&](int x, int y, int score) {
                           if (search.mask.data != nullptr && search.mask(y, x) == 0) return;
                           atomicOr(&marks.bits(y, x / 32), 1U << x % 32);
                           atomicAdd(&marks.rowCounts[y], 1U);
                           marks.scores(y, x) = static_cast<uint8_t>(score);
                         });
}

// A warp per row.
__global__ void listKernel(Marks marks, FastCorner* corners, int* count) {
  detail::awaitPreviousKernel();
  const auto y = static_cast<int>(detail::globalIndex() / kWarpSize);
  if (y >= marks.bits.rows) return;
  int first = 0;
  for (int row = detail::laneIndex(); row < y; row += kWarpSize)
    first += static_cast<int>(marks.rowCounts[row]);
  first = detail::warpSum(first);
  for (int word = detail::laneIndex(); word < detail::roundUp(marks.bits.cols, kWarpSize);
       word += kWarpSize) {
    unsigned bits = word < marks.bits.cols ? marks.bits(y, word) : 0;
    int next = first + detail::warpInclusiveSum(__popc(bits)) - __popc(bits);
    first += detail::warpSum(__popc(bits));
    for (; bits != 0; bits &= bits - 1) {
      const int x = 32 * word + __ffs(static_cast<int>(bits)) - 1;
      corners[next++] = {static_cast<uint32_t>(y) << 16 | x, marks.scores(y, x)};
    }
  }
  if (y == marks.bits.rows - 1 && detail::laneIndex() == 0) *count = first;
}

}  // namespace

void findFastCorners(detail::Context& context, const FastSearch& search, FastCorner* corners,
                     int* count) {
  const detail::DeviceScope scope(context.device());
  cudaStream_t stream = detail::cudaStreamOf(context);
  const int cols = search.image.cols;
  const int rows = search.image.rows;
  const int words = detail::divUp(cols, 32);
  const detail::Array<unsigned> zeroed(context, detail::offsetOf(rows, words + 1));
  const detail::Array<uint8_t> scores(context, detail::offsetOf(rows, cols));
  detail::fillBytes(zeroed.data(), 0, zeroed.bytes(), stream);
  const Marks marks{zeroed.data(),
                    {zeroed.data() + rows, sizeof(unsigned) * words, rows, words},
                    {scores.data(), static_cast<size_t>(cols), rows, cols}};
  const dim3 tiles(detail::divUp(cols, kFastTileWidth), detail::divUp(rows, kFastTileHeight));
  detail::launch(search.circle == 16   ? markKernel<16>
                 : search.circle == 12 ? markKernel<12>
                                       : markKernel<8>,
                 {tiles, kFastThreads}, stream, search, marks);
  detail::launch(listKernel, detail::threadsFor(detail::offsetOf(rows, kWarpSize)), stream, marks,
                 corners, count);
}

}  // namespace annex::corners
