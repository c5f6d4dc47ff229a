#include "matcher/engine.hpp"

#include <algorithm>

#include "matcher/cpu/links.hpp"
#include "matcher/cpu/scan.hpp"

namespace annex::match {
namespace {

using detail::Context;

void findNearest(Context& /*context*/, const Problem& problem, const Table& table) {
  const auto write = [&](int query, std::vector<Key>& keys) {
    keys.resize(std::max(table.rows.cols, 2), kNoMatch);
    table.write(query, {keys[0], keys[1]});
    for (int i = 2; i < table.rows.cols; ++i) table.rows(query, i) = matchOf(query, keys[i]);
  };
  cpu::scan(problem, cpu::Collector(problem.norm, table.neighbours(), FLT_MAX), write);
  std::vector<Key> none;
  for (int query = problem.query.size(); query < table.rows.rows; ++query) write(query, none);
}

void keepMutual(Context& /*context*/, View<Match> forward, View<Match> backward) {
  for (int query = 0; query < forward.rows; ++query) dropUnlessMutual(forward(query, 0), backward);
}

std::vector<SortedMatches> findWithin(Context& context, const Problem& problem, float radius) {
  std::vector<std::vector<Key>> lists(problem.query.size());
  if (radius >= 0)
    cpu::scan(problem, cpu::Collector(problem.norm, SIZE_MAX, radius),
              [&](int query, std::vector<Key>& keys) { lists[query] = std::move(keys); });
  size_t count = 0;
  std::vector<uint32_t> ends;
  ends.reserve(lists.size());
  for (const std::vector<Key>& keys : lists)
    ends.push_back(static_cast<uint32_t>(count += keys.size()));
  requireFewerMatches(count, radius);
  const detail::Array<Match> items(context, count);
  for (size_t query = 0; query < lists.size(); ++query)
    std::transform(lists[query].begin(), lists[query].end(),
                   items.data() + ends[query] - lists[query].size(),
                   [&](Key key) { return matchOf(static_cast<int>(query), key); });
  return {{items, ends}};
}

void listMatches(Context& /*context*/, const std::vector<PairTables>& pairs,
                 const Acceptance& acceptance, const PairLists& lists, int firstPair) {
  int next = firstPair == 0
                 ? 0
                 : lists.pairs(firstPair - 1, 0).first + lists.pairs(firstPair - 1, 0).count;
  for (const PairTables& pair : pairs) {
    int count = 0;
    for (int query = 0; query < pair.forward.rows; ++query) {
      if (const Key rank = acceptance.rankOf(pair, query); rank != kNoMatch)
        pair.ranks[count++] = rank;
    }
    std::sort(pair.ranks, pair.ranks + count);
    lists.pairs(firstPair++, 0) = {pair.query, pair.train, next, count};
    for (int i = 0; i < count; ++i) lists.write(next++, pair, pair.ranks[i]);
  }
}

void copyRows(Context& /*context*/, const std::vector<RowCopy>& copies, int rowBytes) {
  for (const RowCopy& copy : copies) {
    for (int row = 0; row < copy.from.rows; ++row)
      std::copy_n(copy.from.row(row), rowBytes, copy.to.row(row));
  }
}

}  // namespace

Engine cpuEngine() {
  return {findNearest, keepMutual, findWithin, cpu::prepareLinks, listMatches, copyRows};
}

}  // namespace annex::match
