#include "matcher/engine.hpp"

#include <algorithm>

#include <annex/detail/device_array.hpp>
#include <annex/detail/error.hpp>

#include "matcher/cuda/guided.hpp"
#include "matcher/cuda/stages.hpp"
#include "matcher/cuda/tensor_search.hpp"

namespace annex::match {
namespace {

using detail::Array;
using detail::Context;
using detail::DeviceScope;

// Calls use(first query, distances) for slabs of queries, so that memory does not grow with both
// sets.
template <typename Use>
void forSlabs(Context& context, const Problem& problem, int slabFloats, Use use) {
  const int queries = problem.query.rows.rows;
  const int trains = problem.train.rows.rows;
  const int slabRows = std::clamp(slabFloats / std::max(trains, 1), 1, queries);
  const Array<float> slab(context, static_cast<size_t>(trains) * slabRows);
  for (int first = 0; first < queries; first += slabRows) {
    const View<float> distances{slab.data(), sizeof(float) * trains,
                                std::min(slabRows, queries - first), trains};
    cuda::measureDistances(context, problem, first, distances);
    use(first, distances);
  }
}

void findMany(Context& context, const Problem& problem, View<Match> table) {
  constexpr int kMostSelected = 1024;
  const bool sorts = std::min(table.cols, problem.train.rows.rows) > kMostSelected;
  // A sort takes four more words for each distance.
  forSlabs(context, problem, sorts ? 1 << 24 : 1 << 26, [&](int first, View<float> distances) {
    (sorts ? cuda::sortNearest : cuda::selectNearest)(context, distances, first, table);
  });
}

void findNearest(Context& context, const Problem& problem, const Table& table) {
  const DeviceScope scope(context.device());
  if (cuda::TensorSearch::supports(problem.norm, problem.query, table.neighbours(),
                                   problem.train.rows.rows)) {
    const bool isPlain = table.neighbours() <= 2 && problem.mask.data == nullptr;
    cuda::TensorSearch(context, {problem.query, problem.train}, problem.norm, isPlain)
        .run({{0, 1, problem.mask, table}});
  } else if (table.rows.cols <= 2) {
    cuda::findTwo(context, problem, table);
  } else {
    findMany(context, problem, table.rows);
  }
}

void keepMutual(Context& context, View<Match> forward, View<Match> backward) {
  const DeviceScope scope(context.device());
  cuda::keepMutual(context, forward, backward);
}

std::vector<SortedMatches> findWithin(Context& context, const Problem& problem, float radius) {
  const DeviceScope scope(context.device());
  std::vector<SortedMatches> runs;
  size_t count = 0;
  forSlabs(context, problem, 1 << 26, [&](int first, View<float> distances) {
    requireFewerMatches(
        count +=
        runs.emplace_back(cuda::listWithin(context, distances, first, radius)).items.size(),
        radius);
  });
  return runs;
}

LinkSearch prepareLinks(Context& context, const std::vector<Descriptors>& sets, Norm norm,
                        bool isGuided) {
  const DeviceScope scope(context.device());
  LinkSearch search;
  if (isGuided) {
    search = [guided = std::make_shared<cuda::GuidedSearch>(context, sets, norm)](
                 const std::vector<Link>& links) { guided->run(links); };
  } else if (cuda::TensorSearch::supports(norm, largestOf(sets), 2)) {
    search = [packed = std::make_shared<cuda::TensorSearch>(context, sets, norm, true)](
                 const std::vector<Link>& links) { packed->run(links); };
  } else {
    search = [&context, &sets, norm](const std::vector<Link>& links) {
      for (const Link& link : links) {
        if (link.table.rows.rows > 0)
          cuda::findTwo(context, {sets[link.query], sets[link.train], {}, norm}, link.table);
      }
    };
  }
  return [device = context.device(), search](const std::vector<Link>& links) {
    const DeviceScope inner(device);
    search(links);
  };
}

void copyRows(Context& context, const std::vector<RowCopy>& copies, int rowBytes) {
  const DeviceScope scope(context.device());
  cuda::copyRows(context, copies, rowBytes, rowBytes);
}

}  // namespace

int cuda::trainSplits(int queryBlocks, int trainTiles, int blocksPerMultiprocessor) {
  const int slots =
      detail::deviceAttribute(cudaDevAttrMultiProcessorCount) * blocksPerMultiprocessor;
  // One wave of blocks if that can be nearly full, else so many that the last one matters little.
  constexpr int kManyWaves = 8;
  int splits = slots / queryBlocks;
  if (splits < 4) splits = divUp(kManyWaves * slots, queryBlocks);
  return std::clamp(splits, 1, std::max(trainTiles, 1));
}

Engine cudaEngine() {
  return {findNearest, keepMutual, findWithin, prepareLinks, cuda::listMatches, copyRows};
}

}  // namespace annex::match
