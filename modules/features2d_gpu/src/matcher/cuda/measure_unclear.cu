// For the queries that half precision has left unclear: the least squared distance to each group of
// train rows, in float on the ordinary cores. Only the GPU knows how many they are, so a fixed
// number of blocks share the tiles.
#include <annex/detail/cuda/launch.cuh>
#include <annex/detail/cuda/warp.cuh>

#include "matcher/cuda/packed.hpp"

namespace annex::match::cuda {
namespace {

using detail::threadIndex;

constexpr int kThreads = 256;
constexpr int kDepth = 16;  // columns staged at a time

using Staged = float[kDepth][kTileRows + 4];

// One thread's two pieces of a row, on their way to shared memory.
class Stager {
 public:
  __device__ Stager(const Descriptors& set, int row)
      : row_(reinterpret_cast<const float4*>(set.rows.row(row))),
        pieces_(divUp(set.rowBytes(), kPieceBytes)) {}

  __device__ void load(int column) {
    for (int i = 0; i < 2; ++i) {
      const int piece = column / 4 + threadIndex() % 2 * 2 + i;
      held_[i] = piece < pieces_ ? row_[piece] : float4{};
    }
  }

  __device__ void store(Staged& staged) const {
    const float values[] = {held_[0].x, held_[0].y, held_[0].z, held_[0].w,
                            held_[1].x, held_[1].y, held_[1].z, held_[1].w};
#pragma unroll
    for (int i = 0; i < 8; ++i) staged[threadIndex() % 2 * 8 + i][threadIndex() / 2] = values[i];
  }

 private:
  const float4* row_;
  int pieces_;
  float4 held_[2] = {};
};

// Four values from each half of a tile.
__device__ __forceinline__ void readEight(const float* column, int place, float (&values)[8]) {
  *reinterpret_cast<float4*>(values) = *reinterpret_cast<const float4*>(column + 4 * place);
  *reinterpret_cast<float4*>(values + 4) =
      *reinterpret_cast<const float4*>(column + kTileRows / 2 + 4 * place);
}

// A block takes 128 queries against a tile of train rows at a time, with 8 x 8 pairs to a thread.
// Past the end of either set, its last row stands in.
__global__ void __launch_bounds__(kThreads, 2) unclearKernel(const __grid_constant__ Tasks tasks) {
  __shared__ __align__(16) Staged queries;
  __shared__ __align__(16) Staged trains;
  detail::awaitPreviousKernel();
  const Task& task = tasks[blockIdx.y];
  const int count = task.unclear[0];
  const int rows = task.train.source.size();
  const int queryTiles = divUp(count, kTileRows);
  const int across = threadIndex() % 16;
  const int down = threadIndex() / 16;
  for (auto item = static_cast<int>(blockIdx.x); item < queryTiles * divUp(rows, kTileRows);
       item += static_cast<int>(gridDim.x)) {
    const int firstQuery = item % queryTiles * kTileRows;
    const int tile = item / queryTiles;
    Stager query(
        task.query.source,
        task.firstQuery + task.unclear[1 + min(firstQuery + threadIndex() / 2, count - 1)]);
    Stager train(task.train.source, min(tile * kTileRows + threadIndex() / 2, rows - 1));
    float sums[8][8] = {};
    for (int column = 0; column < task.query.source.rows.cols; column += kDepth) {
      query.load(column);
      train.load(column);
      __syncthreads();
      query.store(queries);
      train.store(trains);
      __syncthreads();
#pragma unroll 4
      for (int k = 0; k < kDepth; ++k) {
        __align__(16) float q[8];
        __align__(16) float t[8];
        readEight(queries[k], down, q);
        readEight(trains[k], across, t);
#pragma unroll
        for (int i = 0; i < 64; ++i)
          sums[i / 8][i % 8] = fmaf(q[i / 8] - t[i % 8], q[i / 8] - t[i % 8], sums[i / 8][i % 8]);
      }
    }
#pragma unroll
    for (int i = 0; i < 16; ++i) {
      const float* four = &sums[i / 2][i % 2 * 4];
      const float least = detail::warpReduce<8>(
          fminf(fminf(fminf(four[0], four[1]), fminf(four[2], four[3])), INFINITY),
          [](float a, float b) { return fminf(a, b); });
      const int index = firstQuery + i / 8 * (kTileRows / 2) + 4 * down + i / 2 % 4;
      if (index < count && across % 8 == 0)
        static_cast<float*>(task.found)[detail::offsetOf(task.unclear[1 + index], task.stride) +
                                        4 * tile + i % 2 * 2 + across / 8] = least;
    }
  }
}

}  // namespace

void measureUnclear(const Tasks& tasks, cudaStream_t stream) {
  constexpr int kLeastPerTask = 8;
  detail::launch(
      unclearKernel,
      {dim3(greater(2 * detail::multiprocessors() / tasks.size, kLeastPerTask), tasks.size),
       kThreads},
      stream, tasks);
}

}  // namespace annex::match::cuda
