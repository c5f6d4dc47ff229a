// The default choice of pairs for a collection that is too large for all pairs.
#pragma once

#include <unordered_set>

#include "pair_store.hpp"
#include "pairs/schedule.hpp"

namespace annex::collection {

// Proposes pairs in rounds, each of which is matched before the next is asked for:
//
//   1. the images that look most alike, those that are near by name, and those that are near by GPS
//   2. for each image, the most alike among those that the first round left far away in the graph,
//      which closes loops and gets past near-duplicates
//   3. while the graph has several groups, pairs between them
//
// A round looks only at the results of the rounds before it, and at pairs among older images. So a
// run that goes on from an interrupted one proposes the same pairs.
class Explorer {
 public:
  static constexpr int kNeighbours = 20;

  // `queries` are the images that no finished run has explored.
  Explorer(const Catalogue& catalogue, const PairStore& store, cv::Mat signatures,
           std::vector<int> queries, int device);

  // Empty at the end.
  Pairs nextRound();

 private:
  bool isProposed(int a, int b) const;
  Pairs verifiedPairs() const;
  Pairs nearPairs() const;
  Pairs loopPairs() const;
  Pairs bridgingPairs();

  const Catalogue& catalogue_;
  const PairStore& store_;
  cv::Mat signatures_;
  std::vector<int> queries_;
  int device_;
  std::vector<std::vector<int>> alike_;  // for each query
  std::unordered_set<int64_t> proposed_;
  int round_ = 0;
  size_t lastGroups_ = 0;
  int fruitlessRounds_ = 0;
};

}  // namespace annex::collection
