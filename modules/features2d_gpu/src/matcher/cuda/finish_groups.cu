// Ends a search whose product left a least score for each group of 32 train rows.
//
// That score gives a lower bound on the distances in its group. The k groups with the least bounds
// are measured exactly, and then every other group whose bound is below the k-th distance found. So
// the result is that of a brute force, whatever the rounding of the product and whatever a mask
// forbids.
#include <annex/detail/cuda/block.cuh>
#include <annex/detail/cuda/launch.cuh>

#include "matcher/cuda/query_groups.cuh"
#include "matcher/cuda/warp_top_k.cuh"

namespace annex::match::cuda {
namespace {

using detail::kAllLanes;
using detail::kWarpSize;
using detail::laneIndex;
using detail::threadIndex;

constexpr int kWarps = 4;
constexpr int kBlockThreads = 512;

// Beyond so many promising groups among those seen, the query is cheaper as an unclear one.
__device__ int patienceAfter(int groupsSeen) { return 16 + groupsSeen / 8; }

// One warp's search for up to 32 neighbours of one query.
template <typename Metric, int Lanes>
class WarpFinisher {
 public:
  __device__ WarpFinisher(const Task& task, const QueryGroups<Metric, Lanes>& groups)
      : task_(task), groups_(groups), k_(task.table.neighbours()), nearest_(k_) {}

  __device__ void run() {
    if (task_.mask.data == nullptr ? measurePromising() : measurePromisingAllowed()) {
      nearest_.writeTo(task_.table, groups_.query);
    } else if (laneIndex() == 0) {
      groups_.giveUp();
    }
  }

 private:
  // Returns false if it gives up.
  __device__ bool measurePromising() {
    // Groups without a bound come first, and tell nothing of the k-th distance.
    int count = 0;
    WarpTopK best(k_);
    for (int wanted = k_; wanted > count;) {
      best = leastBounds(count = wanted);
      if constexpr (QueryGroups<Metric, Lanes>::kIsFloat) {
        const Key own = best.at(laneIndex());
        const unsigned votes =
            __ballot_sync(kAllLanes, laneIndex() < count && groups_.isUnbounded(own));
        if (count - __popc(votes) < k_) wanted = min(k_ + 2 * __popc(votes), kWarpSize);
      }
    }
    for (int i = 0; i < count; ++i) measureIfPromising(best.at(i));
    if (isSettledAfter(best)) return true;
    int promising = 0;
    return forTiles([&](const Key(&bounds)[4], int seen) {
#pragma unroll
      for (const Key bound : bounds) {
        unsigned votes = __ballot_sync(kAllLanes, bound > best.worst() && mayImprove(bound));
        promising += __popc(votes);
        if (groups_.mayGiveUp() && promising > patienceAfter(seen)) return false;
        for (; votes != 0; votes &= votes - 1)
          measureIfPromising(__shfl_sync(kAllLanes, bound, __ffs(static_cast<int>(votes)) - 1));
      }
      return true;
    });
  }

  // The same under a mask. The fewer rows it allows, the more groups are promising, so each lane
  // takes a group, and their allowed rows are measured together.
  __device__ bool measurePromisingAllowed() {
    constexpr int kGrowth = 4;
    const WarpTopK best = leastBounds(kWarpSize);
    const Key own = best.at(laneIndex());
    const unsigned allowed = groups_.allowedIn(own);
    for (int first = 0, end = k_; first < kWarpSize; first = end, end *= kGrowth) {
      enqueue(own, laneIndex() >= first && laneIndex() < end && mayImprove(own) ? allowed : 0);
      measureWaiting(waiting_);
    }
    if (isSettledAfter(best)) return true;
    int promisingRows = 0;
    const bool isDone = forTiles([&](const Key(&bounds)[4], int seen) {
#pragma unroll 1
      for (int i = 0; i < 4; ++i) {
        const Key bound = i == 0 ? bounds[0] : i == 1 ? bounds[1] : i == 2 ? bounds[2] : bounds[3];
        const unsigned rows =
            bound > best.worst() && mayImprove(bound) ? groups_.allowedIn(bound) : 0;
        promisingRows += detail::warpSum(__popc(rows));
        if (groups_.mayGiveUp() && promisingRows / kThreadRows > patienceAfter(seen) + k_)
          return false;
        enqueue(bound, rows);
      }
      return true;
    });
    measureWaiting(waiting_);
    return isDone;
  }

  __device__ static int* queue() {
    __shared__ int queues[kWarps][2 * kWarpSize];
    return queues[detail::warpIndex()];
  }

  // Each lane adds those rows of its group whose bits are set. They wait until there is one for
  // each lane.
  __device__ void enqueue(Key bound, unsigned rows) {
    for (unsigned votes = 0; (votes = __ballot_sync(kAllLanes, rows != 0)) != 0; rows &= rows - 1) {
      if (rows != 0) {
        queue()[waiting_ + detail::votesBefore(votes)] =
            groups_.firstRowOf(bound) + __ffs(static_cast<int>(rows)) - 1;
      }
      waiting_ += __popc(votes);
      if (waiting_ >= kWarpSize) measureWaiting(kWarpSize);
    }
  }

  __device__ void measureWaiting(int count) {
    if (count == 0) return;
    __syncwarp();
    const int* rows = queue() + (waiting_ -= count);
    const bool hasRow = laneIndex() < count;
    nearest_.offer(groups_.measure(hasRow ? rows[laneIndex()] : 0, hasRow,
                                   [&](int i) { return rows[laneIndex() / Lanes * Lanes + i]; }));
    __syncwarp();
  }

  __device__ WarpTopK leastBounds(int count) const {
    WarpTopK best(count);
    forTiles([&](const Key(&bounds)[4], int /*seen*/) {
      if (__any_sync(kAllLanes, lesser(lesser(bounds[0], bounds[1]), lesser(bounds[2], bounds[3])) <
                                    best.worst())) {
        for (const Key bound : bounds) best.offer(bound);
      }
      return true;
    });
    return best;
  }

  // No other group has a lower sum than the last of the `best`. It may have a lower row and, once
  // the root is taken, the same distance.
  __device__ bool isSettledAfter(const WarpTopK& best) const {
    return best.worst() == kNoMatch || !mayImprove(best.worst() >> 32 << 32);
  }

  // Gives each lane the bounds of one tile's four groups at a time, and the number of groups before
  // the warp's. Returns false as soon as `body` does.
  template <typename Body>
  __device__ bool forTiles(Body body) const {
    const auto* minima = reinterpret_cast<const int4*>(groups_.scores);
    const int tiles = divUp(groups_.rows, kTileRows);
    int4 next = laneIndex() < tiles ? minima[laneIndex()] : int4{};
#pragma unroll 1
    for (int tile = laneIndex(); tile - laneIndex() < tiles; tile += kWarpSize) {
      const int scores[] = {next.x, next.y, next.z, next.w};
      if (tile + kWarpSize < tiles) next = minima[tile + kWarpSize];
      Key bounds[4];
#pragma unroll
      for (int i = 0; i < 4; ++i)
        bounds[i] = groups_.boundOf(scores[i], tile * kTileRows + i * kThreadRows);
      if (!body(bounds, 4 * (tile - laneIndex()))) return false;
    }
    return true;
  }

  __device__ bool mayImprove(Key bound) const {
    return groups_.mayBeBelow(bound, nearest_.worst());
  }

  __device__ void measureIfPromising(Key bound) {
    if (mayImprove(bound)) nearest_.offer(groups_.measureGroup(bound));
  }

  const Task& task_;
  QueryGroups<Metric, Lanes> groups_;
  int k_;
  WarpTopK nearest_;
  int waiting_ = 0;  // rows in the queue
};

// One block's search for more neighbours than that. Keys gather in shared memory, and are cut back
// to the best k when it is full.
template <typename Metric, int Lanes>
class BlockFinisher {
  static constexpr int kRoom = 3 * kMostForABlock;
  static constexpr int kGroupsPerRound = 2 * kBlockThreads / kWarpSize;

 public:
  struct Shared {
    Key keys[kRoom];
    Key promising[kBlockThreads];
    int count;
  };

  __device__ BlockFinisher(const Task& task, const QueryGroups<Metric, Lanes>& groups,
                           Shared& shared)
      : table_(task.table),
        groups_(groups),
        shared_(shared),
        k_(table_.neighbours()),
        groupCount_(divUp(groups.rows, kThreadRows)) {}

  __device__ void run() {
    if (threadIndex() == 0) shared_.count = 0;
    const Key kth = detail::blockSelect<kBlockThreads, Key>(
        groupCount_, k_, [&](int group) { return boundOf(group); });
    measureWhere([&](Key bound) { return bound <= kth; }, false);
    if (!measureWhere([&](Key bound) { return bound > kth && groups_.mayBeBelow(bound, worst_); },
                      groups_.mayGiveUp())) {
      if (threadIndex() == 0) groups_.giveUp();
      return;
    }
    for (int i = threadIndex(); i < k_; i += kBlockThreads) {
      const Key key = i < shared_.count ? shared_.keys[i] : kNoMatch;
      int place = i < shared_.count ? 0 : i;
      for (int other = 0; i < shared_.count && other < shared_.count; ++other)
        place += shared_.keys[other] < key ? 1 : 0;
      table_.rows(groups_.query, place) = matchOf(groups_.query, key);
    }
  }

 private:
  __device__ Key boundOf(int group) const {
    return group < groupCount_ ? groups_.boundOf(groups_.scores[group], group * kThreadRows)
                               : kNoMatch;
  }

  // Returns false if it gives up.
  template <typename IsPromising>
  __device__ bool measureWhere(IsPromising isPromising, bool mayGiveUp) {
    int waiting = 0;
    int promising = 0;
    for (int first = 0; first < groupCount_; first += kBlockThreads) {
      const Key bound = boundOf(first + threadIndex());
      const bool isWanted = isPromising(bound);
      if (__syncthreads_or(isWanted) == 0) continue;
      const detail::BlockSums sums = detail::blockSums(isWanted ? 1 : 0);
      promising += sums.total;
      if (mayGiveUp && promising > patienceAfter(first) + k_) return false;
      if (waiting + sums.total > kBlockThreads) measureWaiting(waiting);
      if (isWanted) shared_.promising[waiting + sums.before] = bound;
      waiting += sums.total;
    }
    measureWaiting(waiting);
    cutBack();
    return true;
  }

  __device__ void measureWaiting(int& waiting) {
    for (int first = 0; first < waiting; first += kGroupsPerRound) {
      __syncthreads();
      if (__syncthreads_or(shared_.count > kRoom - kGroupsPerRound * kThreadRows) != 0) cutBack();
      for (int i = first + detail::warpIndex(); i < min(first + kGroupsPerRound, waiting);
           i += kBlockThreads / kWarpSize) {
        if (const Key key = groups_.measureGroup(shared_.promising[i]); key < worst_)
          shared_.keys[atomicAdd(&shared_.count, 1)] = key;
      }
    }
    __syncthreads();
    waiting = 0;
  }

  __device__ void cutBack() {
    const int count = shared_.count;
    Key held[kRoom / kBlockThreads];
    const Key bound =
        detail::blockSelect<kBlockThreads, Key>(count, k_, [&](int i) { return shared_.keys[i]; });
    Key highest = 0;
#pragma unroll
    for (int i = 0; i < kRoom / kBlockThreads; ++i)
      held[i] = i * kBlockThreads + threadIndex() < count
                    ? shared_.keys[i * kBlockThreads + threadIndex()]
                    : kNoMatch;
    __syncthreads();
    if (threadIndex() == 0) shared_.count = 0;
    __syncthreads();
    for (const Key key : held) {
      if (key <= bound) shared_.keys[atomicAdd(&shared_.count, 1)] = key;
    }
    __syncthreads();
    for (int i = laneIndex(); i < min(count, k_); i += kWarpSize)
      highest = greater(highest, shared_.keys[i]);
    if (count >= k_) worst_ = detail::warpMax(highest);
    __syncthreads();
  }

  const Table& table_;
  QueryGroups<Metric, Lanes> groups_;
  Shared& shared_;
  int k_;
  int groupCount_;
  Key worst_ = kNoMatch;  // of k keys that have been found
};

// A warp per query, or a block.
template <typename Metric, int Lanes, bool IsWide>
__global__ void __launch_bounds__(IsWide ? kBlockThreads : kWarps* kWarpSize)
    finishGroupsKernel(const __grid_constant__ Method method, const __grid_constant__ Tasks tasks,
                       bool ofUnclear) {
  detail::awaitPreviousKernel();
  const Task task = tasks[blockIdx.y];
  const int index = IsWide ? static_cast<int>(blockIdx.x)
                           : static_cast<int>(blockIdx.x) * kWarps + detail::warpIndex();
  if (index >= (ofUnclear ? task.unclear[0] : task.queries) || method.quits()) return;
  const QueryGroups<Metric, Lanes> groups(method, task, ofUnclear ? task.unclear[1 + index] : index,
                                          ofUnclear);
  if constexpr (IsWide) {
    __shared__ typename BlockFinisher<Metric, Lanes>::Shared shared;
    BlockFinisher<Metric, Lanes>(task, groups, shared).run();
  } else {
    WarpFinisher<Metric, Lanes>(task, groups).run();
  }
}

template <int Lanes, bool IsWide>
auto kernelFor(Encoding encoding) {
  if (encoding == Encoding::Bits) return finishGroupsKernel<Hamming, Lanes, IsWide>;
  return encoding == Encoding::Halves ? finishGroupsKernel<FloatL2, Lanes, IsWide>
                                      : finishGroupsKernel<ByteL2, Lanes, IsWide>;
}

}  // namespace

void finishGroups(const Method& method, const Tasks& tasks, const Finishing& shape, bool ofUnclear,
                  cudaStream_t stream) {
  const bool isShort = shape.rowBytes <= 4 * kPieceBytes;
  if (shape.neighbours > kMostForAWarp)
    return detail::launch(
        isShort ? kernelFor<2, true>(method.encoding) : kernelFor<8, true>(method.encoding),
        {dim3(shape.mostQueries, tasks.size), kBlockThreads}, stream, method, tasks, ofUnclear);
  detail::launch(
      isShort ? kernelFor<2, false>(method.encoding) : kernelFor<8, false>(method.encoding),
      {dim3(divUp(shape.mostQueries, kWarps), tasks.size), kWarps * kWarpSize}, stream, method,
      tasks, ofUnclear);
}

}  // namespace annex::match::cuda
