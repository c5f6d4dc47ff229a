#include "summary.hpp"

#include <set>

#include "pairs/schedule.hpp"

namespace annex::collection {

void describe(const Catalogue& catalogue, const PairStore& pairs, CollectionSummary& summary) {
  summary.images = catalogue.names();
  std::set<int> cameras;
  for (int i = 0; i < catalogue.size(); ++i) {
    const StoredImage& image = catalogue.stored(i);
    summary.keypoints += image.keypoints;
    summary.gpsPositions += image.gps ? 1 : 0;
    if (cameras.insert(image.cameraId).second && !catalogue.cameraOf(i).hasKnownFocalLength)
      ++summary.guessedFocalLengths;
  }
  summary.cameras = static_cast<int>(cameras.size());
  summary.triedPairs = static_cast<int64_t>(pairs.entries().size());
  Pairs verified;
  for (const PairStore::Entry& pair : pairs.entries()) {
    if (pair.inliers == 0) continue;
    verified.push_back(pair.images);
    summary.verifiedPairs.push_back({pair.images[0], pair.images[1], pair.inliers});
    if (pair.stillness.count > 0)
      ++(pair.stillness.isBackdrop ? summary.backdropPairs : summary.stillPairs);
  }
  std::sort(summary.verifiedPairs.begin(), summary.verifiedPairs.end(),
            [](const auto& a, const auto& b) {
              return std::pair(a.first, a.second) < std::pair(b.first, b.second);
            });
  summary.groups = groupsOf(verified, catalogue.size());
  for (std::vector<int>& group : summary.groups) std::sort(group.begin(), group.end());
  std::stable_sort(summary.groups.begin(), summary.groups.end(),
                   [](const auto& a, const auto& b) { return a.size() > b.size(); });
}

}  // namespace annex::collection
