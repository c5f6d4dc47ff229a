// One query's view of the groups of train rows: their lower bounds, and the exact distances of
// their rows.
#pragma once

#include <climits>
#include <type_traits>

#include <annex/detail/cuda/warp.cuh>

#include "matcher/cuda/metrics.cuh"
#include "matcher/cuda/packed.hpp"

namespace annex::match::cuda {

// A bound is a key made of a squared distance and the group's first row. `Lanes` lanes read a row
// together.
template <typename Metric, int Lanes>
class QueryGroups {
 public:
  static constexpr bool kIsFloat = std::is_same_v<Metric, FloatL2>;

  __device__ QueryGroups(const Method& method, const Task& task, int index, bool isUnclear)
      : query(task.firstQuery + index),
        rows(query < task.query.source.size() ? task.train.source.size() : 0),
        scores(static_cast<const int*>(task.found) + detail::offsetOf(index, task.stride)),
        task_(task),
        norm_(method.norm),
        isUnclear_(isUnclear),
        queryTerm_(task.query.termOf(query)),
        unscale_(kIsFloat ? 1 / method.calibration->scale : 1) {}

  __device__ Key boundOf(int score, int row) const {
    return row < rows ? keyOf(leastSum(score), row) : kNoMatch;
  }

  __device__ bool mayBeBelow(Key bound, Key worst) const {
    const Match least = matchOf(query, bound);
    return bound != kNoMatch && keyOf(distanceOf(least.distance, norm_), least.train) < worst;
  }

  // Whether the query may still be put on the list of unclear ones, and doing so, by one thread.
  __device__ bool mayGiveUp() const { return kIsFloat && !isUnclear_; }
  __device__ void giveUp() const {
    task_.unclear[1 + atomicAdd(task_.unclear, 1)] = query - task_.firstQuery;
  }

  __device__ static int firstRowOf(Key bound) { return static_cast<int>(bound & INT_MAX); }

  // Whether the group has a row that is too large for half precision.
  __device__ bool isUnbounded(Key bound) const {
    return bound >> 32 == 0 && __int_as_float(scores[firstRowOf(bound) / kThreadRows]) == -INFINITY;
  }

  // By one thread: a bit for each row of the group that the mask allows.
  __device__ unsigned allowedIn(Key bound) const {
    if (bound == kNoMatch) return 0;
    const Mask& mask = task_.mask;
    const int first = firstRowOf(bound);
    const uint8_t* bytes = mask.data + mask.queryStep * query + mask.trainStep * first;
    unsigned allowed = 0;
    if (mask.trainStep == 1 && rows - first >= kThreadRows &&
        reinterpret_cast<uintptr_t>(bytes) % sizeof(unsigned) == 0) {
#pragma unroll
      for (int i = 0; i < kThreadRows / 4; ++i) {
        const unsigned flags = __vcmpne4(reinterpret_cast<const unsigned*>(bytes)[i], 0);
        // The product gathers a bit from each byte in its highest four.
        allowed |= (flags & 0x01010101U) * 0x10204080U >> 28 << 4 * i;
      }
      return allowed;
    }
#pragma unroll 8
    for (int i = 0; i < min(kThreadRows, rows - first); ++i)
      allowed |= (bytes[mask.trainStep * i] != 0 ? 1U : 0U) << i;
    return allowed;
  }

  // By a warp: the key of each lane's row of the group.
  __device__ Key measureGroup(Key bound) const {
    const int row = firstRowOf(bound) + detail::laneIndex();
    const int first = row - detail::laneIndex() % Lanes;
    return measure(row, row < rows && task_.mask.allows(query, row),
                   [first](int i) { return first + i; });
  }

  // The same for any rows. rowOfPartner(i) is that of lane i among the `Lanes` that read together.
  template <typename RowOfPartner>
  __device__ Key measure(int row, bool isAllowed, RowOfPartner rowOfPartner) const {
    const int part = detail::laneIndex() % Lanes;
    const unsigned allowed =
        __ballot_sync(detail::kAllLanes, isAllowed) >> (detail::laneIndex() - part);
    const auto* own = reinterpret_cast<const uint4*>(task_.query.source.rows.row(query));
    typename Metric::Sum sums[Lanes] = {};
    for (int piece = part; piece < divUp(task_.query.source.rowBytes(), kPieceBytes);
         piece += Lanes) {
      const uint4 mine = own[piece];
      uint4 theirs[Lanes];
#pragma unroll
      for (int i = 0; i < Lanes; ++i)
        theirs[i] = (allowed >> i & 1) != 0
                        ? reinterpret_cast<const uint4*>(
                              task_.train.source.rows.row(rowOfPartner(i)))[piece]
                        : mine;
#pragma unroll
      for (int i = 0; i < Lanes; ++i) sums[i] = addPiece<Metric>(sums[i], mine, theirs[i]);
    }
    typename Metric::Sum sum = 0;
#pragma unroll
    for (int i = 0; i < Lanes; ++i) {
      const auto total = detail::warpSum<Lanes>(sums[i]);
      sum = i == part ? total : sum;
    }
    return isAllowed ? keyOf(distanceOf(static_cast<float>(sum), norm_), row) : kNoMatch;
  }

  int query;
  int rows;
  const int* scores;  // of each group

 private:
  __device__ float leastSum(int score) const {
    if constexpr (kIsFloat) {
      // The terms already allow for the relative error of the product. These are for subnormal
      // halves, for squares that underflow in the exact sum, and for that sum in another order.
      const auto cols = static_cast<float>(task_.query.source.rows.cols);
      const float scaled = __int_as_float(queryTerm_) + __int_as_float(score) - cols * 0x1p-34F;
      const float sum = isUnclear_ ? fminf(__int_as_float(score), FLT_MAX) * (1 - cols * 0x1p-23F)
                                   : scaled * unscale_ * unscale_;
      return fmaxf(sum - cols * 0x1p-148F, 0);
    } else {
      return static_cast<float>(queryTerm_ + score);
    }
  }

  const Task& task_;
  Norm norm_;
  bool isUnclear_;
  int queryTerm_;
  float unscale_;
};

}  // namespace annex::match::cuda
