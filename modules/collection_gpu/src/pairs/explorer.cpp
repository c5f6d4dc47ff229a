#include "pairs/explorer.hpp"

#include <numeric>
#include <utility>

#include <annex/detail/pair_id.hpp>

#include "pairs/retrieval.hpp"

namespace annex::collection {
namespace {

constexpr int kRankedImages = 256;

}  // namespace

Explorer::Explorer(const Catalogue& catalogue, const PairStore& store, cv::Mat signatures,
                   std::vector<int> queries, int device)
    : catalogue_(catalogue),
      store_(store),
      signatures_(std::move(signatures)),
      queries_(std::move(queries)),
      device_(device) {
  std::vector<int> all(catalogue.size());
  std::iota(all.begin(), all.end(), 0);
  alike_ = mostAlike(signatures_, queries_, all, kRankedImages, device_);
  const auto isOld = [&](int image) {
    return !std::binary_search(queries_.begin(), queries_.end(), image);
  };
  for (const PairStore::Entry& pair : store.entries()) {
    if (isOld(pair.images[0]) && isOld(pair.images[1]))
      proposed_.insert(detail::pairIdOf(pair.images));
  }
}

bool Explorer::isProposed(int a, int b) const {
  return proposed_.count(detail::pairIdOf({a, b})) > 0;
}

Pairs Explorer::verifiedPairs() const {
  Pairs verified;
  for (const PairStore::Entry& pair : store_.entries()) {
    if (pair.inliers > 0 && isProposed(pair.images[0], pair.images[1]))
      verified.push_back(pair.images);
  }
  removeRepeats(verified);
  return verified;
}

Pairs Explorer::nearPairs() const {
  constexpr int kFollowing = 4;
  constexpr int kFarthest = 64;
  constexpr int kNearby = 20;
  Pairs pairs;
  for (size_t i = 0; i < queries_.size(); ++i) {
    for (size_t rank = 0; rank < std::min<size_t>(kNeighbours, alike_[i].size()); ++rank)
      pairs.push_back(pairOf(queries_[i], alike_[i][rank]));
  }
  addSequentialPairs(catalogue_.names(), kFollowing, kFarthest, pairs);
  std::vector<std::optional<cv::Vec3d>> positions(catalogue_.size());
  for (int image = 0; image < catalogue_.size(); ++image)
    positions[image] = catalogue_.stored(image).gps;
  addNearbyPairs(positions, queries_, kNearby, pairs);
  return pairs;
}

Pairs Explorer::loopPairs() const {
  constexpr int kPerImage = 5;
  std::vector<std::vector<int>> partners(catalogue_.size());
  for (const cv::Vec2i& pair : verifiedPairs()) {
    partners[pair[0]].push_back(pair[1]);
    partners[pair[1]].push_back(pair[0]);
  }
  Pairs pairs;
  std::vector<int> nearTo(catalogue_.size(), -1);
  for (size_t i = 0; i < queries_.size(); ++i) {
    const int query = queries_[i];
    for (const int partner : partners[query]) {
      for (const int beyond : partners[partner]) nearTo[beyond] = query;
    }
    int taken = 0;
    for (const int other : alike_[i]) {
      if (nearTo[other] != query && !isProposed(query, other) && taken++ < kPerImage)
        pairs.push_back(pairOf(query, other));
    }
  }
  return pairs;
}

// Tries the likeliest pairs between groups for as long as that joins some. Then it tries all the
// rest if they are few enough, and otherwise twice more, with more pairs.
Pairs Explorer::bridgingPairs() {
  const int images = catalogue_.size();
  const std::vector<std::vector<int>> groups = groupsOf(verifiedPairs(), images);
  fruitlessRounds_ += std::exchange(lastGroups_, groups.size()) == groups.size() ? 1 : 0;
  std::vector<size_t> groupOf(images);
  int64_t between = 0;
  for (size_t group = 0; group < groups.size(); ++group) {
    for (const int image : groups[group]) groupOf[image] = group;
    between += static_cast<int64_t>(groups[group].size() * (images - groups[group].size()));
  }
  const bool triesAll =
      fruitlessRounds_ > 0 && between / 2 <= std::max<int64_t>(45000, 100 * int64_t{images});
  if (groups.size() == 1 || (fruitlessRounds_ > 2 && !triesAll)) return {};
  const int perImage = triesAll ? images : fruitlessRounds_ > 0 ? 25 : 5;

  Pairs pairs;
  const auto take = [&](int query, const std::vector<int>& others) {
    int taken = 0;
    for (const int other : others) {
      if (groupOf[other] != groupOf[query] && !isProposed(query, other) && taken++ < perImage)
        pairs.push_back(pairOf(query, other));
    }
  };
  std::vector<std::vector<int>> queriesIn(groups.size());
  for (size_t i = 0; i < queries_.size(); ++i) {
    // The ranking of an image in a large group may hold nothing but that group.
    if (triesAll || groups[groupOf[queries_[i]]].size() > kRankedImages / 2) {
      queriesIn[groupOf[queries_[i]]].push_back(queries_[i]);
    } else {
      take(queries_[i], alike_[i]);
    }
  }
  for (size_t group = 0; group < groups.size(); ++group) {
    const std::vector<int>& own = queriesIn[group];
    std::vector<int> outside;
    for (int image = 0; image < images && !own.empty(); ++image) {
      if (groupOf[image] != group) outside.push_back(image);
    }
    const auto ranked = triesAll ? std::vector<std::vector<int>>()
                                 : mostAlike(signatures_, own, outside, kRankedImages, device_);
    for (size_t i = 0; i < own.size(); ++i) take(own[i], triesAll ? outside : ranked[i]);
  }
  return pairs;
}

Pairs Explorer::nextRound() {
  Pairs pairs;
  if (round_ == 0) pairs = nearPairs();
  if (round_ == 1) pairs = loopPairs();
  // A second try follows a round that had nothing left to propose.
  for (int tries = 0; tries < 2 && pairs.empty(); ++tries) pairs = bridgingPairs();
  ++round_;
  for (const cv::Vec2i& pair : pairs) proposed_.insert(detail::pairIdOf(pair));
  return pairs;
}

}  // namespace annex::collection
