// How the memory budget is divided, and how much work makes a task.
#pragma once

#include <algorithm>

#include <annex/collection_gpu.hpp>

namespace annex::collection {

// In bytes, for one worker. The cache lives throughout. The other shares serve extraction, and what
// they free serves the matcher.
struct Budget {
  size_t sift() const { return total / 8 * 5; }
  size_t cache() const { return total / 4; }
  size_t decoding() const { return total / 8; }
  // On the host: results that wait to be written.
  size_t writing() const { return total / 16; }
  // On the host: descriptors that retrieval will need, and then matches that wait to be checked.
  size_t holding() const { return total / 8; }

  size_t total;
};

inline Budget budgetOf(const CollectionOptions& options) {
  return {static_cast<size_t>(options.memory) << 20};
}

// How many images' features a worker keeps.
inline int cachedImages(const Budget& budget, const CollectionOptions& options) {
  constexpr size_t kBytesPerFeature = 160;  // a descriptor, a keypoint and its place
  constexpr size_t kMost = 4096;
  return static_cast<int>(
      std::clamp<size_t>(budget.cache() / (kBytesPerFeature * options.maxFeatures), 4, kMost));
}

}  // namespace annex::collection
