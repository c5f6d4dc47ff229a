// Compares the two triangles of each matrix of a batch.
#include <annex/detail/cuda/launch.cuh>
#include <annex/detail/cuda/warp.cuh>

#include "cuda/kernels.hpp"
#include "structure.hpp"

namespace annex::linalg::cuda {
namespace {

// A thread takes a square of so many rows and its mirror image, and so uses at least half of every
// sector that it reads, in the upper triangle too.
constexpr int kSide = 4;

template <typename T>
__global__ void structureKernel(View<const T> batch, int side, View<int> structure) {
  detail::awaitPreviousKernel();
  const size_t row = detail::globalIndex() / side;
  const int order = batch.cols;
  if (row >= detail::offsetOf(structure.rows, side)) return;
  const auto index = static_cast<int>(row / side);
  const int top = static_cast<int>(row % side) * kSide;
  const int left = static_cast<int>(detail::globalIndex() % side) * kSide;
  if (left > top) return;
  const View<const T> a = matrixOf(batch, index, order);
  int found = 0;
#pragma unroll
  for (int i = 0; i < kSide * kSide; ++i) {
    const int y = top + i / kSide;
    const int x = left + i % kSide;
    if (y < order && x < y) found |= structureOf(a(y, x), a(x, y), a(y, y), a(x, x));
  }
  // Most threads find nothing new, and the atomics of one matrix would wait for each other.
  const unsigned same = __match_any_sync(__activemask(), int64_t{index} << 3 | found);
  if (detail::laneIndex() == __ffs(static_cast<int>(same)) - 1 &&
      (found & ~__ldcg(&structure(index, 0))) != 0)
    atomicOr(&structure(index, 0), found);
}

}  // namespace

template <typename T>
void findStructure(View<const T> batch, View<int> structure, cudaStream_t stream) {
  const int side = detail::divUp(batch.cols, kSide);
  detail::launch(structureKernel<T>,
                 detail::threadsFor(detail::offsetOf(structure.rows, side) * side), stream, batch,
                 side, structure);
}

template void findStructure(View<const float>, View<int>, cudaStream_t);
template void findStructure(View<const double>, View<int>, cudaStream_t);

}  // namespace annex::linalg::cuda
