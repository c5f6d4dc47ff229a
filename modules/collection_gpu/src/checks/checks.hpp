// What can be decided only once all pairs have been matched.
#pragma once

#include "pair_store.hpp"

namespace annex::collection {

// Accepts the guided matches that third views do not refute, and drops the pairs that only a
// backdrop verifies. It keeps about `mostBytes` of matches at a time. Returns false if `progress`
// cancelled.
bool settlePairs(PairStore& pairs, int images, size_t mostBytes,
                 const std::function<bool(size_t done, size_t total)>& progress);

// The images of `group` whose pairs say that they do not have the focal length of the others.
std::vector<int> imagesOfOtherFocalLengths(const std::vector<int>& group,
                                           const Catalogue& catalogue, const PairStore& pairs);

}  // namespace annex::collection
