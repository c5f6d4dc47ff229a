// Kernels for matrices that fit in registers or shared memory, so that each element in global
// memory is read once and written once.
#include "cuda/progress.cuh"
#include "cuda/triangle.cuh"

namespace annex::linalg::cuda {
namespace {

constexpr int kSmallWarps = 4;

// N lanes per matrix.
template <typename T, int N>
__global__ void __launch_bounds__(kSmallWarps* kWarpSize) smallKernel(Batch<T> batch) {
  awaitPreviousKernel();
  __shared__ Piece<T, N> pieces[kSmallWarps];
  Piece<T, N>& piece = pieces[warpIndex()];
  const size_t wanted = detail::globalIndex() / N;
  const bool exists = wanted < static_cast<size_t>(batch.count());
  const int index = exists ? static_cast<int>(wanted) : 0;
  const int first = index * batch.order();
  const int rows = exists ? batch.order() : 0;
  load(piece, placeIn(batch.src.rowRange(first, rows), 0, 0));
  __syncwarp();
  factor(piece);
  const int bad = badPivotOf(piece);
  store(piece, placeIn(batch.dst.rowRange(first, rows), 0, 0));
  if (exists && laneIndex() % N == 0) batch.status(index, 0) = bad;
}

template <typename T, int N>
void launchSmall(const Batch<T>& batch, cudaStream_t stream) {
  constexpr int kPerBlock = kSmallWarps * kWarpSize / N;
  launch(smallKernel<T, N>, {dim3((batch.count() - 1) / kPerBlock + 1), kSmallWarps * kWarpSize},
         stream, batch);
}

template <typename T>
__global__ void __launch_bounds__(256) mediumKernel(Batch<T> batch) {
  awaitPreviousKernel();
  extern __shared__ uint4 shared[];
  const auto index = static_cast<int>(blockIdx.x);
  const Pieces<T> pieces{reinterpret_cast<Piece<T>*>(shared), divUp(batch.order(), kWarpSize)};
  const View<T> dst = matrixOf(batch.dst, index, batch.order());
  factorMatrix(
      pieces, matrixOf(batch.src, index, batch.order()), [](int) {},
      [&](int y, int x) {
        store(*pieces.at(y, x), placeIn(dst, kWarpSize * y, kWarpSize * x));
        if (x != y) return storeZeros(placeIn(dst, kWarpSize * x, kWarpSize * y));
        reportPivot(batch.status.row(index), kWarpSize * y, badPivotOf(*pieces.at(y, y)));
      });
}

}  // namespace

template <typename T>
void factorSmall(const Batch<T>& batch, cudaStream_t stream) {
  if (batch.order() <= 4) return launchSmall<T, 4>(batch, stream);
  if (batch.order() <= 8) return launchSmall<T, 8>(batch, stream);
  if (batch.order() <= 16) return launchSmall<T, 16>(batch, stream);
  launchSmall<T, kLargestSmallOrder>(batch, stream);
}

template <typename T>
size_t mediumSharedBytes(int order) {
  const size_t side = divUp(order, kWarpSize);
  return sizeof(Piece<T>) * side * (side + 1) / 2;
}

template <typename T>
void factorMedium(const Batch<T>& batch, cudaStream_t stream) {
  const int threads = mediumThreads(batch.order(), batch.count());
  const size_t shared = mediumSharedBytes<T>(batch.order());
  launch(mediumKernel<T>, {dim3(batch.count()), dim3(threads), shared}, stream, batch);
}

template void factorSmall(const Batch<float>&, cudaStream_t);
template void factorSmall(const Batch<double>&, cudaStream_t);
template size_t mediumSharedBytes<float>(int);
template size_t mediumSharedBytes<double>(int);
template void factorMedium(const Batch<float>&, cudaStream_t);
template void factorMedium(const Batch<double>&, cudaStream_t);

}  // namespace annex::linalg::cuda
