#include "matcher/pairs.hpp"

#include <algorithm>
#include <climits>

#include <annex/detail/arrays.hpp>
#include <annex/detail/device_array.hpp>
#include <annex/detail/error.hpp>
#include <annex/detail/parallel_for.hpp>
#include <annex/detail/point_rows.hpp>

#include "matcher/engine.hpp"
#include "matcher/search.hpp"

namespace annex {
namespace match {
namespace {

using detail::require;

// The tables of one slab of pairs take 80 MB at most, unless a single pair needs more.
constexpr size_t kSlabRows = size_t{1} << 21;
constexpr size_t kSlabPairs = 16384;

// The sets that some pair names; the others are left empty.
std::vector<Descriptors> acquireSets(const std::vector<SetOnDevice>& sets,
                                     const std::vector<cv::Vec2i>& pairs, Norm norm,
                                     bool needsPoints, Stream& stream) {
  std::vector<Descriptors> views(sets.size());
  const GpuMat* first = nullptr;
  for (const cv::Vec2i& pair : pairs) {
    for (const int i : pair.val) {
      const SetOnDevice& set = sets[i];
      if (views[i].rows.data != nullptr || set.descriptors.empty()) continue;
      validate(set.descriptors, norm, "a set");
      if (first == nullptr) first = &set.descriptors;
      requireAlike(set.descriptors, *first, "one set", "another");
      views[i] =
          descriptorsOf(detail::acquireInput(set.descriptors, stream, "BFMatcher: descriptors"));
      views[i].count = detail::acquireInput(set.count, stream, "BFMatcher: count").ptr<int>();
      if (!needsPoints) continue;
      views[i].points =
          detail::pointRowsOf(detail::acquireInput(set.keypoints, stream, "BFMatcher: keypoints"));
      require(views[i].points.rows == set.descriptors.rows, "BFMatcher: set ", i,
              " needs a CV_32F keypoint, starting with x and y, for each of its ",
              set.descriptors.rows, " descriptors");
    }
  }
  return views;
}

// A row of nine doubles per pair.
GpuMat acquireModels(const MatchGuide& guide, size_t pairs, Stream& stream) {
  require(guide.threshold > 0, "BFMatcher: the guide's threshold is ", guide.threshold,
          " but must be positive");
  const GpuMat& models = guide.models;
  const bool isOne = pairs == 1 && models.size() == cv::Size(3, 3) && models.type() == CV_64F &&
                     models.isContinuous();
  const bool isVector = isOne || (models.rows == 1 && models.channels() == 9);
  require(models.depth() == CV_64F &&
              static_cast<size_t>(isOne      ? 1
                                  : isVector ? models.cols
                                             : models.rows) == pairs &&
              (isVector || models.cols * models.channels() == 9),
          "BFMatcher: the guide must have a row of nine CV_64F for each of the ", pairs, " pairs");
  GpuMat rows = detail::acquireInput(models, stream, "BFMatcher: the guide");
  return isVector ? GpuMat(static_cast<int>(pairs), 9, CV_64F, rows.data) : rows;
}

PairLists allocateLists(GpuMatches& result, size_t pairs, int64_t queries, Stream& stream) {
  require(queries <= INT_MAX, "BFMatcher: the pairs have ", queries,
          " queries in all but the limit is ", INT_MAX, "; split them");
  const auto allocate = [&](GpuMat& mat, int64_t rows, int type) {
    return detail::Output(mat, {1, static_cast<int>(rows)}, type, stream, "BFMatcher: the matches")
        .mat();
  };
  return {detail::viewOf<PairRow>(allocate(result.pairs, static_cast<int64_t>(pairs), CV_32SC4)),
          detail::viewOf<MatchRow>(allocate(result.matches, queries, CV_32SC2)),
          detail::viewOf<float>(allocate(result.distances, queries, CV_32F))};
}

}  // namespace

void requireIndices(const std::vector<cv::Vec2i>& pairs, size_t sets) {
  for (size_t i = 0; i < pairs.size(); ++i) {
    for (const int index : pairs[i].val) {
      require(index >= 0 && static_cast<size_t>(index) < sets, "BFMatcher: pair ", i, " names set ",
              index, " but there are ", sets, " sets");
    }
  }
}

float checkedRatio(float ratio) {
  require(ratio > 0 && ratio <= 1, "BFMatcher: ratio is ", ratio,
          " but must be above 0 and at most 1");
  return ratio;
}

void matchPairs(int normType, const std::vector<SetOnDevice>& sets,
                const std::vector<cv::Vec2i>& pairs, const MatchGuide* guide,
                const MatchOptions& options, GpuMatches& result, Stream& stream) {
  requireIndices(pairs, sets.size());
  require(options.maxDistance >= 0, "BFMatcher: maxDistance is ", options.maxDistance,
          " but must not be negative");
  const Acceptance acceptance{checkedRatio(options.ratio), options.maxDistance,
                              options.ratioBothWays, guide == nullptr};
  const bool isMutual = options.mutual || options.ratioBothWays;
  const Norm norm = normOf(normType);
  const std::vector<Descriptors> views = acquireSets(sets, pairs, norm, guide != nullptr, stream);
  const auto rowsOf = [&](size_t pair, int side) -> size_t {
    return side == 0 || isMutual ? views[pairs[pair][side]].rows.rows : 0;
  };
  int64_t queries = 0;
  for (size_t pair = 0; pair < pairs.size(); ++pair)
    queries += static_cast<int64_t>(rowsOf(pair, 0));
  const GpuMat models =
      guide != nullptr && !pairs.empty() ? acquireModels(*guide, pairs.size(), stream) : GpuMat();
  const PairLists lists = allocateLists(result, pairs.size(), queries, stream);
  if (pairs.empty()) return;

  detail::Context& context = detail::contextOf(stream);
  const Engine engine = engineOf(context);
  const LinkSearch findTwo = engine.prepareLinks(context, views, norm, guide != nullptr);
  for (size_t first = 0, end = 0; first < pairs.size(); first = end) {
    size_t rows = 0;
    for (; end < pairs.size() && end - first < kSlabPairs && rows < kSlabRows; ++end)
      rows += rowsOf(end, 0) + rowsOf(end, 1);
    const detail::Array<Match> nearest(context, 2 * rows);
    const detail::Array<Key> ranks(context, rows);
    std::vector<Link> links[2];  // forward and back
    std::vector<PairTables> tables;
    size_t row = 0;
    for (size_t pair = first; pair < end; ++pair) {
      PairTables& both = tables.emplace_back(
          PairTables{pairs[pair][0], pairs[pair][1], {}, {}, ranks.data() + row});
      for (int side = 0; side < (isMutual ? 2 : 1); row += rowsOf(pair, side++)) {
        const View<Match> table{nearest.data() + 2 * row, 2 * sizeof(Match),
                                static_cast<int>(rowsOf(pair, side)), 2};
        (side == 0 ? both.forward : both.backward) = table;
        Guidance guidance{};
        if (guide != nullptr)
          guidance = {models.ptr<double>(static_cast<int>(pair)), guide->threshold,
                      guide->kind == MatchGuide::Kind::Epipolar, side == 1};
        Link link{pairs[pair][side], pairs[pair][1 - side], {}, {table, kNoRatio}, guidance};
        if (side == 1) link.forward = both.forward;
        link.acceptance = acceptance;
        links[side].push_back(link);
      }
    }
    findTwo(links[0]);
    if (isMutual) findTwo(links[1]);
    engine.listMatches(context, tables, acceptance, lists, static_cast<int>(first));
  }
}

}  // namespace match

void GpuMatches::download(std::vector<std::vector<cv::DMatch>>& lists, Stream& stream) const {
  const cv::Mat rows = detail::onHost(pairs, stream);
  detail::require(rows.empty() || (rows.type() == CV_32SC4 && rows.cols == 1),
                  "GpuMatches: pairs must come from the matcher");
  lists.assign(rows.rows, {});
  if (rows.empty()) return;
  const auto& last = *rows.ptr<match::PairRow>(rows.rows - 1);
  const cv::Mat indices = detail::onHost(matches.rowRange(0, last.first + last.count), stream);
  const cv::Mat values = detail::onHost(distances.rowRange(0, last.first + last.count), stream);
  detail::parallelFor(rows.rows, [&](int i) {
    const auto& pair = *rows.ptr<match::PairRow>(i);
    lists[i].reserve(pair.count);
    for (int row = pair.first; row < pair.first + pair.count; ++row)
      lists[i].emplace_back(indices.ptr<int>(row)[0], indices.ptr<int>(row)[1], pair.train,
                            values.at<float>(row));
  });
}

}  // namespace annex
