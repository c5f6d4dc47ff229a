// The two nearest for many pairs of sets, with or without a guide.
#include "matcher/cpu/links.hpp"

#include <memory>
#include <numeric>

#include <opencv2/core.hpp>

#include <annex/detail/parallel_for.hpp>

#include "matcher/cpu/scan.hpp"

namespace annex::match::cpu {
namespace {

struct OwnedGrid {
  void build(const Descriptors& set) {
    std::vector<GridEntry> finite;
    for (int row = 0; row < set.size(); ++row) {
      const Point point = set.pointAt(row);
      if (!isFinite(point)) continue;
      finite.push_back({point, row});
      grid.box.add({point, point});
    }
    grid.side = PointGrid::sideFor(set.size());
    starts.resize(grid.cells() + 1);
    entries.resize(finite.size());
    for (const GridEntry& entry : finite) ++starts[grid.cellOf(entry.point)];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    for (const GridEntry& entry : finite) entries[--starts[grid.cellOf(entry.point)]] = entry;
    grid.starts = starts.data();
    grid.entries = entries.data();
  }

  PointGrid grid{};
  std::vector<int> starts;
  std::vector<GridEntry> entries;
};

// The queries whose result is needed. The other rows of the table get no match.
std::vector<int> neededQueries(const Link& link, int queries) {
  std::vector<char> isNeeded(queries, link.isBackward() ? 0 : 1);
  for (int row = 0; row < link.forward.rows; ++row) {
    const Match* two = link.forward.row(row);
    if (link.acceptance.passesForward(two)) isNeeded[two[0].train] = 1;
  }
  std::vector<int> needed;
  for (int query = 0; query < link.table.rows.rows; ++query) {
    if (query < queries && isNeeded[query] != 0) {
      needed.push_back(query);
    } else {
      link.table.write(query, {kNoMatch, kNoMatch});
    }
  }
  return needed;
}

void searchAll(Problem problem, const Link& link) {
  const std::vector<int> queries = neededQueries(link, problem.query.size());
  const auto count = static_cast<int>(queries.size());
  cv::Mat gathered;
  if (count < problem.query.size()) {
    gathered.create(count, problem.query.rowBytes(), CV_8U);
    for (int i = 0; i < count; ++i)
      std::copy_n(problem.query.rows.row(queries[i]), gathered.cols, gathered.ptr(i));
    problem.query.rows = {gathered.data, gathered.step, count, problem.query.rows.cols};
  }
  scan(problem, Collector(problem.norm, 2, FLT_MAX), [&](int i, std::vector<Key>& keys) {
    keys.resize(2, kNoMatch);
    link.table.write(queries[i], {keys[0], keys[1]});
  });
}

void searchGuided(const Problem& problem, const Link& link, const PointGrid& grid) {
  const std::vector<int> queries = neededQueries(link, problem.query.size());
  detail::parallelFor(static_cast<int>(queries.size()), [&](int i) {
    Candidates candidates({link.guide, problem.query.pointAt(queries[i])}, grid);
    TopTwo<Key> nearest{kNoMatch, kNoMatch};
    for (int row = candidates.next(); row >= 0; row = candidates.next()) {
      const float sum = sumOf(problem.query, queries[i], problem.train, row, problem.norm);
      nearest.add(keyOf(distanceOf(sum, problem.norm), row));
    }
    link.table.write(queries[i], nearest);
  });
}

}  // namespace

LinkSearch prepareLinks(detail::Context& /*context*/, const std::vector<Descriptors>& sets,
                        Norm norm, bool isGuided) {
  const auto grids = std::make_shared<std::vector<OwnedGrid>>(isGuided ? sets.size() : 0);
  detail::parallelFor(static_cast<int>(grids->size()), [&](int i) { (*grids)[i].build(sets[i]); });
  return [&sets, norm, grids](const std::vector<Link>& links) {
    const auto search = [&](int i) {
      const Link& link = links[i];
      const Problem problem{sets[link.query], sets[link.train], {}, norm};
      if (grids->empty()) return searchAll(problem, link);
      searchGuided(problem, link, (*grids)[link.train].grid);
    };
    // With enough links each gets one thread; otherwise each is spread over all.
    const auto count = static_cast<int>(links.size());
    if (count >= 4 * cv::getNumThreads()) return detail::parallelFor(count, search);
    for (int i = 0; i < count; ++i) search(i);
  };
}

}  // namespace annex::match::cpu
