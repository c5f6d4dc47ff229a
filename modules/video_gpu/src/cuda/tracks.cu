// The tracker's list of points.
#include <annex/detail/cuda/block.cuh>
#include <annex/detail/cuda/launch.cuh>

#include "types.hpp"

namespace annex::video {
namespace {

using detail::threadIndex;

constexpr int kListThreads = 1024;

// One block, which keeps the order.
__global__ void __launch_bounds__(kListThreads)
    continueKernel(TrackRules rules, TrackList before, const RoundTrip* trips, TrackList after) {
  detail::awaitPreviousKernel();
  const TrackCounts counts = *before.counts;
  int kept = 0;
  for (int first = 0; first < counts.used; first += kListThreads) {
    const int i = first + threadIndex();
    const bool isKept = i < counts.used && rules.keeps(before.tracks[i], trips[i]);
    const detail::BlockSums sums = detail::blockSums(isKept ? 1 : 0);
    if (isKept)
      after.tracks[kept + sums.before] = TrackRules::continued(before.tracks[i], trips[i]);
    kept += sums.total;
  }
  if (threadIndex() == 0) *after.counts = {kept, counts.started};
}

// A warp per track.
__global__ void clearKernel(TrackRules rules, TrackList list, View<uint8_t> mask) {
  detail::awaitPreviousKernel();
  const auto i = static_cast<int>(detail::globalIndex() / detail::kWarpSize);
  if (i < list.counts->used)
    rules.clearAround(list.tracks[i].point, mask, detail::laneIndex(), detail::kWarpSize);
}

// One block.
__global__ void __launch_bounds__(kListThreads)
    startKernel(const detail::Corner* corners, const int* count, TrackList list) {
  detail::awaitPreviousKernel();
  const TrackCounts counts = *list.counts;
  const int added = min(*count, list.capacity - counts.used);
  for (int i = threadIndex(); i < added; i += kListThreads) {
    const Place place{corners[i].x, corners[i].y};
    list.tracks[counts.used + i] = {place, place, idAfter(counts.started, i), 0};
  }
  __syncthreads();
  if (threadIndex() == 0) *list.counts = {counts.used + added, idAfter(counts.started, added)};
}

}  // namespace

void continueTracks(detail::Context& context, const TrackRules& rules, const TrackList& before,
                    const RoundTrip* trips, const TrackList& after, View<uint8_t> mask) {
  const detail::DeviceScope scope(context.device());
  detail::launch(continueKernel, {1, kListThreads}, detail::cudaStreamOf(context), rules, before,
                 trips, after);
  detail::launch(clearKernel,
                 detail::threadsFor(detail::offsetOf(after.capacity, detail::kWarpSize)),
                 detail::cudaStreamOf(context), rules, after, mask);
}

void startTracks(detail::Context& context, const detail::Corner* corners, const int* count,
                 const TrackList& list) {
  const detail::DeviceScope scope(context.device());
  detail::launch(startKernel, {1, kListThreads}, detail::cudaStreamOf(context), corners, count,
                 list);
}

}  // namespace annex::video
