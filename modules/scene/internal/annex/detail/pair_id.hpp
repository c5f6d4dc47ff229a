// COLMAP's key for a pair of images.
#pragma once

#include <algorithm>
#include <cstdint>

#include <opencv2/core.hpp>

namespace annex::detail {

constexpr int64_t kImageIdLimit = 2147483647;

inline int64_t pairIdOf(const cv::Vec2i& ids) {
  return kImageIdLimit * std::min(ids[0], ids[1]) + std::max(ids[0], ids[1]);
}

inline cv::Vec2i imageIdsOf(int64_t pairId) {
  return {static_cast<int>(pairId / kImageIdLimit), static_cast<int>(pairId % kImageIdLimit)};
}

}  // namespace annex::detail
