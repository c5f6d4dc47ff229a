// The searches that each back end provides. Pointers are in the context's memory.
#pragma once

#include <functional>
#include <vector>

#include <annex/detail/device_array.hpp>
#include <annex/detail/error.hpp>

#include "matcher/pair_types.hpp"

namespace annex::match {

// Fills the table, of two columns, of each link. Either all links are backward or none is.
using LinkSearch = std::function<void(const std::vector<Link>& links)>;

// The matches of a run of queries, sorted by query, distance and train row. Those of its query i
// end at ends[i].
struct SortedMatches {
  detail::Array<Match> items;
  std::vector<uint32_t> ends;
};

inline void requireFewerMatches(size_t count, float radius) {
  detail::require(count < INT32_MAX, "BFMatcher: maxDistance ", radius, " gives at least ", count,
                  " matches but the limit is ", INT32_MAX - 1);
}

struct Engine {
  // The query set of these three is not empty.
  void (*findNearest)(detail::Context& context, const Problem& problem, const Table& table);
  void (*keepMutual)(detail::Context& context, View<Match> forward, View<Match> backward);
  // Blocks. The runs follow each other.
  std::vector<SortedMatches> (*findWithin)(detail::Context& context, const Problem& problem,
                                           float radius);

  // `sets` must outlive the result.
  LinkSearch (*prepareLinks)(detail::Context& context, const std::vector<Descriptors>& sets,
                             Norm norm, bool isGuided);
  // Appends the accepted matches of some pairs, which start at number `firstPair`, to the lists.
  void (*listMatches)(detail::Context& context, const std::vector<PairTables>& pairs,
                      const Acceptance& acceptance, const PairLists& lists, int firstPair);
  void (*copyRows)(detail::Context& context, const std::vector<RowCopy>& copies, int rowBytes);
};

Engine cpuEngine();
Engine cudaEngine();

inline Engine engineOf([[maybe_unused]] const detail::Context& context) {
#ifdef ANNEX_WITH_CUDA
  if (context.isCuda()) return cudaEngine();
#endif
  return cpuEngine();
}

}  // namespace annex::match
