// OpenCV sorts the local maxima of the response, and takes each unless it has taken one nearby. So
// a candidate depends only on the stronger ones near it, and those that are far apart are decided
// together. No count comes to the host.
#include <annex/detail/buffer.hpp>
#include <annex/detail/cuda/block.cuh>

#include "corners/cuda/corner_response.cuh"

namespace annex::detail {
namespace {

constexpr int kBuckets = 4096;
constexpr int kListThreads = 1024;
constexpr int kWarpsPerTicket = 8;

enum Decision : uint8_t { kPending, kTaken, kDropped };

// The response's bits above y << 16 | x. As in OpenCV, the larger comes first.
using Candidate = uint64_t;

struct Tallies {
  int largest;
  int candidates;
  int tickets;
  int taken;
  int sizes[kBuckets];
  int filled[kBuckets];
};

struct CandidateLists {
  float* responses;
  int* ranks;  // of each pixel, or -1
  Candidate* sorted;
  Candidate* bucketed;
  uint8_t* decisions;
  Tallies* tallies;
};

// Cuts the responses above the threshold into buckets, evenly by their bits and the strongest
// first.
struct Buckets {
  __device__ Buckets(const CornerSearch& search, const Tallies& tallies)
      : largest(tallies.largest) {
    threshold = static_cast<float>(__int_as_float(largest) * search.qualityLevel);
    shift = max(32 - __clz(max(largest - __float_as_int(threshold), 0)) - 12, 0);
  }
  __device__ int of(Candidate candidate) const {
    return (largest - static_cast<int>(candidate >> 32)) >> shift;
  }

  int largest;
  float threshold;
  int shift;
};

__device__ int2 placeOf(Candidate candidate) {
  return {static_cast<int>(candidate & 0xffff), static_cast<int>(candidate >> 16 & 0xffff)};
}

// A block per tile, which adds its local maxima to `sorted`, as yet in no order.
__global__ void __launch_bounds__(kResponseThreads)
    maximaKernel(const __grid_constant__ CornerSearch search, CandidateLists lists) {
  __shared__ Candidate found[kResponseSide * kResponseSide];
  __shared__ int count;
  __shared__ int first;
  awaitPreviousKernel();
  admitNextKernel();
  if (threadIndex() == 0) count = 0;
  __syncthreads();
  const Buckets buckets(search, *lists.tallies);
  const int cols = search.image.cols;
  const int x = static_cast<int>(blockIdx.x) * kResponseSide + laneIndex();
#pragma unroll
  for (int row = 0; row < kResponseSide; row += kResponseThreads / kWarpSize) {
    const int y = static_cast<int>(blockIdx.y) * kResponseSide + row + warpIndex();
    if (x >= cols || y >= search.image.rows) continue;
    lists.ranks[offsetOf(y, cols) + x] = -1;
    const float* own = &lists.responses[offsetOf(y, cols) + x];
    if (!(*own > buckets.threshold) || !search.image.holds(x - 1, y - 1, 3, 3)) continue;
    float most = 0;
    for (int i = 0; i < 9; ++i) most = fmaxf(most, own[(i / 3 - 1) * cols + i % 3 - 1]);
    if (most > *own || (search.mask.data != nullptr && search.mask(y, x) == 0)) continue;
    const Candidate candidate =
        Candidate{__float_as_uint(*own)} << 32 | static_cast<uint32_t>(y) << 16 | x;
    found[atomicAdd(&count, 1)] = candidate;
    atomicAdd(&lists.tallies->sizes[buckets.of(candidate)], 1);
  }
  __syncthreads();
  if (threadIndex() == 0 && count > 0) first = atomicAdd(&lists.tallies->candidates, count);
  __syncthreads();
  for (int i = threadIndex(); i < count; i += kResponseThreads) lists.sorted[first + i] = found[i];
}

// The two passes of the sort: into buckets, and then each candidate counts the stronger ones of its
// own.
template <bool Ranks>
__global__ void __launch_bounds__(kListThreads)
    sortKernel(const __grid_constant__ CornerSearch search, CandidateLists lists) {
  constexpr int kPerThread = kBuckets / kListThreads;
  __shared__ int starts[kBuckets];
  awaitPreviousKernel();
  admitNextKernel();
  Tallies& tallies = *lists.tallies;
  const int* sizes = &tallies.sizes[kPerThread * threadIndex()];
  int start = blockSums(sizes[0] + sizes[1] + sizes[2] + sizes[3]).before;
  for (int i = 0; i < kPerThread; start += sizes[i++])
    starts[kPerThread * threadIndex() + i] = start;
  __syncthreads();
  const Buckets buckets(search, tallies);
  // A block takes every so many warps' worth, which spreads a short list over all of them.
  for (auto i = static_cast<int>((warpIndex() * gridDim.x + blockIdx.x) * kWarpSize + laneIndex());
       i < tallies.candidates; i += static_cast<int>(gridDim.x) * kListThreads) {
    const Candidate own = (Ranks ? lists.bucketed : lists.sorted)[i];
    const int bucket = buckets.of(own);
    int rank = starts[bucket];
    if constexpr (Ranks) {
      const Candidate* others = lists.bucketed + rank;
      for (int k = 0, size = tallies.sizes[bucket]; k < size; ++k) rank += others[k] > own ? 1 : 0;
      lists.sorted[rank] = own;
      lists.decisions[rank] = search.minDistance > 1 ? kPending : kTaken;
      lists.ranks[offsetOf(placeOf(own).y, search.image.cols) + placeOf(own).x] = rank;
    } else {
      lists.bucketed[rank + atomicAdd(&tallies.filled[bucket], 1)] = own;
    }
  }
}

// Whether a stronger candidate within the distance is taken. The warp looks through the square
// around its own, or through all the stronger ones if they are fewer, and waits for those that are
// not yet decided.
__device__ bool isCrowded(const ImagePlane& image, const CandidateLists& lists, int rank, int reach,
                          int64_t squaredDistance) {
  constexpr int kPerLane = 4;
  const int2 own = placeOf(lists.sorted[rank]);
  const int2 corner{max(own.x - reach, 0), max(own.y - reach, 0)};
  const int width = min(own.x + reach + 1, image.cols) - corner.x;
  const int area = width * (min(own.y + reach + 1, image.rows) - corner.y);
  const int count = min(area, rank);
  for (int first = 0; first < count; first += kPerLane * kWarpSize) {
    int others[kPerLane];
#pragma unroll
    for (int k = 0; k < kPerLane; ++k) {
      const int i = min(first + k * kWarpSize + laneIndex(), count - 1);
      const int2 place =
          area < rank ? int2{corner.x + i % width, corner.y + i / width} : placeOf(lists.sorted[i]);
      const int64_t dx = place.x - own.x;
      const int64_t dy = place.y - own.y;
      others[k] = dx * dx + dy * dy >= squaredDistance ? -1
                  : area < rank ? lists.ranks[offsetOf(place.y, image.cols) + place.x]
                                : i;
    }
    for (bool waits = true; waits;) {
      bool isTaken = false;
      waits = false;
#pragma unroll
      for (const int other : others) {
        const uint8_t decision = other >= 0 && other < rank
                                     ? static_cast<volatile uint8_t*>(lists.decisions)[other]
                                     : uint8_t{kDropped};
        isTaken = isTaken || decision == kTaken;
        waits = waits || decision == kPending;
      }
      if (__any_sync(kAllLanes, isTaken) != 0) return true;
      waits = __any_sync(kAllLanes, waits) != 0;
    }
  }
  return false;
}

// A warp per candidate. Blocks draw them in the order of their ranks, so whatever a warp waits for
// is in the hands of one that is running. All that are taken before a draw are stronger than it, so
// once those are enough it can stop.
__global__ void __launch_bounds__(kWarpsPerTicket* kWarpSize)
    thinKernel(ImagePlane image, CandidateLists lists, int reach, int64_t squaredDistance,
               int wanted) {
  __shared__ int first;
  awaitPreviousKernel();
  Tallies& tallies = *lists.tallies;
  const int candidates = tallies.candidates;
  while (true) {
    if (threadIndex() == 0)
      first = *static_cast<volatile int*>(&tallies.taken) >= wanted
                  ? candidates
                  : atomicAdd(&tallies.tickets, kWarpsPerTicket);
    __syncthreads();
    if (first >= candidates) return;
    const int rank = first + warpIndex();
    const bool isTaken =
        rank < candidates && !isCrowded(image, lists, rank, reach, squaredDistance);
    if (rank < candidates && laneIndex() == 0)
      static_cast<volatile uint8_t*>(lists.decisions)[rank] = isTaken ? kTaken : kDropped;
    const int taken = __syncthreads_count(isTaken && laneIndex() == 0);
    if (threadIndex() == 0 && taken > 0) atomicAdd(&tallies.taken, taken);
  }
}

// One block.
__global__ void __launch_bounds__(kListThreads)
    writeKernel(CandidateLists lists, Corner* corners, int capacity, int* count) {
  constexpr int kPerThread = 8;
  awaitPreviousKernel();
  const int candidates = lists.tallies->candidates;
  int written = 0;
  for (int first = 0; first < candidates && written < capacity;
       first += kPerThread * kListThreads) {
    const int own = first + kPerThread * threadIndex();
    unsigned taken = 0;
    for (int k = 0; k < kPerThread; ++k)
      taken |= own + k < candidates && lists.decisions[own + k] == kTaken ? 1U << k : 0;
    const BlockSums sums = blockSums(__popc(taken));
    for (int next = written + sums.before; taken != 0 && next < capacity; taken &= taken - 1) {
      const Candidate candidate = lists.sorted[own + __ffs(static_cast<int>(taken)) - 1];
      corners[next++] = {static_cast<float>(placeOf(candidate).x),
                         static_cast<float>(placeOf(candidate).y),
                         __uint_as_float(static_cast<uint32_t>(candidate >> 32))};
    }
    written += sums.total;
  }
  if (threadIndex() == 0) *count = min(written, capacity);
}

}  // namespace

void CornerSearch::run(Context& context, Corner* corners, int capacity, int* count) const {
  const DeviceScope scope(context.device());
  cudaStream_t stream = cudaStreamOf(context);
  const size_t pixels = offsetOf(image.rows, image.cols);
  BufferLayout layout;
  const size_t offsets[] = {layout.add<float>(pixels),     layout.add<int>(pixels),
                            layout.add<Candidate>(pixels), layout.add<Candidate>(pixels),
                            layout.add<uint8_t>(pixels),   layout.add<Tallies>(1)};
  const Buffer memory(context, layout.bytes());
  const CandidateLists lists{memory.data<float>(offsets[0]),
                             memory.data<int>(offsets[1]),
                             memory.data<Candidate>(offsets[2]),
                             memory.data<Candidate>(offsets[3]),
                             memory.data(offsets[4]),
                             memory.data<Tallies>(offsets[5])};
  fillBytes(lists.tallies, 0, sizeof(Tallies), stream);

  const dim3 tiles(divUp(image.cols, kResponseSide), divUp(image.rows, kResponseSide));
  auto respond = isFloat ? responseKernel<float, 0, 0> : responseKernel<uint8_t, 0, 0>;
  if (!isFloat && radius == 1)
    respond = blockSize == 3 ? responseKernel<uint8_t, 1, 3> : responseKernel<uint8_t, 1, 0>;
  launch(respond, {tiles, kResponseThreads, responseSharedBytes(blockSize)}, stream, *this,
         lists.responses, &lists.tallies->largest);
  launch(maximaKernel, {tiles, kResponseThreads}, stream, *this, lists);
  const int blocks = multiprocessors();
  launch(sortKernel<false>, {dim3(blocks), kListThreads}, stream, *this, lists);
  launch(sortKernel<true>, {dim3(blocks), kListThreads}, stream, *this, lists);
  if (minDistance > 1)
    launch(thinKernel, {dim3(6 * blocks), kWarpsPerTicket * kWarpSize}, stream, image, lists,
           static_cast<int>(std::ceil(minDistance)) - 1,
           static_cast<int64_t>(std::ceil(minDistance * minDistance)), capacity);
  launch(writeKernel, {1, kListThreads}, stream, lists, corners, capacity, count);
}

}  // namespace annex::detail
