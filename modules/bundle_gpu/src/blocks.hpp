// The D x D blocks of S, each of which belongs to two images. types.hpp has the notation.
#pragma once

#include "jacobians.hpp"
#include "structure.hpp"

namespace annex::bundle {

struct alignas(8) ObservationPair {
  uint32_t first;  // in the block's first image, which is not the lower one
  uint32_t second;
};

// Block k sums the pairs from starts[k] up to starts[k + 1]. Without `pairs`, block k is the
// diagonal one of image k, and each of its observations is paired with itself.
struct BlockList {
  int count;
  const uint32_t* starts;
  const ObservationPair* pairs;
  double* values;
};

// A team per block and group of rows, whose members share the pairs. A member's sums stay in
// registers, and are moved to doubles before they have many terms. Only the symmetric part of a
// diagonal block means anything: two observations of one point in one image are listed once, and
// count twice.
template <int D, typename Exec>
void sumBlocks(const Exec& exec, const Arrays& a, State state, BlockList blocks) {
  constexpr int kRows = D <= 9 ? D : 6;
  constexpr int kTermsPerFlush = 24;
  for (int firstRow = 0; firstRow < D; firstRow += kRows) {
    exec.forEachTeam(
        blocks.count, ANNEX_TASK(Team team, int block) {
          const auto pairAt = [&](uint32_t k) {
            return blocks.pairs != nullptr ? blocks.pairs[k] : ObservationPair{k, k};
          };
          const uint32_t end = blocks.starts[block + 1];
          uint32_t start = blocks.starts[block];
          const uint32_t firstImage = start < end ? a.imageOf[pairAt(start).first] : 0;
          const uint32_t secondImage = start < end ? a.imageOf[pairAt(start).second] : 0;
          const Viewpoint firstView(state.images[firstImage]);
          const Viewpoint secondView(state.images[secondImage]);
          double* values = blocks.values + detail::offsetOf(block, D * D) + firstRow * D;
          for (bool isFirst = true; isFirst || start < end;
               isFirst = false, start += kTermsPerFlush * team.size()) {
            float sums[kRows * D] = {};
            for (uint32_t k = start + team.rank();
                 k < detail::lesser<uint32_t>(end, start + kTermsPerFlush * team.size());
                 k += team.size()) {
              const ObservationPair pair = pairAt(k);
              const PointRows p = a.rows[pair.first];
              const PointRows q = a.rows[pair.second];
              const float own = pair.first == pair.second ? 1 : 0;
              const float scale = firstImage == secondImage ? own - 2 : -1;
              const Float2 top{own + scale * dot(p.first, q.first), scale * dot(p.first, q.second)};
              const Float2 bottom{scale * dot(p.second, q.first),
                                  own + scale * dot(p.second, q.second)};
              const Jacobian<D> left(firstView, a.rays[pair.first]);
              const Jacobian<D> right(secondView, a.rays[pair.second]);
              ANNEX_UNROLL
              for (int row = 0; row < kRows; ++row) {
                // A choice among constant indices keeps the Jacobian in registers.
                Float2 column{left.rows[0][row], left.rows[1][row]};
                ANNEX_UNROLL
                for (int other = kRows; other < D; other += kRows)
                  column = firstRow == other
                               ? Float2{left.rows[0][other + row], left.rows[1][other + row]}
                               : column;
                right.addTransposedTimes({column.x * top.x + column.y * bottom.x,
                                          column.x * top.y + column.y * bottom.y},
                                         sums + row * D);
              }
            }
            detail::addUp(team, sums);
            // Each member stores its share of the totals.
            constexpr int kLanes = Team().size();
            ANNEX_UNROLL
            for (int first = 0; first < kRows * D; first += kLanes) {
              float mine = 0;
              ANNEX_UNROLL
              for (int i = 0; i < kLanes; ++i)
                mine = i == team.rank() ? sums[(first + i) % (kRows * D)] : mine;
              if (const int i = first + team.rank(); i < kRows * D)
                values[i] = (isFirst ? 0 : values[i]) + mine;
            }
          }
        });
  }
}

}  // namespace annex::bundle
