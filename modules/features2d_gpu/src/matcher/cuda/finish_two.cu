// Ends the search for the two nearest of short byte descriptors. See TwoBestGroups.
#include <annex/detail/cuda/launch.cuh>

#include "matcher/cuda/metrics.cuh"
#include "matcher/cuda/reductions.cuh"

namespace annex::match::cuda {
namespace {

constexpr int kThreads = 128;
constexpr int kLanes = TwoBestGroups::kGroupRows;

// Eight lanes per query, each with one row of the best group. All lanes of a warp stay together, so
// those beyond the last query repeat its work.
__global__ void __launch_bounds__(kThreads)
    finishTwoKernel(const __grid_constant__ Method method, const __grid_constant__ Tasks tasks) {
  // No kernel writes the tasks, so they can be read while the previous one runs.
  const Task task = tasks[blockIdx.y];
  detail::awaitPreviousKernel();
  const int wanted =
      static_cast<int>(blockIdx.x) * (kThreads / kLanes) + detail::threadIndex() / kLanes;
  if (method.quits()) return;
  const int queries = task.tableRows == nullptr
                          ? task.queries
                          : min(task.queries, task.query.source.size() - task.firstQuery);
  if (static_cast<int>(blockIdx.x) * (kThreads / kLanes) >= queries) return;
  const int member = detail::threadIndex() % kLanes;
  const int index = min(wanted, queries - 1);
  const int query = task.firstQuery + index;
  // These loads do not depend on the product, and are issued first to hide their latency.
  uint4 pieces[kChunkPieces];
#pragma unroll
  for (int i = 0; i < kChunkPieces; ++i) pieces[i] = task.query.pieceOf(query, i);
  const int querySquares = task.query.termOf(query) >> 8;
  const int rows = query < task.query.source.size() ? task.train.source.size() : 0;

  TopTwo<Key> groups{kNoMatch, kNoMatch};
  const auto* parts =
      static_cast<const TopTwo<Key>*>(task.found) + detail::offsetOf(index, task.stride);
  for (int part = member; part < task.stride && rows > 0; part += 2 * kLanes) {
    const TopTwo<Key> next =
        part + kLanes < task.stride ? parts[part + kLanes] : TopTwo<Key>{kNoMatch, kNoMatch};
    groups.merge(parts[part]);
    groups.merge(next);
  }
  groups = mergeLanes<1, kLanes / 2>(groups);

  const auto keyAt = [&](int score, int row) {
    return keyOf(distanceOf(static_cast<float>(querySquares + score), method.norm), row);
  };
  const auto measure = [&](int row) {
    if (row >= rows) return kNoMatch;
    unsigned product = 0;
#pragma unroll
    for (int i = 0; i < kChunkPieces; ++i)
      product += byteDot(pieces[i], task.train.pieceOf(row, i));
    return keyAt((task.train.termOf(row) >> 8) - 2 * static_cast<int>(product), row);
  };
  const auto rowOf = [](Key key) { return static_cast<int>(key & INT_MAX); };
  TopTwo<Key> nearest = mergeLanes<1, kLanes / 2>(
      TopTwo<Key>{measure(rowOf(groups.first) / kLanes * kLanes + member), kNoMatch});
  if (TwoBestGroups::exists(groups.second))
    nearest.add(keyAt(static_cast<int>(groups.second >> 32) - TwoBestGroups::kScoreBias,
                      rowOf(groups.second)));

  // From 2048 on, different squares can have one root as floats, and then OpenCV takes the lower
  // index. No SIFT descriptor is that far from another, so this path may be slow.
  const bool isFar =
      method.norm == Norm::L2 && nearest.second != kNoMatch && nearest.second >= keyOf(2048, 0);
  if (__any_sync(detail::kAllLanes, isFar)) {
    nearest = {kNoMatch, kNoMatch};
    for (int row = member; row < rows; row += kLanes) nearest.add(measure(row));
    nearest = mergeLanes<1, kLanes / 2>(nearest);
  }
  if (member == 0 && wanted == index)
    task.table.write(task.tableRows == nullptr ? query : task.tableRows[query], nearest);
}

}  // namespace

void finishTwo(const Method& method, const Tasks& tasks, int mostQueries, cudaStream_t stream) {
  detail::launch(finishTwoKernel,
                 {dim3(divUp(mostQueries, kThreads / kLanes), tasks.size), kThreads}, stream,
                 method, tasks);
}

}  // namespace annex::match::cuda
