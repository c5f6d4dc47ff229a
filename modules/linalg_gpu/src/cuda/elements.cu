// The passes over whole arrays that go with a factorisation.
#include "cuda/triangle.cuh"

namespace annex::linalg::cuda {
namespace {

using detail::globalIndex;
using detail::offsetOf;
using detail::threadsFor;

template <typename Body>
__global__ void eachKernel(size_t count, Body body) {
  awaitPreviousKernel();
  if (globalIndex() < count) body(globalIndex());
}

template <typename Body>
void forEach(size_t count, cudaStream_t stream, Body body) {
  launch(eachKernel<Body>, threadsFor(count), stream, count, body);
}

template <typename Body>
void forElements(int rows, int cols, cudaStream_t stream, Body body) {
  forEach(offsetOf(rows, cols), stream, [=] __device__(size_t i) {
    body(static_cast<int>(i / cols), static_cast<int>(i % cols));
  });
}

template <typename Body>
void forWarps(int count, cudaStream_t stream, Body body) {
  forElements(count, kWarpSize, stream, body);
}

// A block per 32 x 32 tile on or below the diagonal. It also handles the transposed tile above the
// diagonal.
template <typename T>
__global__ void triangleKernel(Triangle move, View<const T> src, View<T> dst, int side) {
  awaitPreviousKernel();
  __shared__ T square[kWarpSize][kWarpSize + 1];
  const int order = src.cols;
  const int first = static_cast<int>(blockIdx.x / side) * order;
  const int top = static_cast<int>(blockIdx.x % side) * kWarpSize;
  const int left = top - static_cast<int>(blockIdx.y) * kWarpSize;
  if (left < 0) return;
  const auto forSquare = [&](auto below, auto above) {
    for (int i = warpIndex(); i < kWarpSize; i += detail::kFlatThreads / kWarpSize) {
      const int j = laneIndex();
      if (top + i < order && left + j <= top + i) below(first + top + i, left + j, square[i][j]);
      if (top + j < order && left + i <= top + j) above(first + left + i, top + j, square[j][i]);
    }
  };
  const auto read = [&](int y, int x, T& value) { value = src(y, x); };
  const auto write = [&](int y, int x, T& value) { dst(y, x) = value; };
  const auto clear = [&](int y, int x, T&) {
    if (y - first != x) dst(y, x) = 0;
  };
  const auto skip = [](int, int, T&) {};
  if (move == Triangle::UpperToLower) {
    forSquare(skip, read);
  } else {
    forSquare(read, skip);
  }
  __syncthreads();
  if (move == Triangle::MirrorLower) {
    forSquare(write, write);
  } else if (move == Triangle::UpperToLower || top - left <= kWidestCorner) {
    forSquare(write, clear);
  } else {
    forSquare(write, skip);
  }
}

// A block per column.
__global__ void measureKernel(Correction job) {
  awaitPreviousKernel();
  __shared__ double residuals[kWarpSize];
  __shared__ double solutions[kWarpSize];
  const auto x = static_cast<int>(blockIdx.x);
  Peaks peaks;
  for (int y = threadIndex(); y < job.step.rows; y += kWarpSize * kWarpSize)
    job.include(y, x, peaks);
  peaks = {detail::warpMax(peaks.residual), detail::warpMax(peaks.solution)};
  if (laneIndex() == 0) {
    residuals[warpIndex()] = peaks.residual;
    solutions[warpIndex()] = peaks.solution;
  }
  __syncthreads();
  peaks = {detail::warpMax(residuals[laneIndex()]), detail::warpMax(solutions[laneIndex()])};
  if (threadIndex() == 0) job.peaks[x] = peaks;
  for (int y = threadIndex(); y < job.step.rows; y += kWarpSize * kWarpSize)
    job.setStep(y, x, peaks.residual);
}

}  // namespace

template <typename T>
void moveTriangle(Triangle move, View<const T> src, View<T> dst, cudaStream_t stream) {
  const int side = divUp(src.cols, kWarpSize);
  const bool onlyClears = move == Triangle::CopyLower && src.data == dst.data;
  const int diagonals = onlyClears ? detail::lesser(side, kWidestCorner / kWarpSize + 1) : side;
  launch(triangleKernel<T>, {dim3(src.rows / src.cols * side, diagonals), detail::kFlatThreads},
         stream, move, src, dst, side);
}

template <typename T>
void setIdentities(View<T> batch, cudaStream_t stream) {
  forElements(batch.rows, batch.cols, stream,
              [=] __device__(int y, int x) { batch(y, x) = y % batch.cols == x ? 1 : 0; });
}

template <typename T>
void sumLogDiagonals(View<const T> factor, View<double> out, cudaStream_t stream) {
  forWarps(out.rows, stream, [=] __device__(int index, int lane) {
    double sum = 0;
    for (int i = lane; i < factor.cols; i += kWarpSize)
      sum += log(double{factor(index * factor.cols + i, i)});
    sum = detail::warpSum(sum);
    if (lane == 0) out(index, 0) = 2 * sum;
  });
}

template <typename T>
void settleStatus(View<T> factor, const int* info, View<int> status, cudaStream_t stream) {
  forWarps(status.rows, stream, [=] __device__(int index, int lane) {
    const View<T> matrix = matrixOf(factor, index, factor.cols);
    int good = info[index] > 0 ? info[index] - 1 : factor.cols;
    for (int i = lane; i < good; i += kWarpSize) {
      if (!(matrix(i, i) > 0) || isinf(matrix(i, i))) good = i;
    }
    good = -detail::warpMax(-good);
    if (lane > 0) return;
    status(index, 0) = good < factor.cols ? good + 1 : 0;
    if (good < factor.cols) matrix(good, good) = NAN;
  });
}

template <typename T>
void addDamping(const Systems<T>& systems, View<T> damped, cudaStream_t stream) {
  forElements(systems.count(), systems.order(), stream, [=] __device__(int index, int y) {
    T& diagonal = damped(index * systems.order() + y, y);
    diagonal = systems.damperOf(index)(diagonal);
  });
}

template <typename T>
void refuseNoise(const Systems<T>& systems, View<const T> factors, cudaStream_t stream) {
  forWarps(systems.count(), stream, [=] __device__(int index, int lane) {
    const int order = systems.order();
    int good = order;
#pragma unroll 4
    for (int y = lane; y < order; y += kWarpSize) {
      const T root = factors(index * order + y, y);
      const T diagonal = systems.damperOf(index)(systems.matrices(index * order + y, y));
      if (detail::isNoise(root * root, diagonal, y)) good = lesser(good, y);
    }
    good = -detail::warpMax(-good);
    if (lane == 0) systems.status(index, 0) = good < order ? good + 1 : 0;
  });
}

template <typename T>
void copySides(const Systems<T>& systems, cudaStream_t stream) {
  forElements(systems.x.rows, systems.x.cols, stream,
              [=] __device__(int y, int x) { systems.x(y, x) = systems.rhs(y, x); });
}

template <typename T>
void zeroFailures(const Systems<T>& systems, cudaStream_t stream) {
  forElements(systems.x.rows, systems.x.cols, stream, [=] __device__(int y, int x) {
    if (systems.status(y / systems.order(), 0) != 0) systems.x(y, x) = 0;
  });
}

void listAddresses(const void* first, size_t stride, int count, void** addresses,
                   cudaStream_t stream) {
  auto* bytes = static_cast<char*>(const_cast<void*>(first));
  forEach(count, stream, [=] __device__(size_t i) { addresses[i] = bytes + i * stride; });
}

void narrow(const Narrowing& job, cudaStream_t stream) {
  forEach(job.matrix.rows, stream, [=] __device__(size_t y) { job.setScale(static_cast<int>(y)); });
  forWarps(job.matrix.rows, stream, [=] __device__(int fromEnd, int lane) {
    const int y = job.matrix.rows - 1 - fromEnd;
    double sum = 0;
    for (int x = lane; x <= y; x += kWarpSize) sum += job.convert(y, x);
    sum = detail::warpSum(sum);
    if (lane == 0) job.rowSums[y] = sum;
  });
}

void measure(const Correction& job, cudaStream_t stream) {
  launch(measureKernel, {dim3(job.step.cols), kWarpSize * kWarpSize}, stream, job);
}

void correct(const Correction& job, cudaStream_t stream) {
  forElements(job.step.rows, job.step.cols, stream,
              [=] __device__(int y, int x) { job.apply(y, x); });
}

#define ANNEX_INSTANTIATE(T)                                                  \
  template void moveTriangle(Triangle, View<const T>, View<T>, cudaStream_t); \
  template void setIdentities(View<T>, cudaStream_t);                         \
  template void sumLogDiagonals(View<const T>, View<double>, cudaStream_t);   \
  template void addDamping(const Systems<T>&, View<T>, cudaStream_t);         \
  template void refuseNoise(const Systems<T>&, View<const T>, cudaStream_t);  \
  template void copySides(const Systems<T>&, cudaStream_t);                   \
  template void zeroFailures(const Systems<T>&, cudaStream_t);                \
  template void settleStatus(View<T>, const int*, View<int>, cudaStream_t)
ANNEX_INSTANTIATE(float);
ANNEX_INSTANTIATE(double);

}  // namespace annex::linalg::cuda
