#include "pairs/schedule.hpp"

#include <algorithm>
#include <numeric>
#include <set>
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

void addSequentialPairs(const std::vector<std::string>& names, int following, int farthest,
                        Pairs& pairs) {
  std::vector<int> order(names.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(),
            [&](int a, int b) { return comesBefore(names[a], names[b]); });
  for (size_t a = 0; a < order.size(); ++a) {
    for (size_t b = a + 1; b < order.size() && b <= a + following; ++b)
      pairs.push_back(pairOf(order[a], order[b]));
    for (int64_t gap = 2 * int64_t{following}; gap > 0 && gap <= farthest && a + gap < order.size();
         gap *= 2)
      pairs.push_back(pairOf(order[a], order[a + gap]));
  }
}

// The images are sorted along the axis on which they spread most, and each search goes outward
// there until no nearer one can come.
void addNearbyPairs(const std::vector<std::optional<cv::Vec3d>>& positions,
                    const std::vector<int>& queries, int count, Pairs& pairs) {
  constexpr double kEarthRadius = 6371000;
  std::vector<int> order;
  cv::Mat_<cv::Vec3d> places(static_cast<int>(positions.size()), 1, cv::Vec3d());
  cv::Mat_<uchar> isPlaced(places.size(), 0);
  for (int image = 0; image < places.rows; ++image) {
    const std::optional<cv::Vec3d>& position = positions[image];
    if (!position) continue;
    const cv::Vec3d angles = *position * (CV_PI / 180);
    // Altitudes are too noisy to help.
    places(image) =
        kEarthRadius * cv::Vec3d(std::cos(angles[0]) * std::cos(angles[1]),
                                 std::cos(angles[0]) * std::sin(angles[1]), std::sin(angles[0]));
    isPlaced(image) = 1;
    order.push_back(image);
  }
  if (order.empty()) return;
  cv::Scalar mean;
  cv::Scalar spread;
  cv::meanStdDev(places, mean, spread, isPlaced);
  const auto axis = static_cast<int>(std::max_element(spread.val, spread.val + 3) - spread.val);
  const auto isBefore = [&](int a, int b) {
    return std::pair(places(a)[axis], a) < std::pair(places(b)[axis], b);
  };
  std::sort(order.begin(), order.end(), isBefore);
  for (const int query : queries) {
    if (isPlaced(query) == 0) continue;
    std::set<std::pair<double, int>> nearest;
    const auto consider = [&](int other) {
      const bool isFull = nearest.size() == static_cast<size_t>(count);
      if (isFull && std::abs(places(other)[axis] - places(query)[axis]) >= nearest.rbegin()->first)
        return false;
      nearest.emplace(cv::norm(places(other) - places(query)), other);
      if (isFull) nearest.erase(std::prev(nearest.end()));
      return true;
    };
    const auto own = std::lower_bound(order.begin(), order.end(), query, isBefore);
    for (auto next = own + 1; next != order.end() && consider(*next);) ++next;
    for (auto next = own; next != order.begin() && consider(*(next - 1));) --next;
    for (const auto& entry : nearest) pairs.push_back(pairOf(query, entry.second));
  }
}

void removeRepeats(Pairs& pairs) {
  std::sort(pairs.begin(), pairs.end(), [](const cv::Vec2i& a, const cv::Vec2i& b) {
    return std::pair(a[0], a[1]) < std::pair(b[0], b[1]);
  });
  pairs.erase(std::unique(pairs.begin(), pairs.end()), pairs.end());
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
