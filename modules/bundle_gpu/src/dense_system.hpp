// The reduced system as a dense matrix, for exact steps. types.hpp has the notation.
#pragma once

#include "blocks.hpp"

namespace annex::bundle {

template <typename Exec>
double countPairsOf(const Exec& exec, const Arrays& a) {
  const Array<double> total(exec.context, 1);
  double* out = total.data();
  detail::sumAll<double, 1>(
      exec, a.points,
      ANNEX_TASK(int point, double* sum) {
        const double length = a.trackStarts[point + 1] - a.trackStarts[point];
        sum[0] += length * (length + 1) / 2;
      },
      ANNEX_TASK(const double* sum) { *out = sum[0]; });
  return total.back();
}

ANNEX_HD uint32_t keyOfImages(uint32_t higher, uint32_t lower) {
  return higher * (higher + 1) / 2 + lower;
}

struct DenseSystem {
  // For each key of two images, the number of blocks before it. It has a block if the next number
  // is higher.
  Indices blockOfKey;
  Indices starts;
  Array<ObservationPair> pairs;
  Array<double> blocks;
  // For each shared unknown, its column of S before the rows of shared unknowns are added up.
  Array<double> sharedColumns;
  Array<double> matrix;
  int pitch = 0;
};

// Lists the pairs of observations by their two images, so that each block is summed in a fixed
// order.
template <typename Exec>
DenseSystem planDenseSystem(const Exec& exec, const Arrays& a, int localSize) {
  const Indices firstPairs = detail::tabulate<uint32_t>(
      exec, a.points + 1, ANNEX_TASK(int point) {
        const uint32_t length =
            point < a.points ? a.trackStarts[point + 1] - a.trackStarts[point] : 0;
        return length * (length + 1) / 2;
      });
  exclusiveSum(exec.context, firstPairs);
  const auto count = static_cast<int>(firstPairs.back());
  const Indices keys(exec.context, count);
  const Array<ObservationPair> unsorted(exec.context, count);
  const uint32_t* firstPair = firstPairs.data();
  uint32_t* key = keys.data();
  ObservationPair* listed = unsorted.data();
  exec.forEach(
      a.observations, ANNEX_TASK(int k) {
        const uint32_t own = a.tracks[k];
        const uint32_t first = a.trackStarts[a.pointOf[own]];
        const uint32_t at = firstPair[a.pointOf[own]] + keyOfImages(k - first, 0);
        for (uint32_t rank = 0; rank <= k - first; ++rank) {
          const uint32_t other = a.tracks[first + rank];
          key[at + rank] = keyOfImages(a.imageOf[own], a.imageOf[other]);
          listed[at + rank] = {own, other};
        }
      });
  const auto keyCount = static_cast<int>(keyOfImages(a.images, 0));
  Indices order = countUp(exec, count);
  const Indices keyStarts = groupByKey(exec, keys, order, keyCount);
  const uint32_t* from = order.data();
  const uint32_t* keyStart = keyStarts.data();

  DenseSystem system;
  system.pairs =
      detail::tabulate<ObservationPair>(exec, count, ANNEX_TASK(int i) { return listed[from[i]]; });
  system.blockOfKey = detail::tabulate<uint32_t>(
      exec, keyCount + 1,
      ANNEX_TASK(int i) { return i < keyCount && keyStart[i + 1] > keyStart[i] ? 1U : 0U; });
  exclusiveSum(exec.context, system.blockOfKey);
  const size_t blocks = system.blockOfKey.back();
  const uint32_t* blockOf = system.blockOfKey.data();
  uint32_t* start = (system.starts = {exec.context, blocks + 1}).data();
  exec.forEach(
      keyCount + 1, ANNEX_TASK(int i) {
        if (i == keyCount || keyStart[i + 1] > keyStart[i]) start[blockOf[i]] = keyStart[i];
      });
  system.blocks = {exec.context, blocks * localSize * localSize};
  system.sharedColumns = {exec.context,
                          detail::offsetOf(a.unknowns - a.firstShared, a.images * localSize) + 1};
  system.pitch = detail::roundUp(a.unknowns, 32);
  system.matrix = {exec.context, detail::offsetOf(a.unknowns, system.pitch)};
  return system;
}

// S by local unknowns.
struct LocalMatrix {
  ANNEX_HD double operator()(int row, int col) const {
    const int first = detail::greater(row, col);
    const int second = detail::lesser(row, col);
    const uint32_t key = keyOfImages(first / size, second / size);
    if (blockOfKey[key + 1] == blockOfKey[key]) return 0;
    const double* block = blocks + size_t{blockOfKey[key]} * size * size;
    const double value = block[first % size * size + second % size];
    return first / size == second / size ? (value + block[second % size * size + first % size]) / 2
                                         : value;
  }

  const uint32_t* blockOfKey;
  const double* blocks;
  int size;
};

// Fills the lower triangle of S, and copies b to the step.
template <int D, typename Exec>
void formDenseSystem(const Exec& exec, const Arrays& a, State state, const DenseSystem& system) {
  sumBlocks<D>(exec, a, state,
               {static_cast<int>(system.starts.size()) - 1, system.starts.data(),
                system.pairs.data(), system.blocks.data()});
  const LocalMatrix local{system.blockOfKey.data(), system.blocks.data(), D};
  const View<double> columns{system.sharedColumns.data(), sizeof(double) * a.images * D,
                             a.unknowns - a.firstShared, a.images * D};
  exec.forEachTeam(
      columns.rows * columns.cols, ANNEX_TASK(Team team, int i) {
        const int unknown = a.firstShared + i / columns.cols;
        double sum = 0;
        for (int k = a.memberStarts[unknown] + team.rank(); k < a.memberStarts[unknown + 1];
             k += team.size())
          sum += local(i % columns.cols, a.members[k]);
        sum = team.sum(sum);
        if (team.rank() == 0) columns(i / columns.cols, i % columns.cols) = sum;
      });
  const View<double> matrix{system.matrix.data(), sizeof(double) * system.pitch, a.unknowns,
                            a.unknowns};
  exec.template forEachGroup<128>(
      a.unknowns, ANNEX_TASK(detail::ThreadGroup<128> group, int row) {
        const int own = a.members[a.memberStarts[row]];
        group.forThreads(row + 1, [&](int col) {
          double sum = row == col ? a.diagonal[row] : 0;
          for (int k = a.memberStarts[col]; k < a.memberStarts[col + 1]; ++k)
            sum += row < a.firstShared
                       ? LocalMatrix{local.blockOfKey, local.blocks, D}(own, a.members[k])
                       : columns(row - a.firstShared, a.members[k]);
          matrix(row, col) = sum;
        });
        if (group.leads()) a.step[row] = a.rhs[row];
      });
}

}  // namespace annex::bundle
