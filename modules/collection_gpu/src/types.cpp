#include "types.hpp"

#include <algorithm>

namespace annex::collection {

UsedKeypoints::UsedKeypoints(const std::vector<cv::Vec2i>& matches) {
  for (const int side : {0, 1}) {
    int highest = -1;
    for (const cv::Vec2i& match : matches) highest = std::max(highest, match[side]);
    isUsed_[side].resize(highest + 1);
    for (const cv::Vec2i& match : matches) isUsed_[side][match[side]] = 1;
  }
}

void PairResult::accept(const std::vector<cv::Vec2i>& more) {
  const UsedKeypoints taken(more);
  matches.erase(std::remove_if(matches.begin(), matches.end(),
                               [&](const cv::Vec2i& match) { return taken.touch(match); }),
                matches.end());
  matches.insert(matches.end(), more.begin(), more.end());
  inliers.insert(inliers.end(), more.begin(), more.end());
}

}  // namespace annex::collection
