// The launchers of the CUDA back end, for float and double.
#pragma once

#include <cuda_runtime_api.h>

#include <annex/detail/context.hpp>

#include "refinement.hpp"

namespace annex::linalg::cuda {

template <typename T>
struct Batch {
  View<const T> src;
  View<T> dst;
  View<int> status;

  ANNEX_HD int order() const { return dst.cols; }
  ANNEX_HD int count() const { return status.rows; }
};

// batched.cu. A part of a warp per matrix, in registers.
constexpr int kLargestSmallOrder = 32;
template <typename T>
void factorSmall(const Batch<T>& batch, cudaStream_t stream);
// A block per matrix, in shared memory.
template <typename T>
size_t mediumSharedBytes(int order);
template <typename T>
void factorMedium(const Batch<T>& batch, cudaStream_t stream);

// systems.cu. Factors and solves in one launch, if the order and the right-hand sides are few
// enough.
template <typename T>
bool canSolveInOneLaunch(const Systems<T>& systems);
template <typename T>
void solveInOneLaunch(const Systems<T>& systems, cudaStream_t stream);

// tiled.cu
struct TiledShape {
  int blocks;
  int threads;
  int tile;
  bool byColumns = false;  // columns.cu stands in, and has its own number of threads
};
template <typename T>
size_t tiledSharedBytes(int tile);
inline size_t tiledCounters(int order, int count, int tile) {
  return 1 + detail::offsetOf(count, detail::divUp(order, tile));
}
// Factors the columns from `first` to `end`, to which the updates from all earlier columns must
// have been applied. `end` is the order, or a whole number of tiles after `first`. The counters
// must be 0.
template <typename T>
void factorTiled(const Batch<T>& batch, int first, int end, const TiledShape& shape,
                 unsigned* counters, cudaStream_t stream);

// columns.cu. The same for tiles of 32.
template <typename T>
size_t columnsSharedBytes();
template <typename T>
void factorColumns(const Batch<T>& batch, int first, int end, int blocks, unsigned* counters,
                   cudaStream_t stream);

// split_update.cu. The depth, which is the number of the panel's columns, must be a multiple of 32.
bool hasSplitUpdate();
size_t splitUpdateBytes(int rows, int depth);
// target -= panel * (its first target.cols rows)^T, at least on and below the diagonal.
void splitUpdate(View<const float> panel, View<float> target, void* work, cudaStream_t stream);

// substitution.cu. Part of a warp per matrix and right-hand side.
constexpr int kLargestSubstitution = 512;
template <typename T>
void substitute(View<const T> factor, View<T> x, Passes passes, cudaStream_t stream);

// elements.cu. All of these take batches.
// A trailing update may read and write up to this many columns to the right of the diagonal.
constexpr int kWidestCorner = 1024;

enum class Triangle {
  CopyLower,     // copy the lower triangle, and zero kWidestCorner columns to its right
  MirrorLower,   // copy the lower triangle to both triangles
  UpperToLower,  // transpose the upper triangle into the lower, and zero the upper
};
template <typename T>
void moveTriangle(Triangle move, View<const T> src, View<T> dst, cudaStream_t stream);
template <typename T>
void setIdentities(View<T> batch, cudaStream_t stream);
template <typename T>
void sumLogDiagonals(View<const T> factor, View<double> out, cudaStream_t stream);
// Turns cuSOLVER's `info` and the diagonal into our status, and marks a bad pivot.
template <typename T>
void settleStatus(View<T> factor, const int* info, View<int> status, cudaStream_t stream);
// The steps around a factorisation that make it a solve. `damped` has the matrices' lower
// triangles.
template <typename T>
void addDamping(const Systems<T>& systems, View<T> damped, cudaStream_t stream);
template <typename T>
void refuseNoise(const Systems<T>& systems, View<const T> factors, cudaStream_t stream);
template <typename T>
void copySides(const Systems<T>& systems, cudaStream_t stream);
template <typename T>
void zeroFailures(const Systems<T>& systems, cudaStream_t stream);
void listAddresses(const void* first, size_t stride, int count, void** addresses,
                   cudaStream_t stream);
void narrow(const Narrowing& job, cudaStream_t stream);
void measure(const Correction& job, cudaStream_t stream);
void correct(const Correction& job, cudaStream_t stream);

// least_squares.cu. The last columns of `sides` and of normal.x are the probes.
template <typename T>
void writeProbes(detail::Context& context, const Systems<T>& normal, View<T> sides);
// Copies the other columns to `x`, and marks the systems that are ill-conditioned.
template <typename T>
void takeSolutions(detail::Context& context, const Systems<T>& normal, View<T> x);
template <typename T>
void solveFailuresByQr(detail::Context& context, const Systems<T>& systems);

// structure.cu
template <typename T>
void findStructure(View<const T> batch, View<int> structure, cudaStream_t stream);

}  // namespace annex::linalg::cuda
