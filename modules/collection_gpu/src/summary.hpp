#pragma once

#include "pair_store.hpp"

namespace annex::collection {

// Fills in what the database holds.
void describe(const Catalogue& catalogue, const PairStore& pairs, CollectionSummary& summary);

}  // namespace annex::collection
