// Shortens the search back of a mutual check to the rows that a forward match names. Between
// photographs those are a few in a hundred.
#include <annex/detail/cuda/launch.cuh>
#include <annex/detail/cuda/warp.cuh>

#include "matcher/cuda/packed.hpp"

namespace annex::match::cuda {
namespace {

using detail::threadIndex;

constexpr int kThreads = 1024;

// A block per search. The table, which the search fills later, first marks the rows already listed.
// The order of the list depends on scheduling, but no row's result does.
__global__ void __launch_bounds__(kThreads)
    gatherKernel(const __grid_constant__ Method method, const Gathering* gatherings) {
  __shared__ int count;
  detail::awaitPreviousKernel();
  const Gathering job = gatherings[blockIdx.x];
  if (method.quits()) {
    // The search reads the count before it knows that it quits too.
    if (threadIndex() == 0) *const_cast<int*>(job.to.source.count) = 0;
    return;
  }
  if (threadIndex() == 0) count = 0;
  for (int row = threadIndex(); row < job.table.rows; row += kThreads) job.table(row, 0).train = -1;
  __syncthreads();
  for (int row = threadIndex(); row < job.forward.rows; row += kThreads) {
    const Match* two = job.forward.row(row);
    if (job.acceptance.passesForward(two) && atomicExch(&job.table(two[0].train, 0).train, 0) < 0)
      job.rows[atomicAdd(&count, 1)] = two[0].train;
  }
  __syncthreads();
  if (threadIndex() == 0) *const_cast<int*>(job.to.source.count) = count;
  const int piece = threadIndex() % kChunkPieces;
  for (int i = threadIndex() / kChunkPieces; i < roundUp(count, kBlockQueries);
       i += kThreads / kChunkPieces) {
    const int row = job.rows[min(i, count - 1)];
    job.to.pieceOf(i, piece) = job.from.pieceOf(row, piece);
    if (piece == 0) job.to.termOf(i) = job.from.termOf(row);
  }
}

}  // namespace

void gather(const Method& method, const Gathering* gatherings, size_t count, cudaStream_t stream) {
  detail::launch(gatherKernel, {dim3(count), kThreads}, stream, method, gatherings);
}

}  // namespace annex::match::cuda
