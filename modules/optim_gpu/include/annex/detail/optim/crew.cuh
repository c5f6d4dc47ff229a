// The threads of one run on the GPU: one block, or several that are resident together.
//
// Between blocks, a barrier and a reduction are one step. A block that has a value publishes it and
// says so as it arrives. Often none has, and then the barrier is all there is to do.
#pragma once

#include <cuda_runtime.h>

#include <annex/detail/optim/population.hpp>

namespace annex::detail::optim {

class GpuCrew {
  static constexpr int kLanes = 32;
  static constexpr int kWarps = kBlockThreads / kLanes;

 public:
  struct Shared {
    Sums ofWarps[kWarps];
    Sums total;
  };

  __device__ GpuCrew(int blocks, Gate& gate, Beacon* beacons, unsigned& epoch, Shared& shared)
      : blocks_(blocks),
        block_(static_cast<int>(blockIdx.x) % blocks),
        gate_(gate),
        beacons_(beacons + 2 * (blockIdx.x - block_)),
        epoch_(epoch),
        shared_(shared) {}

  __device__ bool leads() const { return rank() == 0; }
  // Neighbouring teams are in different blocks, so that few items still spread over all.
  __device__ int team() const { return warp() * blocks_ + block_; }
  __device__ int teams() const { return blocks_ * kWarps; }

  // No barrier.
  template <typename Body>
  __device__ void forThreads(int count, Body body) const {
    for (int i = rank(); i < count; i += blocks_ * kBlockThreads) body(i);
  }

  __device__ void sync() {
    if (blocks_ == 1) return __syncthreads();
    ofTeams(Pick(), false);
  }

  // The least of key(team, i) that is below `bound`.
  template <typename Key>
  __device__ Pick pick(int count, Key key, double bound = HUGE_VAL) {
    Pick least;
    for (int i = team(); i < count; i += teams()) least = least + Pick{key(Team(), i), i};
    return ofTeams(least, least.key < bound);
  }

  template <typename Term>
  __device__ Sums sum(int count, Term term) {
    Sums total;
    forThreads(count, [&](int i) { total = total + term(i); });
    return ofTeams(ofLanes(total), true);
  }

  // Puts the ids idAt(0) to idAt(count - 1) into `sorted`, which idAt does not read.
  template <typename T, typename IdAt>
  __device__ void sort(const T* costs, int count, IdAt idAt, int* sorted) {
    // Below this many rounds of a warp, counting beats the many barriers of a network.
    constexpr int kMostRounds = 512;
    if (offsetOf(divUp(count, teams()), divUp(count, kLanes)) > kMostRounds) {
      forThreads(count, [&](int i) { sorted[i] = idAt(i); });
      return sortByNetwork(costs, count, sorted);
    }
    pick(count, [&](Team lanes, int i) {
      const int id = idAt(i);
      int before = 0;
#pragma unroll 4
      for (int j = lanes.rank(); j < count; j += kLanes)
        before += comesBefore(costs, idAt(j), id) ? 1 : 0;
      before = lanes.sum(before);
      if (lanes.rank() == 0) sorted[before] = id;
      return HUGE_VAL;
    });
  }

  // The sum of the teams' values that count.
  template <typename Value>
  __device__ Value ofTeams(Value value, bool counts) {
    if (lane() == 0) put(shared_.ofWarps[warp()], counts ? value : Value());
    const bool any = __syncthreads_or(counts ? 1 : 0) != 0;
    if (warp() == 0) {
      value = any ? ofLanes<kWarps>(get<Value>(shared_.ofWarps[lane() % kWarps])) : Value();
      if (blocks_ > 1) value = ofBlocks(value, any);
      if (lane() == 0) put(shared_.total, value);
    }
    // Six is a multiple of the numbers of beacons and of gates.
    epoch_ = epoch_ + 1 == 0xfffffffcU ? 0 : epoch_ + 1;
    __syncthreads();
    return get<Value>(shared_.total);
  }

 private:
  __device__ static int lane() { return static_cast<int>(threadIdx.x) % kLanes; }
  __device__ static int warp() { return static_cast<int>(threadIdx.x) / kLanes; }
  __device__ int rank() const { return block_ * kBlockThreads + static_cast<int>(threadIdx.x); }

  template <typename Place>
  __device__ static void put(Place& place, const Sums& sums) {
    for (int i = 0; i < 4; ++i) place.values[i] = sums.values[i];
  }
  template <typename Place>
  __device__ static void put(Place& place, const Pick& pick) {
    place.values[0] = pick.key;
    place.values[1] = __longlong_as_double(pick.index);
  }
  template <typename Value, typename Place>
  __device__ static Value get(const Place& place) {
    const double* v = place.values;
    if constexpr (sizeof(Value) == sizeof(Pick)) {
      return {v[0], static_cast<int>(__double_as_longlong(v[1]))};
    } else {
      return {{v[0], v[1], v[2], v[3]}};
    }
  }

  template <int Lanes = kLanes, typename Value>
  __device__ static Value ofLanes(Value value) {
#pragma unroll
    for (int other = Lanes / 2; other > 0; other /= 2) {
      Sums parts;
      put(parts, value);
      for (unsigned i = 0; i < sizeof(Value) / sizeof(double); ++i)
        parts.values[i] = __shfl_xor_sync(0xffffffffU, parts.values[i], other);
      value = value + get<Value>(parts);
    }
    return value;
  }

  // A block can be at most one barrier ahead of another, so two beacons each are enough.
  template <typename Value>
  __device__ Value ofBlocks(Value value, bool publishes) const {
    constexpr unsigned kPublished = 1 << 16;
    const unsigned epoch = epoch_ + 1;
    Beacon* beacons = beacons_ + epoch % 2 * blocks_;
    unsigned* arrivals = &gate_.arrivals[epoch % 3];
    if (lane() == 0) {
      if (publishes) {
        put(beacons[block_], value);
        beacons[block_].epoch = epoch;
      }
      asm volatile("red.release.gpu.global.add.u32 [%0], %1;" ::"l"(arrivals),
                   "r"(publishes ? kPublished + 1 : 1)
                   : "memory");
    }
    __syncwarp();
    unsigned seen = 0;
    while (seen % kPublished < static_cast<unsigned>(blocks_))
      asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(seen) : "l"(arrivals) : "memory");
    __syncwarp();
    // All have left the barrier before this one.
    if (leads()) gate_.arrivals[(epoch + 2) % 3] = 0;
    Value total;
    if (seen < kPublished) return total;
#pragma unroll 4
    for (int block = lane(); block < blocks_; block += kLanes) {
      const Value published = get<Value>(beacons[block]);
      if (beacons[block].epoch == epoch) total = total + published;
    }
    return ofLanes(total);
  }

  // Bitonic, with every comparison in one direction, so that any count will do.
  template <typename T>
  __device__ void sortByNetwork(const T* costs, int count, int* ids) {
    sync();
    for (int span = 1; span < count; span *= 2) {
      for (int gap = span; gap > 0; gap /= 2) {
        forThreads(count, [&](int i) {
          const int j = i ^ (gap == span ? 2 * span - 1 : gap);
          if (j < i || j >= count) return;
          const int first = ids[i];
          const int second = ids[j];
          if (comesBefore(costs, first, second)) return;
          ids[i] = second;
          ids[j] = first;
        });
        sync();
      }
    }
  }

  int blocks_;
  int block_;
  Gate& gate_;
  Beacon* beacons_;
  unsigned& epoch_;
  Shared& shared_;
};

}  // namespace annex::detail::optim
