// A whole factorisation, or a panel of one, in one launch.
//
// A tile is a square of pieces (see tile.cuh), and a task is the work of one block on one tile. The
// task subtracts the products of the tiles to its left as they become ready. It then factors its
// tile if that is on the diagonal, and otherwise solves it against the diagonal tile. Blocks take
// tasks from an atomic counter, column by column. A task waits only for earlier tasks, which have
// all started, so the kernel cannot deadlock with any number of blocks.
#include "cuda/progress.cuh"
#include "cuda/triangle.cuh"

namespace annex::linalg::cuda {
namespace {

template <typename T>
struct Job {
  Batch<T> batch;
  int first;  // column
  int tileCols;
  int tileRows;
  int side;            // pieces along a tile
  unsigned* counters;  // the next task, then each row's number of finished tiles
};

template <typename T>
class Task {
 public:
  __device__ Task(const Job<T>& job, int index, Cell tile, Piece<T>* shared)
      : job_(job),
        index_(index),
        tile_(tile),
        matrix_(matrixOf(job.batch.dst, index, job.batch.order())),
        finished_(job.counters + 1 + detail::offsetOf(index, job.tileRows)),
        top_(job.first + tile.y * job.side * kWarpSize),
        left_(job.first + tile.x * job.side * kWarpSize),
        rows_(lesser(job.side, divUp(matrix_.rows - top_, kWarpSize))),
        own_(shared),
        others_(shared + job.side * job.side) {}

  __device__ void run() const {
    const View<const T> source = matrixOf(job_.batch.src, index_, matrix_.rows);
    forItems(count(), 0, [&](int item) { load(own_[item], placeOf(source, item)); });
    subtractLeft();
    if (onDiagonal()) {
      factorTriangle(own_, rows_);
    } else {
      divideByDiagonal();
    }
    forItems(count(), 0, [&](int item) { store(own_[item], placeOf(matrix_, item)); });
    if (onDiagonal())
      forItems(1, 1, [&](int) {
        reportPivot(job_.batch.status.row(index_), top_, badPivotOf(own_, rows_));
      });
    __syncthreads();
    if (threadIndex() == 0) publishCount(finished_ + tile_.y, tile_.x + 1);
    forItems(count(), 0, [&](int item) {
      const Cell at = positionOf(item);
      if (at.x != at.y) storeZeros(placeIn(matrix_, at.x, at.y));
    });
  }

 private:
  __device__ bool onDiagonal() const { return tile_.y == tile_.x; }
  __device__ int count() const { return onDiagonal() ? triangleSize(rows_) : rows_ * job_.side; }
  __device__ Cell cellOf(int item) const {
    return onDiagonal() ? cellInTriangle(item) : Cell{item / job_.side, item % job_.side};
  }
  __device__ Cell positionOf(int item) const {
    const Cell cell = cellOf(item);
    return {top_ + kWarpSize * cell.y, left_ + kWarpSize * cell.x};
  }
  template <typename U>
  __device__ Place<U> placeOf(View<U> matrix, int item) const {
    const Cell at = positionOf(item);
    return placeIn(matrix, at.y, at.x);
  }

  // Subtracts the products of the tiles to the left, 32 columns at a time. Each step loads the
  // pieces in this tile's rows, and then those in the rows of this column's diagonal tile.
  __device__ void subtractLeft() const {
    int readyInOwnRow = 0;
    int readyInOtherRow = 0;
    const int rightFrom = onDiagonal() ? 0 : rows_;
#pragma unroll 1
    for (int x = job_.first; x < left_; x += kWarpSize) {
      const int needed = (x - job_.first) / (job_.side * kWarpSize) + 1;
      forItems(onDiagonal() ? rows_ : rows_ + job_.side, 0, [&](int item) {
        const bool own = item < rows_;
        if (own && readyInOwnRow < needed) readyInOwnRow = awaitCount(finished_ + tile_.y, needed);
        if (!own && readyInOtherRow < needed)
          readyInOtherRow = awaitCount(finished_ + tile_.x, needed);
        const int y = own ? top_ + kWarpSize * item : left_ + kWarpSize * (item - rows_);
        load(others_[item], placeIn(readOnly(matrix_), y, x));
      });
      __syncthreads();
      subtractAll(count(), [&](int item) {
        const Cell cell = cellOf(item);
        return Product<T>{own_ + item, others_ + cell.y, others_ + rightFrom + cell.x};
      });
    }
    if (left_ == job_.first) __syncthreads();
  }

  __device__ void divideByDiagonal() const {
    const int side = job_.side;
    forItems(triangleSize(side), 0, [&](int item) {
      const Cell cell = cellInTriangle(item);
      awaitCount(finished_ + tile_.x, tile_.x + 1);
      load(others_[item],
           placeIn(readOnly(matrix_), left_ + kWarpSize * cell.y, left_ + kWarpSize * cell.x));
      if (cell.y == cell.x) addReciprocals(others_[item]);
    });
    __syncthreads();
#pragma unroll 1
    for (int k = 0; k < side; ++k) {
      forItems(rows_, 0, [&](int y) { divide(own_[y * side + k], others_[triangleSize(k) + k]); });
      __syncthreads();
      if (k + 1 == side) break;
      subtractAll(rows_ * (side - 1 - k), [&](int item) {
        Piece<T>* row = own_ + item % rows_ * side;
        const int x = k + 1 + item / rows_;
        return Product<T>{row + x, row + k, others_ + triangleSize(x) + k};
      });
    }
  }

  const Job<T>& job_;
  int index_;
  Cell tile_;
  View<T> matrix_;
  unsigned* finished_;
  int top_;
  int left_;
  int rows_;  // of pieces
  Piece<T>* own_;
  Piece<T>* others_;
};

template <typename T>
__global__ void __launch_bounds__(512) tiledKernel(const Job<T> job) {
  awaitPreviousKernel();
  extern __shared__ uint4 shared[];
  __shared__ unsigned drawn;
  const unsigned matrices = job.batch.count();
  int column = 0;
  unsigned columnStart = 0;
  while (true) {
    if (threadIndex() == 0) drawn = atomicAdd(job.counters, 1);
    __syncthreads();
    const unsigned ticket = drawn;
    while (column < job.tileCols && ticket - columnStart >= (job.tileRows - column) * matrices)
      columnStart += (job.tileRows - column++) * matrices;
    if (column == job.tileCols) return;
    const unsigned place = ticket - columnStart;
    Task<T>(job, static_cast<int>(place % matrices),
            {column + static_cast<int>(place / matrices), column},
            reinterpret_cast<Piece<T>*>(shared))
        .run();
  }
}

}  // namespace

template <typename T>
size_t tiledSharedBytes(int tile) {
  const int side = tile / kWarpSize;
  return sizeof(Piece<T>) * (side * side + detail::greater(2 * side, triangleSize(side)));
}

template <typename T>
void factorTiled(const Batch<T>& batch, int first, int end, const TiledShape& shape,
                 unsigned* counters, cudaStream_t stream) {
  const Job<T> job{batch,
                   first,
                   divUp(end - first, shape.tile),
                   divUp(batch.order() - first, shape.tile),
                   shape.tile / kWarpSize,
                   counters};
  const size_t tasks =
      detail::offsetOf(job.tileCols, 2 * job.tileRows - job.tileCols + 1) / 2 * batch.count();
  launch(tiledKernel<T>,
         {dim3(static_cast<unsigned>(lesser<size_t>(shape.blocks, tasks))), dim3(shape.threads),
          tiledSharedBytes<T>(shape.tile)},
         stream, job);
}

template size_t tiledSharedBytes<float>(int);
template size_t tiledSharedBytes<double>(int);
template void factorTiled(const Batch<float>&, int, int, const TiledShape&, unsigned*,
                          cudaStream_t);
template void factorTiled(const Batch<double>&, int, int, const TiledShape&, unsigned*,
                          cudaStream_t);

}  // namespace annex::linalg::cuda
