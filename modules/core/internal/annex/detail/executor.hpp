// An executor runs tasks on one back end, so that an algorithm is written once, as a template over
// it. CpuExecutor is here and CudaExecutor in cuda/executor.cuh. Both have:
//
//   context            the queue, for allocations
//   forEach(n, f)      f(i), with a thread for each i
//   forEachTeam(n, f)  f(team, i), with a Team for each i
//   forEachGroup<Threads>(n, f)
//                      f(group, i), with a ThreadGroup for each i
//   once(f)            f(group), with one WholeGroup
//
// A task is a lambda that starts with ANNEX_TASK. A .cu file needs --extended-lambda for that.
#pragma once

#include <cstdint>

#include <annex/detail/device_array.hpp>
#include <annex/detail/parallel_for.hpp>
#include <annex/detail/thread_group.hpp>

// ANNEX_IN_TASK marks a function that only tasks call.
#ifdef __CUDACC__
#define ANNEX_TASK [=] __device__
#define ANNEX_IN_TASK __device__ __forceinline__
#else
#define ANNEX_TASK [=]
#define ANNEX_IN_TASK inline
#endif

namespace annex::detail {

constexpr int kWholeGroupThreads = 1024;
using WholeGroup = ThreadGroup<kWholeGroupThreads>;

struct CpuExecutor {
  template <typename Body>
  void forEach(int count, Body body) const {
    parallelFor(count, body);
  }

  template <typename Body>
  void forEachTeam(int count, Body body) const {
    parallelFor(count, [&](int i) { body(Team(), i); });
  }

  template <int Threads, typename Body>
  void forEachGroup(int count, Body body) const {
    parallelFor(count, [&](int i) { body(ThreadGroup<Threads>(), i); });
  }

  template <typename Body>
  void once(Body body) const {
    body(WholeGroup());
  }

  static void addAtomically(float* sum, float term) {
    float seen = 0;
    float next = term;
    while (!__atomic_compare_exchange(sum, &seen, &next, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
      next = seen + term;
  }

  Context& context;
};

// The array of make(0) to make(count - 1).
template <typename T, typename Exec, typename Make>
Array<T> tabulate(const Exec& exec, int count, Make make) {
  Array<T> array(exec.context, count);
  T* out = array.data();
  exec.forEach(count, ANNEX_TASK(int i) { out[i] = make(i); });
  return array;
}

// The array of 0 to count - 1.
template <typename Exec>
Indices countUp(const Exec& exec, int count) {
  return tabulate<uint32_t>(exec, count, ANNEX_TASK(int i) { return static_cast<uint32_t>(i); });
}

// N sums of type T for each segment, in an order that does not depend on scheduling. Segment s has
// the items from starts[s] up to starts[s + 1]. add(item, sums) adds an item's terms to a T[N], and
// one thread calls finish(s, sums).
template <typename T, int N, typename Exec, typename Add, typename Finish>
void sumSegments(const Exec& exec, const uint32_t* starts, int segments, Add add, Finish finish) {
  exec.forEachTeam(
      segments, ANNEX_TASK(Team team, int segment) {
        T sums[N] = {};
        for (uint32_t i = starts[segment] + team.rank(); i < starts[segment + 1]; i += team.size())
          add(static_cast<int>(i), sums);
        addUp(team, sums);
        if (team.rank() == 0) finish(segment, sums);
      });
}

// The same for all the items from 0 to count - 1, on the whole device. One thread calls
// finish(sums).
template <typename T, int N, typename Exec, typename Add, typename Finish>
void sumAll(const Exec& exec, int count, Add add, Finish finish) {
  constexpr int kThreads = 256;
  constexpr int kMostParts = 2048;
  const int length = roundUp(divUp(greater(count, 1), kMostParts), kThreads);
  const int parts = divUp(count, length);
  const Array<T> memory(exec.context, static_cast<size_t>(parts + 1) * N);
  T* partial = memory.data();
  exec.template forEachGroup<kThreads>(
      parts, ANNEX_TASK(ThreadGroup<kThreads> group, int part) {
        T sums[N] = {};
        group.forThreads(lesser(length, count - part * length),
                         [&](int i) { add(part * length + i, sums); });
        addUp(group, sums);
        for (int k = 0; k < N && group.leads(); ++k) partial[part * N + k] = sums[k];
      });
  exec.template forEachGroup<kThreads>(
      1, ANNEX_TASK(ThreadGroup<kThreads> group, int /*only*/) {
        T sums[N] = {};
        group.forThreads(parts, [&](int part) {
          for (int k = 0; k < N; ++k) sums[k] += partial[part * N + k];
        });
        addUp(group, sums);
        if (group.leads()) finish(sums);
      });
}

// Sorts by keys of up to `groups`, and returns where each key starts. The last entry is where the
// key `groups` starts, which marks items that belong to no group.
template <typename Exec>
Indices groupByKey(const Exec& exec, Indices keys, Indices& values, int groups) {
  sortByKey(exec.context, keys, values, groups);
  const uint32_t* sorted = keys.data();
  const auto count = static_cast<uint32_t>(keys.size());
  return tabulate<uint32_t>(
      exec, groups + 1, ANNEX_TASK(int group) {
        uint32_t low = 0;
        for (uint32_t high = count; low < high;) {
          const uint32_t middle = (low + high) / 2;
          if (sorted[middle] < static_cast<uint32_t>(group)) {
            low = middle + 1;
          } else {
            high = middle;
          }
        }
        return low;
      });
}

}  // namespace annex::detail
