// The stages in this folder are written once, as templates over an executor that gives:
//
//   context                  the queue
//   forEach(n, f)            f(i), a thread each
//   forEachTeam(n, f)        f(team, i), where a Team is a warp, or one thread on the CPU
//   once(f)                  f(crew), where a Crew is one large block, or one thread on the CPU
//
// and the contractions that each back end maps in its own way. Sums have a fixed order.
#pragma once

#include <cstdint>

#include "engine.hpp"

#ifdef __CUDACC__
#define ANNEX_TASK [=] __device__
#define ANNEX_IN_TASK __device__ __forceinline__
#else
#define ANNEX_TASK [=]
#define ANNEX_IN_TASK inline
#endif

namespace annex::tensor {

ANNEX_HD uint32_t mixed(uint32_t value, uint32_t salt) {
  value = (value ^ salt * 0x9e3779b9U) * 0x85ebca6bU + salt;
  value = (value ^ value >> 15) * 0xc2b2ae35U;
  value = (value ^ value >> 13) * 0x27d4eb2fU;
  return value ^ value >> 16;
}

template <typename T, typename Exec, typename Make>
Array<T> tabulate(const Exec& exec, int count, Make make) {
  Array<T> array(exec.context, count);
  T* out = array.data();
  exec.forEach(count, ANNEX_TASK(int i) { out[i] = make(i); });
  return array;
}

template <typename Exec>
Indices countUp(const Exec& exec, int count) {
  return tabulate<uint32_t>(exec, count, ANNEX_TASK(int i) { return static_cast<uint32_t>(i); });
}

// Sorts by keys of up to `groups`, and returns where each key starts. The last entry is where the
// key `groups` starts, which marks items that belong to no group.
template <typename Exec>
Indices groupByKey(const Exec& exec, Indices keys, Indices& values, int groups) {
  detail::sortByKey(exec.context, keys, values, groups);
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

// Turns starts into sizes.
inline std::vector<uint32_t> sizesOf(const Indices& starts) {
  std::vector<uint32_t> sizes = starts.download();
  for (size_t i = 0; i + 1 < sizes.size(); ++i) sizes[i] = sizes[i + 1] - sizes[i];
  sizes.pop_back();
  return sizes;
}

// One term of a cell of H(X): weight * X[first] * X[second].
struct Entry {
  uint32_t first;
  uint32_t second;
  float weight;
};

// The gather-only contraction: a team sums the entries of one cell, and writes it once.
template <typename Exec>
void gatherEntries(const Exec& exec, const Indices& starts, const Array<Entry>& entries,
                   const float* x, float* y) {
  const uint32_t* start = starts.data();
  const Entry* entry = entries.data();
  exec.forEachTeam(
      static_cast<int>(starts.size()) - 1, ANNEX_TASK(typename Exec::Team team, int cell) {
        float sum = 0;
        for (uint32_t i = start[cell] + team.rank(); i < start[cell + 1]; i += team.kSize) {
          sum += entry[i].weight * x[entry[i].first] * x[entry[i].second];
        }
        sum = team.sum(sum);
        if (team.rank() == 0) y[cell] = sum;
      });
}

}  // namespace annex::tensor
