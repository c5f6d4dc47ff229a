// The threads of one run on the GPU, with the reductions and the sort that the algorithms need.
#pragma once

#include <annex/detail/grid_group.cuh>
#include <annex/detail/optim/population.hpp>

namespace annex::detail::optim {

class GpuRunGroup : public GridGroup<kBlockThreads> {
  static constexpr int kLanes = 32;

 public:
  using GridGroup::GridGroup;

  __device__ void sync() {
    if (isOneBlock()) return __syncthreads();
    sumOfTeams(Pick(), false);
  }

  // The argmin of key(team, i) for i below `count`. Only a key below `bound` is sure to be
  // reported.
  template <typename Key>
  __device__ Pick pick(int count, Key key, double bound = HUGE_VAL) {
    Pick least;
    for (int i = team(); i < count; i += teams()) least = least + Pick{key(Team(), i), i};
    return sumOfTeams(least, least.key < bound);
  }

  template <typename Body>
  __device__ void forTeams(int count, Body body) {
    for (int i = team(); i < count; i += teams()) body(Team(), i);
    sync();
  }

  template <typename Term>
  __device__ Sums sum(int count, Term term) {
    Sums total;
    forThreads(count, [&](int i) { total = total + term(i); });
    return sumOfTeams(sumOfLanes(total), true);
  }

  // Writes the ids idAt(0) to idAt(count - 1) to `sorted`, by rising cost. idAt must not read
  // `sorted`.
  template <typename T, typename IdAt>
  __device__ void sort(const T* costs, int count, IdAt idAt, int* sorted) {
    // A small input is sorted by counting the ids that come before each one. Up to this many passes
    // of a warp, that is faster than a sorting network with its many barriers.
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

 private:
  // A bitonic sort whose comparisons all go one way, so `count` need not be a power of two.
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
};

}  // namespace annex::detail::optim
