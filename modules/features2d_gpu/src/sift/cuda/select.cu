// Filters the keypoints and sorts them.
#include <annex/detail/cuda/block.cuh>
#include <annex/detail/cuda/launch.cuh>

#include "sift/cuda/stages.hpp"
#include "sift/keypoint_math.hpp"

namespace annex::sift::cuda {
namespace {

using detail::blockSelect;
using detail::blockSums;
using detail::kNoKey;
using detail::threadIndex;

constexpr int kThreads = 1024;  // and buckets per block

// Upper bounds on a keypoint's weakness, the key that is lower for a higher response; see
// weaknessOf(). kNoKey means that there is no bound.
struct Filter {
  __device__ bool passes(const Lists& lists, int i) const {
    return (weakness == kNoKey<uint32_t> || lists.weaknesses[i] <= weakness) &&
           (strictWeakness == kNoKey<uint64_t> ||
            strictWeaknessOf(lists.points[i]) <= strictWeakness);
  }

  uint32_t weakness = kNoKey<uint32_t>;
  uint64_t strictWeakness = kNoKey<uint64_t>;
};

// Calls `visit` with each point that is kept and its bucket. A thread loads eight buckets at once.
template <typename Visit>
__device__ __forceinline__ void forEachKept(const Lists& lists, int count, const Filter& filter,
                                            Visit visit) {
  constexpr int kRun = 8;
  struct alignas(16) Run {
    uint16_t buckets[kRun];
  };
  const auto consider = [&](int point, int bucket) {
    if (bucket != kMaskedOut && filter.passes(lists, point)) visit(point, bucket);
  };
  for (int first = threadIndex() * kRun; first + kRun <= count; first += kThreads * kRun) {
    const Run run = *reinterpret_cast<const Run*>(lists.buckets + first);
#pragma unroll
    for (int i = 0; i < kRun; ++i) consider(first + i, run.buckets[i]);
  }
  // The remaining count % kRun points go to the last threads, which had the least to do above.
  const int fromEnd = kThreads - threadIndex();
  if (fromEnd <= count % kRun) consider(count - fromEnd, lists.buckets[count - fromEnd]);
}

struct Census {
  int total;
  int inEarlierBlocks;
};

// Counts the keypoints that are kept: in total, in the buckets of earlier blocks and, into `sizes`,
// in each of this block's buckets.
__device__ __forceinline__ Census takeCensus(const Lists& lists, int count, const Filter& filter,
                                             int firstBucket, int* sizes) {
  sizes[threadIndex()] = 0;
  __syncthreads();
  Census mine{};
  forEachKept(lists, count, filter, [&](int /*point*/, int bucket) {
    ++mine.total;
    if (bucket < firstBucket) {
      ++mine.inEarlierBlocks;
    } else if (bucket < firstBucket + kThreads) {
      atomicAdd(&sizes[bucket - firstBucket], 1);
    }
  });
  return {blockSums(mine.total).total, blockSums(mine.inEarlierBlocks).total};
}

// A bucket sort in which each block handles one range of x. Every block reads all the keys and
// computes the same thresholds by itself, which costs less than the extra launches needed to share
// them. Within a bucket, a thread finds its point's rank by counting the points that sort before
// it.
__global__ void __launch_bounds__(kThreads)
    selectKernel(Lists lists, int maxFeatures, KeypointList out) {
  __shared__ int sizes[kThreads];
  __shared__ int ends[kThreads];
  detail::awaitPreviousKernel();
  detail::admitNextKernel();  // only now, because describe() starts by reading the lists
  const Counters& counters = *lists.counters;
  const int needed = counters.neededListSize();
  const int count = needed > lists.size ? 0 : counters.points;
  const int firstBucket = static_cast<int>(blockIdx.x) * kThreads;

  Filter filter;
  if (maxFeatures > 0 && count > maxFeatures) {
    filter.weakness = blockSelect<kThreads, uint32_t>(count, maxFeatures,
                                                      [&](int i) { return lists.weaknesses[i]; });
  }
  Census census = takeCensus(lists, count, filter, firstBucket, sizes);
  if (blockIdx.x == 0 && threadIndex() == 0) {
    *out.counts = {min(census.total, out.capacity), census.total, needed > lists.size ? needed : 0};
  }
  if (census.total > out.capacity) {
    filter.strictWeakness = blockSelect<kThreads, uint64_t>(count, out.capacity, [&](int i) {
      const bool kept = lists.buckets[i] != kMaskedOut && filter.passes(lists, i);
      return kept ? strictWeaknessOf(lists.points[i]) : kNoKey<uint64_t>;
    });
    census = takeCensus(lists, count, filter, firstBucket, sizes);
  }

  const detail::BlockSums own = blockSums(sizes[threadIndex()]);
  ends[threadIndex()] = census.inEarlierBlocks + own.before;
  __syncthreads();
  forEachKept(lists, count, filter, [&](int point, int bucket) {
    if (bucket >= firstBucket && bucket < firstBucket + kThreads) {
      lists.byBucket[atomicAdd(&ends[bucket - firstBucket], 1)] = point;
    }
  });
  __syncthreads();

  for (int i = threadIndex(); i < own.total; i += kThreads) {
    const int index = lists.byBucket[census.inEarlierBlocks + i];
    const Keypoint point = lists.points[index];
    const int bucket = lists.buckets[index] - firstBucket;
    const int first = ends[bucket] - sizes[bucket];
    int place = first;
    for (int j = first; j < ends[bucket]; ++j) {
      const int otherIndex = lists.byBucket[j];
      if (otherIndex == index) continue;
      const Keypoint other = lists.points[otherIndex];
      if (otherIndex < index ? !comesBefore(point, other) : comesBefore(other, point)) ++place;
    }
    if (place < out.capacity) out.items[place] = point;
    lists.places[index] = place;
  }
}

__global__ void __launch_bounds__(kThreads) maskKernel(View<const uint8_t> mask, Lists lists) {
  detail::awaitPreviousKernel();
  const int count = min(lists.counters->points, lists.size);
  const int threads = static_cast<int>(gridDim.x) * kThreads;
  for (auto i = static_cast<int>(detail::globalIndex()); i < count; i += threads) {
    if (!passesMask(mask, lists.points[i].x, lists.points[i].y)) lists.buckets[i] = kMaskedOut;
  }
}

}  // namespace

void applyMask(View<const uint8_t> mask, const Lists& lists, cudaStream_t stream) {
  detail::launch(maskKernel, {dim3(detail::multiprocessors()), kThreads}, stream, mask, lists);
}

void select(const Lists& lists, int maxFeatures, const KeypointList& out, cudaStream_t stream) {
  detail::launch(selectKernel, {kBuckets / kThreads, kThreads}, stream, lists, maxFeatures, out);
}

}  // namespace annex::sift::cuda
