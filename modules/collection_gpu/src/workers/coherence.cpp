#include "workers/coherence.hpp"

#include <numeric>

#include <annex/detail/cell_grid.hpp>

namespace annex::collection {
namespace {

struct Motion {
  cv::Point2f from;
  cv::Point2f to;
};

// The linear part of the affine map that fits best.
cv::Matx22f stretchOf(const std::vector<Motion>& motions) {
  cv::Matx33d normal;
  cv::Matx32d products;
  for (size_t i = 0; i < motions.size(); i += motions.size() / 64 + 1) {
    const cv::Vec3d from(motions[i].from.x, motions[i].from.y, 1);
    normal += from * from.t();
    products += from * cv::Matx12d(motions[i].to.x, motions[i].to.y);
  }
  return (normal.inv() * products).get_minor<2, 2>(0, 0).t();
}

}  // namespace

void keepCoherent(const std::vector<cv::Point2f>& first, const std::vector<cv::Point2f>& second,
                  const std::vector<cv::Vec2i>& inliers, std::vector<cv::Vec2i>& candidates) {
  constexpr float kInliersPerCell = 2;
  constexpr int kLeastAgreeing = 2;
  // A neighbour agrees if the match is where it predicts, within this share of their distance.
  constexpr float kSlack = 0.15F;
  constexpr float kNoise = 1.5F;
  if (inliers.empty() || candidates.empty()) return candidates.clear();
  std::vector<Motion> motions;
  motions.reserve(inliers.size());
  cv::Point2f low = first[inliers[0][0]];
  cv::Point2f high = low;
  for (const cv::Vec2i& match : inliers) {
    const cv::Point2f& from = motions.emplace_back(Motion{first[match[0]], second[match[1]]}).from;
    low = {std::min(low.x, from.x), std::min(low.y, from.y)};
    high = {std::max(high.x, from.x), std::max(high.y, from.y)};
  }
  const cv::Matx22f stretch = stretchOf(motions);
  const int side =
      std::max(cvRound(std::sqrt(static_cast<float>(motions.size()) / kInliersPerCell)), 1);
  const detail::CellGrid<cv::Point2f> grid{low, (high - low + cv::Point2f(1, 1)) / side, side,
                                           side};
  // A counting sort by cell. Shifting the counts by two leaves the starts in place at the end.
  std::vector<int> starts(grid.cells() + 2);
  for (const Motion& motion : motions) ++starts[grid.cellOf(motion.from) + 2];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<Motion> sorted(motions.size());
  for (const Motion& motion : motions) sorted[starts[grid.cellOf(motion.from) + 1]++] = motion;

  const auto isAlone = [&](const cv::Vec2i& match) {
    const Motion own{first[match[0]], second[match[1]]};
    const int col = grid.colOf(own.from.x);
    const int row = grid.rowOf(own.from.y);
    int agreeing = 0;
    for (int y = std::max(row - 1, 0); y <= std::min(row + 1, side - 1); ++y) {
      for (int i = starts[y * side + std::max(col - 1, 0)];
           i < starts[y * side + std::min(col + 2, side)]; ++i) {
        const cv::Point2f expected = stretch * (own.from - sorted[i].from);
        const cv::Point2f miss = own.to - sorted[i].to - expected;
        if (miss.dot(miss) < kNoise * kNoise + kSlack * kSlack * expected.dot(expected) &&
            ++agreeing == kLeastAgreeing)
          return false;
      }
    }
    return true;
  };
  candidates.erase(std::remove_if(candidates.begin(), candidates.end(), isAlone), candidates.end());
}

}  // namespace annex::collection
