// Factors and solves in one launch. The factor never leaves shared memory.
#include <annex/detail/cuda/runtime.hpp>

#include "cuda/triangle.cuh"
#include "least_squares.hpp"

namespace annex::linalg::cuda {
namespace {

constexpr int kSmallWarps = 4;
// The right-hand sides are solved one after another, so many of them are left to other kernels.
constexpr int kMostSides = 4;

// Solves with a factored piece. Each lane gives and gets the value in its own row.
template <typename T, int N>
class PieceSolver {
 public:
  __device__ explicit PieceSolver(Piece<T, N>& factored)
      : piece_(factored), y_(laneIndex() % N), reciprocal_(1 / root()) {}

  __device__ T root() const { return piece_.columns[y_][laneIndex()]; }

  __device__ T forward(T value) const {
#pragma unroll
    for (int k = 0; k < N - 1; ++k) {
      const T solved = __shfl_sync(kAllLanes, value * reciprocal_, k, N);
      if (k < y_) value -= piece_.columns[k][laneIndex()] * solved;
    }
    return value * reciprocal_;
  }

  __device__ T backward(T value) const {
    constexpr int kPack = Pack<T>::kCount;
#pragma unroll
    for (int p = N / kPack - 1; p >= 0; --p) {
      const Pack<T> pack = piece_.packAt(laneIndex() - y_ + p * kPack, y_);
#pragma unroll
      for (int i = kPack - 1; i >= 0; --i) {
        const T solved = __shfl_sync(kAllLanes, value * reciprocal_, p * kPack + i, N);
        if (p * kPack + i > y_) value -= pack.values[i] * solved;
      }
    }
    return value * reciprocal_;
  }

 private:
  Piece<T, N>& piece_;
  int y_;
  T reciprocal_;
};

// Fills the piece with J^T J, and returns this lane's entry of J^T r. N rows of J at a time pass
// through the piece. Each such group is summed by itself first, which keeps long sums accurate.
template <typename T, int N>
__device__ __forceinline__ T formNormalEquations(Piece<T, N>& piece, View<const T> jacobian,
                                                 View<const T> residuals) {
  const int y = laneIndex() % N;
  T row[N] = {};
  T side = 0;
#pragma unroll 1
  for (int left = jacobian.rows; left > 0; left -= N) {
    const int top = jacobian.rows - left;
    const T residual = y < left ? residuals(top + y, 0) : 0;
    T own[N];
#pragma unroll
    for (int k = 0; k < N; ++k) own[k] = k < left && y < jacobian.cols ? jacobian(top + k, y) : 0;
#pragma unroll
    for (int k = 0; k < N; ++k) piece.columns[k][laneIndex()] = own[k];
    __syncwarp();
    T sums[N] = {};
    T sideSum = 0;
#pragma unroll 4
    for (int k = 0; k < N; ++k) {
      const T factor = piece.columns[k][laneIndex()];
      eliminate(sums, -1, -factor, &piece.columns[k][laneIndex() - y]);
      sideSum += factor * __shfl_sync(kAllLanes, residual, k, N);
    }
#pragma unroll
    for (int k = 0; k < N; ++k) row[k] += sums[k];
    side += sideSum;
    __syncwarp();
  }
#pragma unroll
  for (int k = 0; k < N; ++k)
    piece.columns[k][laneIndex()] = k == y && y >= jacobian.cols ? 1 : row[k];
  return side;
}

// N lanes per system. Lanes past the last system repeat it, and write nothing.
template <typename T, int N, bool IsLeastSquares>
__global__ void __launch_bounds__(kSmallWarps* kWarpSize) smallKernel(const Systems<T> systems) {
  awaitPreviousKernel();
  __shared__ Piece<T, N> pieces[kSmallWarps];
  Piece<T, N>& piece = pieces[warpIndex()];
  const size_t wanted = detail::globalIndex() / N;
  const auto index = static_cast<int>(lesser<size_t>(wanted, systems.count() - 1));
  if (wanted - laneIndex() / N > static_cast<size_t>(index)) return;
  const int y = laneIndex() % N;
  const bool isRow = y < systems.order() && wanted == static_cast<size_t>(index);
  const View<const T> matrix = matrixOf(systems.matrices, index, systems.equations);
  const View<const T> rhs = matrixOf(systems.rhs, index, systems.equations);
  const Damper<T> damper = systems.damperOf(index);
  T side = 0;
  if constexpr (IsLeastSquares) {
    side = formNormalEquations(piece, matrix, rhs);
  } else {
    if (isRow) side = rhs(y, 0);
    load(piece, placeIn(matrix, 0, 0));
  }
  const T diagonal = damper(piece.columns[y][laneIndex()]);
  if (isRow) piece.columns[y][laneIndex()] = diagonal;
  __syncwarp();
  factor(piece);
  const PieceSolver<T, N> solver(piece);
  const int bad = firstOf<N>(isRow && detail::isNoise(solver.root() * solver.root(), diagonal, y));
  bool isDoubtful = false;
  if constexpr (IsLeastSquares) {
#pragma unroll 1
    for (int probe = 0; probe < kProbes; ++probe) {
      const T entry = isRow ? sqrt(diagonal) * probeEntry<T>(probe, y) : 0;
      isDoubtful |= !allowsNormalEquations(solver.backward(solver.forward(entry)), diagonal);
    }
    isDoubtful =
        firstOf<N>(isRow && (isDoubtful || !isInRange(side, diagonal))) != 0 && hasQr(damper);
  }
  if (isRow && y == 0) systems.status(index, 0) = isDoubtful ? kIllConditioned : bad;
#pragma unroll 1
  for (int col = 0; col < systems.x.cols; ++col) {
    if (col > 0) side = isRow ? rhs(y, col) : 0;
    const T solved = solver.backward(solver.forward(side));
    if (isRow) systems.x(index * systems.order() + y, col) = bad == 0 ? solved : 0;
  }
}

template <typename T, int N>
void launchSmall(const Systems<T>& systems, cudaStream_t stream) {
  constexpr int kPerBlock = kSmallWarps * kWarpSize / N;
  launch(systems.isLeastSquares ? smallKernel<T, N, true> : smallKernel<T, N, false>,
         {dim3((systems.count() - 1) / kPerBlock + 1), kSmallWarps * kWarpSize}, stream, systems);
}

// One warp solves with a factored triangle. Each lane reads and writes only its own rows of x.
template <typename T>
__device__ __forceinline__ void solveWithTriangle(Piece<T>* pieces, int side, T* x) {
  const int lane = laneIndex();
#pragma unroll 1
  for (int k = 0; k < side; ++k) {
    Piece<T>* row = pieces + triangleSize(k);
    T sum = 0;
    for (int j = 0; j < k; ++j) {
      const T known = x[j * kWarpSize + lane];
#pragma unroll 8
      for (int i = 0; i < kWarpSize; ++i)
        sum += row[j].columns[i][lane] * __shfl_sync(kAllLanes, known, i);
    }
    T& own = x[k * kWarpSize + lane];
    own = PieceSolver<T, kWarpSize>(row[k]).forward(own - sum);
  }
#pragma unroll 1
  for (int k = side - 1; k >= 0; --k) {
    T sum = 0;
    for (int j = k + 1; j < side; ++j) {
      const T known = x[j * kWarpSize + lane];
#pragma unroll 4
      for (int top = 0; top < kWarpSize; top += Pack<T>::kCount) {
        const Pack<T> pack = pieces[triangleSize(j) + k].packAt(top, lane);
        for (int i = 0; i < Pack<T>::kCount; ++i)
          sum += pack.values[i] * __shfl_sync(kAllLanes, known, top + i);
      }
    }
    T& own = x[k * kWarpSize + lane];
    own = PieceSolver<T, kWarpSize>(pieces[triangleSize(k) + k]).backward(own - sum);
  }
}

// A block per system, and then a warp per right-hand side. After the pieces, shared memory has the
// damped diagonal and the right-hand sides.
template <typename T>
__global__ void __launch_bounds__(256, 2) mediumKernel(const Systems<T> systems) {
  awaitPreviousKernel();
  extern __shared__ uint4 shared[];
  const auto index = static_cast<int>(blockIdx.x);
  const int order = systems.order();
  const int side = divUp(order, kWarpSize);
  const int padded = side * kWarpSize;
  auto* pieces = reinterpret_cast<Piece<T>*>(shared);
  auto* diagonal = reinterpret_cast<T*>(pieces + triangleSize(side));
  const auto diagonalAt = [&](int y) -> T& {
    return pieces[triangleSize(y / kWarpSize + 1) - 1].columns[y % kWarpSize][y % kWarpSize];
  };
  const auto damp = [&](int k) {
    const int y = k * kWarpSize + laneIndex();
    if (y < order) diagonal[y] = diagonalAt(y) = systems.damperOf(index)(diagonalAt(y));
  };
  factorMatrix(Pieces<T>{pieces, side}, matrixOf(systems.matrices, index, order), damp,
               [](int, int) {});
  forItems(systems.x.cols, 0, [&](int col) {
    T* x = diagonal + (1 + col) * padded;
    int good = order;
    for (int y = laneIndex(); y < padded; y += kWarpSize) {
      x[y] = y < order ? systems.rhs(index * order + y, col) : 0;
      if (y < good && detail::isNoise(diagonalAt(y) * diagonalAt(y), diagonal[y], y)) good = y;
    }
    good = -detail::warpMax(-good);
    if (col + laneIndex() == 0) systems.status(index, 0) = good < order ? good + 1 : 0;
    solveWithTriangle(pieces, side, x);
    for (int y = laneIndex(); y < order; y += kWarpSize)
      systems.x(index * order + y, col) = good < order ? 0 : x[y];
  });
}

template <typename T>
size_t sharedBytesOf(const Systems<T>& systems) {
  const int side = divUp(systems.order(), kWarpSize);
  return sizeof(Piece<T>) * triangleSize(side) +
         sizeof(T) * side * kWarpSize * (1 + systems.x.cols);
}

}  // namespace

template <typename T>
bool canSolveInOneLaunch(const Systems<T>& systems) {
  // A part of a warp reads all of a Jacobian, which is slow if they are few and tall.
  constexpr int kTall = 1024;
  if (systems.isLeastSquares) {
    return systems.order() <= kLargestSmallOrder && systems.x.cols == 1 &&
           systems.equations <= detail::greater(kTall, systems.count());
  }
  return systems.x.cols <= kMostSides && systems.order() <= kLargestSubstitution &&
         sharedBytesOf(systems) <= detail::sharedMemoryPerBlock();
}

template <typename T>
void solveInOneLaunch(const Systems<T>& systems, cudaStream_t stream) {
  const int order = systems.order();
  if (order <= 4) return launchSmall<T, 4>(systems, stream);
  if (order <= 8) return launchSmall<T, 8>(systems, stream);
  if (order <= 16) return launchSmall<T, 16>(systems, stream);
  if (order <= kLargestSmallOrder) return launchSmall<T, kLargestSmallOrder>(systems, stream);
  const int threads = mediumThreads(order, systems.count());
  launch(mediumKernel<T>, {dim3(systems.count()), dim3(threads), sharedBytesOf(systems)}, stream,
         systems);
}

template bool canSolveInOneLaunch(const Systems<float>&);
template bool canSolveInOneLaunch(const Systems<double>&);
template void solveInOneLaunch(const Systems<float>&, cudaStream_t);
template void solveInOneLaunch(const Systems<double>&, cudaStream_t);

}  // namespace annex::linalg::cuda
