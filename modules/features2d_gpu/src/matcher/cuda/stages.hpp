// The matcher's kernels. Each function enqueues work on the context's stream.
#pragma once

#include <annex/detail/context.hpp>
#include <annex/detail/cuda/runtime.hpp>
#include <annex/detail/device_array.hpp>

#include "matcher/cuda/packed.hpp"
#include "matcher/engine.hpp"

namespace annex::match::cuda {

// The two nearest by any norm, on the ordinary cores.
void findTwo(detail::Context& context, const Problem& problem, const Table& table);

// As Engine::listMatches.
void listMatches(detail::Context& context, const std::vector<PairTables>& pairs,
                 const Acceptance& acceptance, const PairLists& lists, int firstPair);

// Fills each row up to `paddedBytes` with zeros.
void copyRows(detail::Context& context, const std::vector<RowCopy>& copies, int rowBytes,
              int paddedBytes);

// Writes the distances from the queries `first` onwards; infinity where the mask forbids a pair.
void measureDistances(detail::Context& context, const Problem& problem, int first,
                      View<float> distances);

// Fill the table's rows `first` onwards from those distances. Selecting takes time in the square of
// the table's width, so a wide table is better sorted.
void sortNearest(detail::Context& context, View<float> distances, int first, View<Match> table);
void selectNearest(detail::Context& context, View<float> distances, int first, View<Match> table);

// Those of the distances that are within the radius. It waits for their number.
SortedMatches listWithin(detail::Context& context, View<float> distances, int first, float radius);

void keepMutual(detail::Context& context, View<Match> forward, View<Match> backward);

// Into how many parts to cut the train set's tiles, so that the blocks fill the GPU evenly.
int trainSplits(int queryBlocks, int trainTiles, int blocksPerMultiprocessor);

}  // namespace annex::match::cuda
