// Forward and back substitution for many small systems.
#include "cuda/tile.cuh"

namespace annex::linalg::cuda {
namespace {

constexpr int kThreads = 128;

// `lanes` lanes solve one system, whose vector is in shared memory. Both passes read the factor by
// rows: the forward pass takes a dot product with each row, and the backward pass subtracts a
// multiple of each row from the vector.
template <typename T>
__global__ void __launch_bounds__(kThreads)
    substituteKernel(View<const T> factor, View<T> x, Passes passes, int lanes) {
  awaitPreviousKernel();
  extern __shared__ uint4 shared[];
  const int order = factor.cols;
  const size_t system = detail::globalIndex() / lanes;
  const bool exists = system < detail::offsetOf(factor.rows / order, x.cols);
  const int first = exists ? static_cast<int>(system / x.cols) * order : 0;
  const auto col = static_cast<int>(system % x.cols);
  const int rank = threadIndex() % lanes;
  T* values = reinterpret_cast<T*>(shared) + threadIndex() / lanes * order;
  // Element i always belongs to lane i % lanes, so the lanes communicate only by shuffles and need
  // no barrier.
  for (int i = rank; i < order; i += lanes) values[i] = exists ? x(first + i, col) : 0;
  for (int y = 0; y < order && passes.forward; ++y) {
    const T* row = factor.row(first + y);
    const T pivot = row[y];
    T sum = 0;
    for (int i = rank; i < y; i += lanes) sum += row[i] * values[i];
    for (int other = 1; other < lanes; other *= 2) sum += __shfl_xor_sync(kAllLanes, sum, other);
    if (rank == (y & (lanes - 1))) values[y] = (values[y] - sum) / pivot;
  }
  for (int y = order - 1; y >= 0 && passes.backward; --y) {
    const T* row = factor.row(first + y);
    T solved = 0;
    if (rank == (y & (lanes - 1))) solved = values[y] /= row[y];
    solved = __shfl_sync(kAllLanes, solved, y, lanes);
    for (int i = rank; i < y; i += lanes) values[i] -= row[i] * solved;
  }
  for (int i = rank; i < order && exists; i += lanes) x(first + i, col) = values[i];
}

}  // namespace

template <typename T>
void substitute(View<const T> factor, View<T> x, Passes passes, cudaStream_t stream) {
  const int order = factor.cols;
  // Many right-hand sides share each load of the factor. Fewer lanes per system are then better, as
  // fewer of them are idle.
  const int perLane = x.cols >= 8 ? 16 : 4;
  int lanes = 1;
  while (lanes < kWarpSize && lanes * perLane < order) lanes *= 2;
  const size_t threads = detail::offsetOf(factor.rows / order, x.cols) * lanes;
  launch(substituteKernel<T>,
         {dim3(static_cast<unsigned>(divUp<size_t>(threads, kThreads))), kThreads,
          sizeof(T) * kThreads / lanes * order},
         stream, factor, x, passes, lanes);
}

template void substitute(View<const float>, View<float>, Passes, cudaStream_t);
template void substitute(View<const double>, View<double>, Passes, cudaStream_t);

}  // namespace annex::linalg::cuda
