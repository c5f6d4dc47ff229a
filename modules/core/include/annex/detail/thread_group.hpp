// The groups of threads against which code for both back ends is written:
//
//   Team         a warp (annex/team.hpp)
//   ThreadGroup  a block
//   GridGroup    several blocks that are resident together (grid_group.cuh)
//
// On the CPU each is a single thread. All members of a group call its functions together, and sums
// are added in a fixed order, so results do not depend on scheduling.
#pragma once

#include <annex/team.hpp>

namespace annex::detail {

template <typename T>
ANNEX_HD T teamMax(Team team, T value) {
  return team.reduce(value, [](T a, T b) { return greater(a, b); });
}

// Gives consecutive places in a list to the members that want one. `used` is the length of the
// list, and is kept equal in all members.
ANNEX_HD int appendPlace([[maybe_unused]] Team team, bool wanted, int& used) {
#ifdef __CUDA_ARCH__
  const unsigned votes = __ballot_sync(0xffffffffU, wanted);
  const int mine = used + __popc(votes & ((1U << team.rank()) - 1));
  used += __popc(votes);
  return mine;
#else
  return wanted ? used++ : used;
#endif
}

#ifdef __CUDACC__
// From this many values on, a warp shares out their reduction.
constexpr int kLeastScattered = 6;

// warpReduce() of each of the first Count values, with the same results, in about one shuffle per
// value instead of five. At each step a lane keeps one of each two values and passes on the other.
// Result i ends in values[i / 32] of the lane holderOf(i).
template <int Count, int Offset = 16, typename T, int N, typename Combine>
__device__ __forceinline__ void reduceScattered(T (&values)[N], Combine combine) {
  const bool keepsOdd = (threadIdx.x & Offset) != 0;
#pragma unroll
  for (int i = 0; i < Count; i += 2) {
    const T even = values[i];
    const T odd = values[lesser(i + 1, Count - 1)];
    values[i / 2] =
        combine(keepsOdd ? odd : even, __shfl_xor_sync(0xffffffffU, keepsOdd ? even : odd, Offset));
  }
  if constexpr (Offset > 1) reduceScattered<divUp(Count, 2), Offset / 2>(values, combine);
}

// The lowest five bits in reverse order.
__device__ __forceinline__ constexpr int holderOf(int i) {
  return (i & 1) << 4 | (i & 2) << 2 | (i & 4) | (i & 8) >> 2 | (i & 16) >> 4;
}
#endif

// A one-dimensional block of `Threads` threads, a power of two from 32 to 1024. Each function ends
// with a barrier unless it says otherwise, so the next one sees what it wrote.
template <int Threads>
class ThreadGroup {
 public:
  ANNEX_HD static constexpr int size() { return teams() * Team().size(); }
  ANNEX_HD static constexpr int teams() { return Team().size() == 1 ? 1 : Threads / Team().size(); }

  ANNEX_HD static int rank() {
#ifdef __CUDA_ARCH__
    return static_cast<int>(threadIdx.x);
#else
    return 0;
#endif
  }
  ANNEX_HD static int team() { return rank() / Team().size(); }
  ANNEX_HD static bool leads() { return rank() == 0; }

  ANNEX_HD static void sync() {
#ifdef __CUDA_ARCH__
    __syncthreads();
#endif
  }

  // Shares body(0) to body(count - 1) among the threads, with no barrier.
  template <typename Body>
  ANNEX_HD static void forThreads(int count, Body body) {
    for (int i = rank(); i < count; i += size()) body(i);
  }

  template <typename Body>
  ANNEX_HD static void forEach(int count, Body body) {
    forThreads(count, body);
    sync();
  }

  // Replaces each of a member's values by the combination of all members' values in that place.
  template <typename T, int N, typename Combine>
  ANNEX_HD static void reduceEach([[maybe_unused]] T (&values)[N],
                                  [[maybe_unused]] Combine combine) {
#ifdef __CUDA_ARCH__
    if constexpr (N < kLeastScattered) {
      reduceFew(values, combine);
    } else {
      reduceMany(values, combine);
    }
#endif
  }

  template <typename T, typename Combine>
  ANNEX_HD static T reduce(T mine, Combine combine) {
    T values[1] = {mine};
    reduceEach(values, combine);
    return values[0];
  }

  template <typename T>
  ANNEX_HD static T total(T mine) {
    return reduce(mine, [](T a, T b) { return a + b; });
  }

  // The sum of term(0) to term(count - 1).
  template <typename Term>
  ANNEX_HD static float sum(int count, Term term) {
    PartialSum mine = 0;
    forThreads(count, [&](int i) { mine += term(i); });
    return total(static_cast<float>(mine));
  }

  // The greatest of those terms, or 0 if that is more.
  template <typename Term>
  ANNEX_HD static float max(int count, Term term) {
    float mine = 0;
    forThreads(count, [&](int i) { mine = greater<float>(mine, term(i)); });
    return reduce(mine, [](float a, float b) { return greater(a, b); });
  }

  // Calls finish(row, the sum of term(row, col) over the columns), with a team per row.
  template <typename Term, typename Finish>
  ANNEX_HD static void forEachSum(int rows, int cols, Term term, Finish finish) {
    const Team lanes;
    for (int row = team(); row < rows; row += teams()) {
      PartialSum mine = 0;
#ifdef __CUDA_ARCH__
#pragma unroll 8
#endif
      for (int col = lanes.rank(); col < cols; col += lanes.size()) mine += term(row, col);
      const float all = lanes.sum(static_cast<float>(mine));
      if (lanes.rank() == 0) finish(row, all);
    }
    sync();
  }

 private:
#ifdef __CUDA_ARCH__
  template <typename T, int N, typename Combine>
  __device__ __forceinline__ static void reduceFew(T (&values)[N], Combine combine) {
    __shared__ T ofTeams[teams()][N];
#pragma unroll
    for (int i = 0; i < N; ++i) values[i] = warpReduce(values[i], combine);
    if (Team().rank() == 0) {
#pragma unroll
      for (int i = 0; i < N; ++i) ofTeams[team()][i] = values[i];
    }
    sync();
#pragma unroll
    for (int i = 0; i < N; ++i) {
      // A few loads are quicker than a load and shuffles.
      if constexpr (teams() <= 4) {
        values[i] = ofTeams[0][i];
        for (int other = 1; other < teams(); ++other)
          values[i] = combine(values[i], ofTeams[other][i]);
      } else {
        values[i] = warpReduce<teams()>(ofTeams[Team().rank() % teams()][i], combine);
      }
    }
    sync();
  }

  template <typename T, int N, typename Combine>
  __device__ __forceinline__ static void reduceMany(T (&values)[N], Combine combine) {
    __shared__ T ofTeams[teams()][N];
    __shared__ T results[N];
    reduceScattered<N>(values, combine);
#pragma unroll
    for (int first = 0; first < N; first += 32) {
      const int i = first + holderOf(Team().rank());
      if (i < N) ofTeams[team()][i] = values[first / 32];
    }
    sync();
    forEach(N, [&](int i) {
      T result = ofTeams[0][i];
      for (int other = 1; other < teams(); ++other) result = combine(result, ofTeams[other][i]);
      results[i] = result;
    });
#pragma unroll
    for (int i = 0; i < N; ++i) values[i] = results[i];
  }
#endif

  // The CPU's one thread adds all the terms in a row, which in float would lose digits.
#ifdef __CUDA_ARCH__
  using PartialSum = float;
#else
  using PartialSum = double;
#endif
};

// These two give every member the totals of all members' values.
template <typename T, int N>
ANNEX_HD void addUp([[maybe_unused]] Team team, [[maybe_unused]] T (&values)[N]) {
#ifdef __CUDA_ARCH__
  if constexpr (N < kLeastScattered) {
#pragma unroll
    for (int i = 0; i < N; ++i) values[i] = team.sum(values[i]);
  } else {
    reduceScattered<N>(values, [](T a, T b) { return a + b; });
    // Downward, since the first values hold the results.
#pragma unroll
    for (int i = N - 1; i >= 0; --i)
      values[i] = __shfl_sync(0xffffffffU, values[i / 32], holderOf(i));
  }
#endif
}

template <int Threads, typename T, int N>
ANNEX_HD void addUp(ThreadGroup<Threads> group, T (&values)[N]) {
  group.reduceEach(values, [](T a, T b) { return a + b; });
}

}  // namespace annex::detail
