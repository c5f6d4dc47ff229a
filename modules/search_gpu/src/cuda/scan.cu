// Scans the data for the windows of one group; matching.hpp defines these terms.
//
// There is one block per multiprocessor, with the Bloom filter in shared memory. Each warp reads a
// tile of 2 KiB at a time, in loads of 16 bytes per lane, and probes the filter without branching.
// Positions that pass wait in a per-warp queue until there is one for every lane, so that the slow
// hash-table look-up and the verification also run on full warps.
#include "cuda/scan.hpp"

#include <annex/detail/cuda/launch.cuh>
#include <annex/detail/cuda/warp.cuh>

#include "gaps.hpp"

namespace annex::search::cuda {
namespace {

using detail::kAllLanes;
using detail::kWarpSize;
using detail::laneIndex;

constexpr int kThreads = 1024;
constexpr int kWarps = kThreads / kWarpSize;
constexpr int kLoads = 4;
constexpr int kRowBytes = 16 * kWarpSize;
constexpr int kTileBytes = kLoads * kRowBytes;

struct Job {
  Group group;
  Span span;
  Found found;
  int first;  // the offset of the first tile, whose address is aligned; it may be negative
  int tiles;
};

// A warp's buffer in shared memory, which collects values until there is one for each lane.
template <typename T>
struct Queue {
  T* slots;
  int size = 0;

  // Returns whether there is a value for every lane.
  __device__ bool push(bool adds, T value) {
    const unsigned votes = __ballot_sync(kAllLanes, adds);
    if (adds) slots[size + detail::votesBefore(votes)] = value;
    size += __popc(votes);
    return size >= kWarpSize;
  }

  // Gives one value each to as many lanes as it can, and returns how many lanes got one.
  __device__ int pop(T& value) {
    const int count = min(size, kWarpSize);
    size -= count;
    __syncwarp();
    if (laneIndex() < count) value = slots[size + laneIndex()];
    __syncwarp();
    return count;
  }
};

struct Queues {
  uint64_t keys[kWarps][2 * kWarpSize];
  uint32_t positions[kWarps][2 * kWarpSize];
};

// The lanes of a warp seek in neighbouring stretches of the data.
struct SeekAsWarp {
  template <typename Search>
  __device__ int operator()(int first, int last, Search search) const {
    constexpr int kStretch = 64;
    for (int base = first; base <= last; base += kStretch * kWarpSize) {
      const int from = base + kStretch * laneIndex();
      const int to = min(from + kStretch - 1, last);
      const int place = search(from, to);
      const unsigned finders = __ballot_sync(kAllLanes, place <= to);
      if (finders != 0) return __shfl_sync(kAllLanes, place, __ffs(static_cast<int>(finders)) - 1);
    }
    return max(first, last + 1);
  }
};

// Each match claims its own place.
__device__ void report(const Found& found, int first, uint32_t signature) {
  const uint64_t index = atomicAdd(reinterpret_cast<unsigned long long*>(found.count), 1);
  if (index < found.capacity) found.keys[index] = found.format.keyOf(first, signature);
}

// A longer tile takes too long for one thread.
constexpr uint32_t kLongestNarrowTile = 4096;
enum class Shapes { None, Narrow, Any };

// Returns whether the shape is left to reportWideShape(). Both are out of line, so that the scan
// keeps its registers.
template <Shapes Kinds>
__device__ __noinline__ bool reportShape(const Job& job, uint32_t place, int start) {
  const ShapeMatcher<> matcher(job.group, place, job.span);
  if (Kinds == Shapes::Any && matcher.tile() > kLongestNarrowTile)
    return !matcher.followsClosely(start);
  matcher.findAround(start,
                     [&](int first, uint32_t signature) { report(job.found, first, signature); });
  return false;
}

// For the whole warp.
__device__ __noinline__ void reportWideShape(const Job& job, uint32_t place, int start) {
  ShapeMatcher<SeekAsWarp>(job.group, place, job.span)
      .findAround(start, [&](int first, uint32_t signature) {
        if (laneIndex() == 0) report(job.found, first, signature);
      });
}

template <Shapes Kinds>
class Verifier {
 public:
  __device__ Verifier(const Job& job, Queues& queues)
      : job_(job),
        positions_{queues.positions[detail::warpIndex()]},
        keys_{queues.keys[detail::warpIndex()]} {}

  __device__ bool offer(bool passed, uint32_t position) {
    return positions_.push(passed, position);
  }

  __device__ void verify() {
    const Group& group = job_.group;
    uint32_t position = 0;
    uint32_t hash = 0;
    uint32_t next = 0;
    uint32_t end = 0;
    if (laneIndex() < positions_.pop(position) && position < job_.span.size) {
      hash = group.hash(job_.span.eightAt(position));
      next = __ldg(group.buckets + (hash >> group.bucketShift));
      end = __ldg(group.buckets + (hash >> group.bucketShift) + 1);
    }
    while (__any_sync(kAllLanes, next < end)) {
      bool matches = false;
      uint64_t key = 0;
      [[maybe_unused]] uint32_t wideShape = 0;
      int start = -1;
      if (next < end) {
        const Entry entry = group.entries[next++];
        if (entry.hash == hash) start = static_cast<int>(startOf(entry, position, job_.span));
        matches = start >= 0 && matchesAt(entry, group.words, job_.span, start);
        key = job_.found.format.keyOf(start, entry.signature);
        if (Kinds != Shapes::None && matches && entry.signature >= kHasShape) {
          if (reportShape<Kinds>(job_, entry.signature, start)) wideShape = entry.signature;
          matches = false;
        }
      }
      if constexpr (Kinds == Shapes::Any) {
        for (unsigned left = __ballot_sync(kAllLanes, wideShape != 0); left != 0;
             left &= left - 1) {
          const int lane = __ffs(static_cast<int>(left)) - 1;
          reportWideShape(job_, __shfl_sync(kAllLanes, wideShape, lane),
                          __shfl_sync(kAllLanes, start, lane));
        }
      }
      if (job_.found.capacity == 0) {
        counted_ += __popc(__ballot_sync(kAllLanes, matches));
      } else if (keys_.push(matches, key)) {
        flush();
      }
    }
  }

  __device__ void finish() {
    flush();
    if (laneIndex() == 0 && counted_ > 0) claim(counted_);
  }

 private:
  __device__ uint64_t claim(uint64_t count) const {
    return atomicAdd(reinterpret_cast<unsigned long long*>(job_.found.count), count);
  }

  __device__ void flush() {
    uint64_t key = 0;
    const int count = keys_.pop(key);
    if (count == 0) return;
    const uint64_t place = __shfl_sync(kAllLanes, laneIndex() == 0 ? claim(count) : 0, 0);
    if (laneIndex() < count && place + laneIndex() < job_.found.capacity)
      job_.found.keys[place + laneIndex()] = key;
  }

  const Job& job_;
  Queue<uint32_t> positions_;
  Queue<uint64_t> keys_;
  uint64_t counted_ = 0;
};

// A lane's 16 bytes and the eight after them.
using Bytes = uint32_t[6];

template <int Stride>
__device__ __forceinline__ void loadTile(const Span& span, int tile, Bytes (&rows)[kLoads]) {
  const int first = tile + 16 * laneIndex();
  if (tile >= 0 && tile + kTileBytes + 8 <= static_cast<int>(span.size)) {
#pragma unroll
    for (int r = 0; r < kLoads; ++r) {
      const auto* source = reinterpret_cast<const uint4*>(span.data + first) + r * kWarpSize;
      const uint4 own = __ldg(source);
      const uint2 more = Stride == 1 ? __ldg(reinterpret_cast<const uint2*>(source + 1))
                                     : uint2{__ldg(&source[1].x), 0};
      const Bytes words = {own.x, own.y, own.z, own.w, more.x, more.y};
      for (int i = 0; i < 6; ++i) rows[r][i] = words[i];
    }
    return;
  }
#pragma unroll
  for (int i = 0; i < 3 * kLoads; ++i) {
    const uint64_t eight = span.eightAt(first + i / 3 * kRowBytes + i % 3 * 8);
    rows[i / 3][i % 3 * 2] = static_cast<uint32_t>(eight);
    rows[i / 3][i % 3 * 2 + 1] = static_cast<uint32_t>(eight >> 32);
  }
}

// Returns a bit for each of the row's 16 / Stride positions, set if it passes the filter.
template <int Stride>
__device__ __forceinline__ uint32_t probeRow(const Group& group, const Filter& filter, Bytes& row) {
  uint32_t any = 0;
  for (uint32_t& word : row) any |= word &= group.hash.fold;
  const auto fourAt = [&](int i) {
    return i % 4 == 0 ? row[i / 4] : __funnelshift_r(row[i / 4], row[i / 4 + 1], 8 * (i % 4));
  };
  uint32_t passed = 0;
#pragma unroll
  for (int i = 0; i < 16; i += Stride)
    passed =
        __funnelshift_r(passed, filter.probe(group.hash.ofFolded(fourAt(i), fourAt(i + 4))), 1);
  // Skip all-zero data unless a window is all zeros. Zeros could pass the filter as a false
  // positive, and a disk image may hold little else.
  return any != 0 || group.hasZeroWindow ? passed >> (32 - 16 / Stride) : 0;
}

template <int Stride, Shapes Kinds>
__global__ void __launch_bounds__(kThreads, 1) scanKernel(const __grid_constant__ Job job) {
  detail::awaitPreviousKernel();
  constexpr int kPerRow = 16 / Stride;
  using Bits = std::conditional_t<kLoads * kPerRow <= 32, uint32_t, uint64_t>;
  __shared__ Queues queues;
  extern __shared__ uint4 filterWords[];
  for (int i = detail::threadIndex(); i < 1 << (30 - job.group.filter.shift); i += kThreads)
    filterWords[i] = reinterpret_cast<const uint4*>(job.group.filter.words)[i];
  __syncthreads();
  const Filter filter{reinterpret_cast<const uint32_t*>(filterWords), job.group.filter.shift};
  Verifier<Kinds> verifier(job, queues);
  const int warps = static_cast<int>(gridDim.x) * kWarps;
  // The loop runs once more after the last tile to drain the queue, so that verify() has one call
  // site and is inlined only once.
  for (auto tile = static_cast<int>(detail::globalIndex() / kWarpSize);; tile += warps) {
    const bool last = tile >= job.tiles;
    const int start = job.first + tile * kTileBytes;
    Bits passed = 0;
    if (!last) {
      Bytes rows[kLoads];
      loadTile<Stride>(job.span, start, rows);
#pragma unroll
      for (int r = 0; r < kLoads; ++r)
        passed |= Bits{probeRow<Stride>(job.group, filter, rows[r])} << r * kPerRow;
    }
    while (last || __any_sync(kAllLanes, passed != 0)) {
      const int bit = (sizeof(Bits) == 4 ? __ffs(static_cast<int>(passed))
                                         : __ffsll(static_cast<long long>(passed))) -
                      1;
      const unsigned index = bit;
      const uint32_t position =
          start + index / kPerRow * kRowBytes + 16 * laneIndex() + index % kPerRow * Stride;
      if (verifier.offer(passed != 0, position) || last) verifier.verify();
      if (last) return verifier.finish();
      passed &= passed - 1;
    }
  }
}

template <int Stride>
auto scanKernelFor(const Group& group) {
  return group.longestTile == 0                    ? scanKernel<Stride, Shapes::None>
         : group.longestTile <= kLongestNarrowTile ? scanKernel<Stride, Shapes::Narrow>
                                                   : scanKernel<Stride, Shapes::Any>;
}

__global__ void markKernel(const uint64_t* keys, size_t count, uint32_t* marks) {
  detail::awaitPreviousKernel();
  const size_t i = detail::globalIndex();
  if (i <= count) marks[i] = i < count && (i == 0 || keys[i] != keys[i - 1]) ? 1 : 0;
}

__global__ void moveKernel(const uint64_t* keys, size_t count, const uint32_t* places,
                           uint64_t* firsts) {
  detail::awaitPreviousKernel();
  const size_t i = detail::globalIndex();
  if (i < count && places[i + 1] > places[i]) firsts[places[i]] = keys[i];
}

__global__ void expandKernel(const uint64_t* keys, size_t count, KeyFormat format, uint64_t base,
                             ulonglong2* matches) {
  detail::awaitPreviousKernel();
  const size_t i = detail::globalIndex();
  if (i < count)
    matches[i] = {base + format.startOf(keys[i]),
                  static_cast<uint64_t>(format.signatureOf(keys[i]))};
}

}  // namespace

size_t mostFilterWords() {
  const size_t room = detail::sharedMemoryPerBlock() - sizeof(Queues);
  return (size_t{1} << bitsFor(room / sizeof(uint32_t) + 1)) / 2;
}

void scan(const Group& group, const Span& span, uint32_t overlap, const Found& found,
          cudaStream_t stream) {
  const int first = static_cast<int>(span.from) -
                    static_cast<int>(reinterpret_cast<uintptr_t>(span.data + span.from) % 16);
  const int tiles = detail::divUp(
      static_cast<int>(detail::lesser(span.size, span.to + overlap)) - first, kTileBytes);
  const int blocks = detail::lesser(detail::divUp(tiles, kWarps), detail::multiprocessors());
  detail::launch(group.stride == 1 ? scanKernelFor<1>(group) : scanKernelFor<4>(group),
                 {dim3(blocks), kThreads, sizeof(uint32_t) << (32 - group.filter.shift)}, stream,
                 Job{group, span, found, first, tiles});
}

void markFirsts(const uint64_t* keys, size_t count, uint32_t* marks, cudaStream_t stream) {
  detail::launch(markKernel, detail::threadsFor(count + 1), stream, keys, count, marks);
}

void moveFirsts(const uint64_t* keys, size_t count, const uint32_t* places, uint64_t* firsts,
                cudaStream_t stream) {
  detail::launch(moveKernel, detail::threadsFor(count), stream, keys, count, places, firsts);
}

void expandKeys(const uint64_t* keys, size_t count, KeyFormat format, uint64_t base, void* matches,
                cudaStream_t stream) {
  detail::launch(expandKernel, detail::threadsFor(count), stream, keys, count, format, base,
                 static_cast<ulonglong2*>(matches));
}

}  // namespace annex::search::cuda
