// What follows the distances when k is above two, and the cross-check.
#include <annex/detail/buffer.hpp>
#include <annex/detail/cuda/block.cuh>
#include <annex/detail/cuda/launch.cuh>

#include "matcher/cuda/stages.hpp"

namespace annex::match::cuda {
namespace {

using detail::threadIndex;

constexpr int kThreads = 256;

// A block per query: finds the k-th key, gathers those up to it, and places each by counting.
template <int Threads>
__global__ void __launch_bounds__(Threads)
    selectKernel(View<float> distances, int first, View<Key> gathered, View<Match> table) {
  __shared__ int count;
  detail::awaitPreviousKernel();
  const int row = static_cast<int>(blockIdx.x);
  const int query = first + row;
  const auto keyAt = [&](int train) { return keyOf(distances(row, train), train); };
  if (threadIndex() == 0) count = 0;
  const Key bound = detail::blockSelect<Threads, Key>(distances.cols, table.cols, keyAt);

  Key* keys = gathered.row(row);
  for (int train = threadIndex(); train < distances.cols; train += Threads) {
    if (const Key key = keyAt(train); key <= bound) keys[atomicAdd(&count, 1)] = key;
  }
  __syncthreads();

  for (int i = threadIndex(); i < table.cols; i += Threads) {
    const Key key = i < count ? keys[i] : kNoMatch;
    int place = i < count ? 0 : i;
    for (int other = 0; i < count && other < count; ++other) place += keys[other] < key ? 1 : 0;
    table(query, place) = matchOf(query, key);
  }
}

// These three have a thread per distance, or per element of the table. `order` numbers the
// distances.
__global__ void distanceKeysKernel(View<float> distances, uint32_t* keys, uint32_t* order) {
  detail::awaitPreviousKernel();
  const size_t i = detail::globalIndex();
  if (i >= detail::offsetOf(distances.rows, distances.cols)) return;
  keys[i] = static_cast<uint32_t>(keyOf(distances.data[i], 0) >> 32);
  order[i] = static_cast<uint32_t>(i);
}

__global__ void rowKeysKernel(View<float> distances, uint32_t* keys, const uint32_t* order) {
  detail::awaitPreviousKernel();
  const size_t i = detail::globalIndex();
  if (i < detail::offsetOf(distances.rows, distances.cols)) keys[i] = order[i] / distances.cols;
}

__global__ void writeSortedKernel(View<float> distances, const uint32_t* order, int first,
                                  View<Match> table) {
  detail::awaitPreviousKernel();
  const auto row = static_cast<int>(detail::globalIndex() / table.cols);
  const auto place = static_cast<int>(detail::globalIndex() % table.cols);
  if (row >= distances.rows) return;
  Key key = kNoMatch;
  if (place < distances.cols) {
    const auto train =
        static_cast<int>(order[detail::offsetOf(row, distances.cols) + place] % distances.cols);
    key = keyOf(distances(row, train), train);
  }
  table(first + row, place) = matchOf(first + row, key);
}

__global__ void mutualKernel(View<Match> forward, View<Match> backward) {
  detail::awaitPreviousKernel();
  const int query = static_cast<int>(blockIdx.x) * kThreads + threadIndex();
  if (query < forward.rows) dropUnlessMutual(forward(query, 0), backward);
}

}  // namespace

void selectNearest(detail::Context& context, View<float> distances, int first, View<Match> table) {
  const int kept = lesser(table.cols, distances.cols);
  const detail::Buffer keys(context, sizeof(Key) * kept * distances.rows);
  const bool isLong = distances.cols > 1 << 16;
  detail::launch(isLong ? selectKernel<1024> : selectKernel<kThreads>,
                 {dim3(distances.rows), dim3(isLong ? 1024 : kThreads)},
                 detail::cudaStreamOf(context), distances, first,
                 View<Key>{keys.data<Key>(), sizeof(Key) * kept, distances.rows, kept}, table);
}

// Two stable sorts of the whole slab: by distance, and then by query.
void sortNearest(detail::Context& context, View<float> distances, int first, View<Match> table) {
  cudaStream_t stream = detail::cudaStreamOf(context);
  const size_t count = detail::offsetOf(distances.rows, distances.cols);
  detail::Indices keys(context, count);
  detail::Indices order(context, count);
  detail::launch(distanceKeysKernel, detail::threadsFor(count), stream, distances, keys.data(),
                 order.data());
  detail::sortByKey(context, keys, order, UINT32_MAX);
  if (distances.rows > 1) {
    detail::launch(rowKeysKernel, detail::threadsFor(count), stream, distances, keys.data(),
                   order.data());
    detail::sortByKey(context, keys, order, distances.rows - 1);
  }
  detail::launch(writeSortedKernel,
                 detail::threadsFor(detail::offsetOf(distances.rows, table.cols)), stream,
                 distances, order.data(), first, table);
}

void keepMutual(detail::Context& context, View<Match> forward, View<Match> backward) {
  detail::launch(mutualKernel, {dim3(divUp(forward.rows, kThreads)), kThreads},
                 detail::cudaStreamOf(context), forward, backward);
}

}  // namespace annex::match::cuda
