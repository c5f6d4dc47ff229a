// The two nearest among the train rows whose keypoints agree with a pair's geometry. Those are so
// few that a matrix product would be wasted.
#include <annex/detail/cuda/block.cuh>
#include <annex/detail/cuda/launch.cuh>

#include "matcher/cuda/guided.hpp"
#include "matcher/cuda/metrics.cuh"

namespace annex::match::cuda {
namespace {

using detail::kWarpSize;
using detail::threadIndex;

constexpr int kGridThreads = kWarpSize * kWarpSize;
constexpr int kMostCells = PointGrid::kMostSide * PointGrid::kMostSide;
constexpr int kCellsPerThread = kMostCells / kGridThreads;
constexpr int kSearchThreads = 128;

__device__ __forceinline__ Box warpBox(const Box& box) {
  return {{-detail::warpMax(-box.low.x), -detail::warpMax(-box.low.y)},
          {detail::warpMax(box.high.x), detail::warpMax(box.high.y)}};
}

// A block per set, which makes a counting sort. The order within a cell depends on scheduling, but
// the two nearest do not.
__global__ void __launch_bounds__(kGridThreads)
    gridKernel(const Descriptors* sets, PointGrid* grids) {
  __shared__ Point corners[kWarpSize][2];
  __shared__ int places[kMostCells];
  detail::awaitPreviousKernel();
  const Descriptors set = sets[blockIdx.x];
  PointGrid grid = grids[blockIdx.x];
  const auto forEachPoint = [&](auto visit) {
    for (int row = threadIndex(); row < set.size(); row += kGridThreads) {
      if (const Point point = set.pointAt(row); isFinite(point)) visit(point, row);
    }
    __syncthreads();
  };

  int* mine = places + threadIndex() * kCellsPerThread;
  for (int i = 0; i < kCellsPerThread; ++i) mine[i] = 0;
  forEachPoint([&](Point point, int /*row*/) { grid.box.add({point, point}); });
  grid.box = warpBox(grid.box);
  if (detail::laneIndex() == 0) {
    corners[detail::warpIndex()][0] = grid.box.low;
    corners[detail::warpIndex()][1] = grid.box.high;
  }
  __syncthreads();
  grid.box = warpBox({corners[detail::laneIndex()][0], corners[detail::laneIndex()][1]});

  forEachPoint([&](Point point, int /*row*/) { atomicAdd(&places[grid.cellOf(point)], 1); });
  int count = 0;
  for (int i = 0; i < kCellsPerThread; ++i) count += mine[i];
  const detail::BlockSums sums = detail::blockSums(count);
  for (int i = 0, start = sums.before; i < kCellsPerThread; ++i) {
    const int cell = threadIndex() * kCellsPerThread + i;
    if (cell < grid.cells()) grid.starts[cell] = start;
    start += mine[i];
    mine[i] = start - mine[i];
  }
  if (threadIndex() == 0) {
    grid.starts[grid.cells()] = sums.total;
    grids[blockIdx.x].box = grid.box;
  }
  __syncthreads();
  forEachPoint([&](Point point, int row) {
    grid.entries[atomicAdd(&places[grid.cellOf(point)], 1)] = {point, row};
  });
}

// A thread per query. The threads of a warp each look for their next candidate, and then measure
// together. The first 128 bytes of the query, which are all of a SIFT descriptor, stay in
// registers.
template <typename Metric>
__global__ void __launch_bounds__(kSearchThreads)
    searchKernel(const Link* links, const Descriptors* sets, const PointGrid* grids, Norm norm) {
  constexpr int kHeldPieces = 8;
  detail::awaitPreviousKernel();
  const Link& link = links[blockIdx.y];
  const Descriptors queries = sets[link.query];
  const View<const uint8_t> train = sets[link.train].rows;
  const int query = static_cast<int>(blockIdx.x) * kSearchThreads + threadIndex();
  if (query >= queries.rows.rows) return;
  const auto* mine = reinterpret_cast<const uint4*>(queries.rows.row(query));
  const int pieces = query < queries.size() ? divUp<int>(queries.rowBytes(), sizeof(uint4)) : 0;
  uint4 held[kHeldPieces];
#pragma unroll
  for (int i = 0; i < kHeldPieces; ++i) held[i] = i < pieces ? mine[i] : uint4{};

  Candidates candidates({link.guide, pieces > 0 ? queries.pointAt(query) : Point{NAN, NAN}},
                        grids[link.train]);
  TopTwo<Key> nearest{kNoMatch, kNoMatch};
  for (int row = candidates.next(); row >= 0; row = candidates.next()) {
    const auto* theirs = reinterpret_cast<const uint4*>(train.row(row));
    typename Metric::Sum sum = 0;
#pragma unroll
    for (int i = 0; i < kHeldPieces; ++i)
      sum = addPiece<Metric>(sum, held[i], i < pieces ? theirs[i] : uint4{});
    for (int i = kHeldPieces; i < pieces; ++i) sum = addPiece<Metric>(sum, mine[i], theirs[i]);
    nearest.add(keyOf(distanceOf(static_cast<float>(sum), norm), row));
  }
  link.table.write(query, nearest);
}

}  // namespace

GuidedSearch::GuidedSearch(detail::Context& context, const std::vector<Descriptors>& sets,
                           Norm norm)
    : context_(context), aligned_(context, sets), norm_(norm), sets_(context, aligned_.sets) {
  std::vector<PointGrid> grids;
  size_t cells = 0;
  size_t rows = 0;
  for (const Descriptors& set : sets) {
    grids.push_back({{}, PointGrid::sideFor(set.rows.rows), nullptr, nullptr});
    cells += grids.back().cells() + 1;
    rows += set.rows.rows;
  }
  starts_ = {context, cells};
  entries_ = {context, rows};
  cells = rows = 0;
  for (size_t i = 0; i < sets.size(); ++i) {
    grids[i].starts = starts_.data() + cells;
    grids[i].entries = entries_.data() + rows;
    cells += grids[i].cells() + 1;
    rows += sets[i].rows.rows;
  }
  grids_ = {context, grids};
  detail::launch(gridKernel, {dim3(sets.size()), kGridThreads}, detail::cudaStreamOf(context),
                 sets_.data(), grids_.data());
}

void GuidedSearch::run(const std::vector<Link>& links) const {
  int mostQueries = 0;
  for (const Link& link : links) mostQueries = greater(mostQueries, link.table.rows.rows);
  if (mostQueries == 0) return;
  const detail::Array<Link> uploaded(context_, links);
  const auto kernel = withMetric(norm_, largestOf(aligned_.sets).isFloat,
                                 [](auto metric) { return &searchKernel<decltype(metric)>; });
  detail::launch(kernel, {dim3(divUp(mostQueries, kSearchThreads), links.size()), kSearchThreads},
                 detail::cudaStreamOf(context_), uploaded.data(), sets_.data(), grids_.data(),
                 norm_);
}

}  // namespace annex::match::cuda
