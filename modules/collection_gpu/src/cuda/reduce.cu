#include <annex/detail/cuda/launch.cuh>

#include "cuda/reduce.hpp"

namespace annex::collection {
namespace {

using detail::View;

// The source pixels under one pixel of the result, along one axis. Positions are counted in units
// of which a source pixel has `to` and a pixel of the result has `from`, so they are whole numbers.
struct Span {
  __device__ Span(int index, int from, int to) : whole(static_cast<float>(to)) {
    const int64_t start = int64_t{index} * from;
    const int64_t end = start + from;
    first = static_cast<int>(start / to);
    last = static_cast<int>((end - 1) / to);
    beforeStart = static_cast<float>(start - int64_t{first} * to);
    afterEnd = static_cast<float>(int64_t{last + 1} * to - end);
  }

  __device__ float weightOf(int pixel) const {
    return whole - (pixel == first ? beforeStart : 0) - (pixel == last ? afterEnd : 0);
  }

  float whole, beforeStart, afterEnd;
  int first, last;
};

// A thread per pixel of the result.
__global__ void reduceKernel(View<const uint8_t> from, View<uint8_t> to) {
  detail::awaitPreviousKernel();
  const auto x = static_cast<int>(detail::globalIndex());
  const auto y = static_cast<int>(blockIdx.y);
  if (x >= to.cols) return;
  const Span columns(x, from.cols, to.cols);
  const Span rows(y, from.rows, to.rows);
  float sum = 0;
  for (int row = rows.first; row <= rows.last; ++row) {
    float line = 0;
    for (int column = columns.first; column <= columns.last; ++column)
      line += columns.weightOf(column) * static_cast<float>(from(row, column));
    sum += rows.weightOf(row) * line;
  }
  const float area = static_cast<float>(from.cols) * static_cast<float>(from.rows);
  to(y, x) = static_cast<uint8_t>(__float2int_rn(sum / area));
}

}  // namespace

void reduceOnGpu(detail::Context& context, View<const uint8_t> from, View<uint8_t> to) {
  const detail::DeviceScope scope(context.device());
  detail::LaunchShape shape = detail::threadsFor(to.cols);
  shape.blocks.y = to.rows;
  detail::launch(reduceKernel, shape, detail::cudaStreamOf(context), from, to);
}

}  // namespace annex::collection
