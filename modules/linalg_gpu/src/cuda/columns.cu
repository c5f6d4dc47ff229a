// What tiled.cu does with tiles of one piece, arranged for the shortest time from one diagonal
// piece to the next, which is what a matrix or panel of moderate size waits for.
//
// Each column of pieces has one leading task, which makes the piece below the diagonal and the
// diagonal piece to its right, so that the one reaches the other without a trip through global
// memory. Each other task makes four pieces of the column, with a warp for each and a fifth that
// loads their common operand. Blocks take tasks in order, and a task waits only for earlier ones.
#include "cuda/progress.cuh"

namespace annex::linalg::cuda {
namespace {

constexpr int kWorkers = 4;
constexpr int kThreads = (kWorkers + 1) * kWarpSize;

// Rows and columns count pieces from the corner at `first`.
template <typename T>
struct Job {
  Batch<T> batch;
  int first;
  int cols;
  int rows;
  unsigned* counters;  // the next task, then each row's number of finished pieces

  // Column -1 has only a leading task, which makes the first diagonal piece.
  ANNEX_HD int leadersOf(int col) const { return col + 1 < cols ? 1 : 0; }
  ANNEX_HD unsigned tasksOf(int col) const {
    return leadersOf(col) + (col < 0 ? 0 : divUp(rows - col - 1 - leadersOf(col), kWorkers));
  }
};

template <typename T>
struct Shared {
  Piece<T> own[kWorkers];
  Piece<T> left[kWorkers];  // of the same rows, further left
  Piece<T> right[2];        // of the column's diagonal row, in turn
};

template <typename T>
class Task {
 public:
  __device__ Task(const Job<T>& job, int index, int col, Shared<T>& shared)
      : job_(job),
        index_(index),
        col_(col),
        matrix_(matrixOf(job.batch.dst, index, job.batch.order())),
        finished_(job.counters + 1 + detail::offsetOf(index, job.rows)),
        shared_(shared) {}

  // A leading task has the one row `top`.
  __device__ void run(int top, bool leads) const {
    const int warp = uniform(warpIndex());
    const int y = leads ? top : top + warp;
    const bool hasPiece = col_ >= 0 && warp < (leads ? 1 : kWorkers) && y < job_.rows;
    const bool hasDiagonal = leads && warp == 1;
    if (hasPiece || hasDiagonal) {
      load(shared_.own[warp],
           placeOf(matrixOf(job_.batch.src, index_, matrix_.rows), y, hasPiece ? col_ : y));
    }
    __syncwarp();
    int ready = 0;
#pragma unroll 1
    for (int x = 0; x <= col_; ++x) {
      Piece<T>& right = shared_.right[x % 2];
      Piece<T>& left = shared_.left[leads ? x % 2 : warp % kWorkers];
      if (warp == kWorkers || (hasPiece && x < col_)) {
        const int row = warp == kWorkers ? col_ : y;
        if (ready <= x) ready = awaitCount(finished_ + row, x + 1);
        load(warp == kWorkers ? right : left, placeOf(readOnly(matrix_), row, x));
        if (x == col_) addReciprocals(right);
      }
      __syncthreads();
      if (x == col_) {
        if (hasPiece) divide(shared_.own[warp], right);
      } else if (leads && warp < kWorkers) {
        subtract<4>(Product<T>{shared_.own + warp / 2, &left, warp < 2 ? &right : &left},
                    warp % 2 * 16);
      } else if (hasPiece) {
        subtract<8>(Product<T>{shared_.own + warp, &left, &right}, 0);
      }
      __syncwarp();
    }
    if (leads && col_ >= 0) {
      __syncthreads();
      if (warp < kWorkers)
        subtract<2>(Product<T>{shared_.own + 1, shared_.own, shared_.own}, warp * 8);
      __syncthreads();
    }
    if (hasDiagonal) factor(shared_.own[1]);
    if (hasPiece) finish(y, col_);
    // The row's counter must rise in order.
    __syncthreads();
    if (hasDiagonal) {
      reportPivot(job_.batch.status.row(index_), job_.first + y * kWarpSize,
                  badPivotOf(shared_.own[1]));
      finish(y, y);
    }
    if (hasPiece) storeZeros(placeOf(matrix_, col_, y));
  }

 private:
  template <typename U>
  __device__ Place<U> placeOf(View<U> matrix, int y, int x) const {
    return placeIn(matrix, job_.first + y * kWarpSize, job_.first + x * kWarpSize);
  }

  __device__ void finish(int y, int x) const {
    store(shared_.own[warpIndex()], placeOf(matrix_, y, x));
    __syncwarp();
    if (laneIndex() == 0) publishCount(finished_ + y, x + 1);
  }

  const Job<T>& job_;
  int index_;
  int col_;
  View<T> matrix_;
  unsigned* finished_;
  Shared<T>& shared_;
};

template <typename T>
__global__ void __launch_bounds__(kThreads, sizeof(T) == sizeof(float) ? 3 : 2)
    columnsKernel(const Job<T> job) {
  awaitPreviousKernel();
  extern __shared__ uint4 shared[];
  __shared__ unsigned drawn;
  const unsigned matrices = job.batch.count();
  int col = -1;
  unsigned colStart = 0;
  while (true) {
    if (threadIndex() == 0) drawn = atomicAdd(job.counters, 1);
    __syncthreads();
    const unsigned ticket = uniform(static_cast<int>(drawn));
    while (col < job.cols && ticket - colStart >= job.tasksOf(col) * matrices)
      colStart += job.tasksOf(col++) * matrices;
    if (col == job.cols) return;
    const auto task = static_cast<int>((ticket - colStart) / matrices);
    const int leaders = job.leadersOf(col);
    const bool leads = task < leaders;
    Task<T>(job, static_cast<int>((ticket - colStart) % matrices), col,
            *reinterpret_cast<Shared<T>*>(shared))
        .run(col + 1 + (leads ? 0 : leaders + (task - leaders) * kWorkers), leads);
  }
}

}  // namespace

template <typename T>
size_t columnsSharedBytes() {
  return sizeof(Shared<T>);
}

template <typename T>
void factorColumns(const Batch<T>& batch, int first, int end, int blocks, unsigned* counters,
                   cudaStream_t stream) {
  const Job<T> job{batch, first, divUp(end - first, kWarpSize),
                   divUp(batch.order() - first, kWarpSize), counters};
  size_t tasks = 0;
  for (int col = -1; col < job.cols; ++col) tasks += job.tasksOf(col);
  const auto used = static_cast<unsigned>(lesser<size_t>(blocks, tasks * batch.count()));
  launch(columnsKernel<T>, {dim3(used), kThreads, sizeof(Shared<T>)}, stream, job);
}

template size_t columnsSharedBytes<float>();
template size_t columnsSharedBytes<double>();
template void factorColumns(const Batch<float>&, int, int, int, unsigned*, cudaStream_t);
template void factorColumns(const Batch<double>&, int, int, int, unsigned*, cudaStream_t);

}  // namespace annex::linalg::cuda
