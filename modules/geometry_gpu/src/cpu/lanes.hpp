// Sums the normal equations of many matches in a form that compilers turn into vector code.
#pragma once

#include "math.hpp"
#include "pair.hpp"

namespace annex::geometry {

// Calls add(match, weight, error, equations) for each match whose error is below `cutoff`. Those
// matches are first moved together, so that no lane is spent on an outlier.
template <typename T, int N, typename MatchAt, typename ErrorOf, typename Add>
void addInLanes(int count, MatchAt matchAt, ErrorOf errorOf, T cutoff, Add add,
                NormalEquations<T, N>& equations) {
  constexpr int kLanes = 32 / sizeof(T);
  constexpr int kBlock = 128;
  constexpr int kSums = NormalEquations<T, N>::kSums;
  T x1[kBlock], y1[kBlock], x2[kBlock], y2[kBlock], weights[kBlock], errors[kBlock];
  const auto put = [&](int i, const Match<T>& match, T weight) {
    x1[i] = match.x1;
    y1[i] = match.y1;
    x2[i] = match.x2;
    y2[i] = match.y2;
    weights[i] = weight;
  };
  const auto at = [&](int i) { return Match<T>{x1[i], y1[i], x2[i], y2[i]}; };
  T sums[kSums][kLanes] = {};
  for (int first = 0; first < count; first += kBlock) {
    const int size = lesser(kBlock, count - first);
    for (int i = 0; i < size; ++i) {
      const auto item = matchAt(first + i);
      put(i, item.match, item.weight);
    }
    for (int i = 0; i < size; ++i) errors[i] = errorOf(at(i));
    int kept = 0;
    for (int i = 0; i < size; ++i) {
      const T error = errors[i];
      put(kept, at(i), weights[i]);
      errors[kept] = error;
      kept += error < cutoff ? 1 : 0;
    }
    // The last vector is filled with copies of a match, with the weight 0.
    for (; kept % kLanes != 0; ++kept) {
      put(kept, at(0), 0);
      errors[kept] = errors[0];
    }
    for (int i = 0; i < kept; i += kLanes) {
      ANNEX_VECTORISE
      for (int lane = 0; lane < kLanes; ++lane) {
        NormalEquations<T, N> own;
        ANNEX_UNROLL
        for (int k = 0; k < kSums; ++k) own.sums[k] = sums[k][lane];
        add(at(i + lane), weights[i + lane], errors[i + lane], own);
        ANNEX_UNROLL
        for (int k = 0; k < kSums; ++k) sums[k][lane] = own.sums[k];
      }
    }
  }
  for (int k = 0; k < kSums; ++k) {
    for (const T sum : sums[k]) equations.sums[k] += sum;
  }
}

}  // namespace annex::geometry
