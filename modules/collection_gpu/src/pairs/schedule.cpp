#include "pairs/schedule.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

#include <annex/detail/error.hpp>

#include "photos/listing.hpp"

namespace annex::collection {

void requirePairCount(int64_t count) {
  constexpr int64_t kMostPairs = 50000000;
  detail::require(count <= kMostPairs, "these settings give ", count, " pairs but the limit is ",
                  kMostPairs, "; match each photograph with fewer neighbours");
}

void addAllPairs(int images, Pairs& pairs) {
  for (int a = 0; a < images; ++a) {
    for (int b = a + 1; b < images; ++b) pairs.emplace_back(a, b);
  }
}

void addSequentialPairs(const std::vector<std::string>& names, int following, Pairs& pairs) {
  std::vector<int> order(names.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(),
            [&](int a, int b) { return comesBefore(names[a], names[b]); });
  for (size_t a = 0; a < order.size(); ++a) {
    for (size_t b = a + 1; b < order.size() && b <= a + following; ++b)
      pairs.push_back(pairOf(order[a], order[b]));
  }
}

Pairs pendingPairs(Pairs wanted, Pairs done) {
  const auto isLess = [](const cv::Vec2i& a, const cv::Vec2i& b) {
    return std::pair(a[0], a[1]) < std::pair(b[0], b[1]);
  };
  std::sort(wanted.begin(), wanted.end(), isLess);
  std::sort(done.begin(), done.end(), isLess);
  const auto isDone = [&](const cv::Vec2i& pair) {
    return std::binary_search(done.begin(), done.end(), pair, isLess);
  };
  wanted.erase(std::remove_if(wanted.begin(), std::unique(wanted.begin(), wanted.end()), isDone),
               wanted.end());
  return wanted;
}

std::vector<std::vector<int>> groupsOf(const Pairs& pairs, int images) {
  std::vector<std::vector<int>> partners(images);
  for (const cv::Vec2i& pair : pairs) {
    partners[pair[0]].push_back(pair[1]);
    partners[pair[1]].push_back(pair[0]);
  }
  std::vector<bool> isReached(images);
  std::vector<std::vector<int>> groups;
  for (int start = 0; start < images; ++start) {
    if (isReached[start]) continue;
    isReached[start] = true;
    std::vector<int>& group = groups.emplace_back(1, start);
    for (size_t i = 0; i < group.size(); ++i) {
      for (const int partner : partners[group[i]]) {
        if (!isReached[partner]) group.push_back(partner);
        isReached[partner] = true;
      }
    }
  }
  return groups;
}

void orderByBlocks(Pairs& pairs, int images, int blockSize) {
  std::vector<int> places(images);
  int place = 0;
  for (const std::vector<int>& group : groupsOf(pairs, images)) {
    for (const int image : group) places[image] = place++;
  }
  // Small squares within a block give a task few images, each of which the matcher must pack.
  constexpr int kSquare = 12;
  const auto keyOf = [&](const cv::Vec2i& pair) {
    const cv::Vec2i at = pairOf(places[pair[0]], places[pair[1]]);
    return std::tuple(at[0] / blockSize, at[1] / blockSize, at[0] / kSquare, at[1], at[0]);
  };
  std::sort(pairs.begin(), pairs.end(),
            [&](const cv::Vec2i& a, const cv::Vec2i& b) { return keyOf(a) < keyOf(b); });
}

}  // namespace annex::collection
