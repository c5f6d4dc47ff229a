// From a slab of distances to the sorted matches within a radius. They are listed in the order of
// the train rows, which two stable sorts, by distance and then by query, keep among ties.
#include <annex/detail/cuda/executor.cuh>

#include "matcher/cuda/stages.hpp"

namespace annex::match::cuda {
namespace {

using detail::kAllLanes;
using detail::kWarpSize;

constexpr int kSegment = 2048;  // distances of one query, for a warp

// Without `places`, it counts each segment's matches. With them, it lists each match's place in the
// slab, and its distance.
__global__ void segmentKernel(View<float> distances, float radius, uint32_t* starts,
                              uint32_t* places, uint32_t* keys) {
  constexpr int kInFlight = 8;
  detail::awaitPreviousKernel();
  const int perRow = divUp(distances.cols, kSegment);
  const auto segment = static_cast<int>(detail::globalIndex() / kWarpSize);
  const int row = segment / perRow;
  if (row >= distances.rows) return;
  uint32_t next = places == nullptr ? 0 : starts[segment];
  if (places != nullptr && next == starts[segment + 1]) return;
  const int end = min((segment % perRow + 1) * kSegment, distances.cols);
  for (int first = segment % perRow * kSegment; first < end; first += kInFlight * kWarpSize) {
    float values[kInFlight];
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      const int col = first + i * kWarpSize + detail::laneIndex();
      values[i] = col < end ? distances(row, col) : INFINITY;
    }
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      const bool isWithin = values[i] <= radius && values[i] < FLT_MAX;
      const unsigned votes = __ballot_sync(kAllLanes, isWithin);
      if (isWithin && places != nullptr) {
        places[next + detail::votesBefore(votes)] =
            row * distances.cols + first + i * kWarpSize + detail::laneIndex();
        keys[next + detail::votesBefore(votes)] = __float_as_uint(values[i]);
      }
      next += __popc(votes);
    }
  }
  if (places == nullptr && detail::laneIndex() == 0) starts[segment] = next;
}

}  // namespace

SortedMatches listWithin(detail::Context& context, View<float> distances, int first, float radius) {
  const detail::CudaExecutor exec{context};
  const int perRow = divUp(distances.cols, kSegment);
  const size_t segments = detail::offsetOf(distances.rows, perRow);
  const detail::LaunchShape shape = detail::threadsFor(segments * kWarpSize);
  const detail::Indices starts(context, segments + 1);
  uint32_t* startOf = starts.data();
  detail::fillBytes(startOf + segments, 0, sizeof(uint32_t), exec.stream());
  detail::launch(segmentKernel, shape, exec.stream(), distances, radius, startOf, nullptr, nullptr);
  detail::exclusiveSum(context, starts);
  const std::vector<uint32_t> ends =
      detail::tabulate<uint32_t>(
          exec, distances.rows, ANNEX_TASK(int row) { return startOf[(row + 1) * perRow]; })
          .download();
  const auto count = static_cast<int>(ends.back());
  if (count == 0) return {{}, ends};

  detail::Indices places(context, count);
  detail::Indices keys(context, count);
  detail::launch(segmentKernel, shape, exec.stream(), distances, radius, startOf, places.data(),
                 keys.data());
  detail::sortByKey(context, keys, places, INT32_MAX);
  const uint32_t* byDistance = places.data();
  keys = detail::tabulate<uint32_t>(
      exec, count, ANNEX_TASK(int i) { return byDistance[i] / distances.cols; });
  detail::sortByKey(context, keys, places, distances.rows);
  const uint32_t* sorted = places.data();
  return {detail::tabulate<Match>(
              exec, count,
              ANNEX_TASK(int i) {
                const auto place = static_cast<int>(sorted[i]);
                return Match{first + place / distances.cols, place % distances.cols, 0,
                             distances.data[place]};
              }),
          ends};
}

}  // namespace annex::match::cuda
