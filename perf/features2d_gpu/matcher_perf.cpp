#include <annex/features2d_gpu.hpp>

#include "features2d_gpu/benchmarks.hpp"
#include "support/timing.hpp"

namespace annex::perf {
namespace {

using benchmark::Counter;
using benchmark::State;
using MatchLists = std::vector<std::vector<cv::DMatch>>;

// Set `index` of five that do not overlap.
cv::Mat siftDescriptors(int index, int rows, int type) {
  const cv::Mat& all = photograph("mosaic-4k.png").byOpenCv.descriptors;
  cv::Mat set(rows, all.cols, type);
  for (int row = 0; row < rows; ++row) all.row(5 * row + index).convertTo(set.row(row), type);
  return set;
}

void countOperations(State& state, double pairs) {
  state.counters["operations"] = Counter(2 * 128 * pairs, Counter::kIsIterationInvariantRate);
}

void twoNearest(State& state, Stream& stream, int rows, int type) {
  const cv::Mat query = siftDescriptors(0, rows, type);
  const cv::Mat train = siftDescriptors(1, rows, type);
  const GpuMat deviceQuery(query, stream);
  const GpuMat deviceTrain(train, stream);
  const auto matcher = BFMatcher::create();
  GpuMat table;
  measureOnStream(state, stream, [&] {
    matcher->knnMatchAsync(deviceQuery, deviceTrain, table, 2, cv::noArray(), stream);
  });
  countOperations(state, static_cast<double>(rows) * rows);

  constexpr int kChecked = 128;
  MatchLists ours;
  MatchLists theirs;
  BFMatcher::convert(table.rowRange(rows - kChecked, rows), ours, stream);
  cv::BFMatcher().knnMatch(query.rowRange(rows - kChecked, rows), train, theirs, 2);
  for (int q = 0; q < kChecked; ++q) {
    check(ours[q].at(0).trainIdx == theirs[q][0].trainIdx &&
              ours[q].at(1).trainIdx == theirs[q][1].trainIdx,
          "the matches are not OpenCV's");
  }
}

// Floats, for which OpenCV is faster than for bytes.
void twoNearestByOpenCv(State& state, int rows) {
  const cv::Mat query = siftDescriptors(0, rows, CV_32F);
  const cv::Mat train = siftDescriptors(1, rows, CV_32F);
  MatchLists lists;
  measureByClock(state, [&] {
    lists.clear();
    cv::BFMatcher().knnMatch(query, train, lists, 2);
  });
  countOperations(state, static_cast<double>(rows) * rows);
}

void manyPairs(State& state, Stream& stream) {
  constexpr int kRows = 4096;
  const int count = stream.backend() == Backend::CUDA ? 1000 : 2;
  std::vector<cv::Mat> sets(5);
  for (int i = 0; i < 5; ++i) sets[i] = siftDescriptors(i, kRows, CV_8U);
  std::vector<cv::Vec2i> pairs(count);
  for (int i = 0; i < count; ++i) pairs[i] = {i % 5, (i + 1) % 5};
  const auto matcher = BFMatcher::create();
  MatchLists lists;
  measureByClock(state, [&] { matcher->ratioMatchPairs(sets, pairs, lists, 0.8F, stream); });
  std::vector<cv::DMatch> alone;
  matcher->ratioMatch(sets[pairs.back()[0]], sets[pairs.back()[1]], alone);
  check(lists.back().size() == alone.size(), "the last pair's matches are wrong");
  state.counters["pairs"] = Counter(count, Counter::kIsIterationInvariantRate);
}

}  // namespace

void addMatcherBenchmarks() {
  for (const int rows : {2048, 16384}) {
    const std::string name = "bfmatch/" + std::to_string(rows);
    addOnBackends(name,
                  [=](State& state, Stream& stream) { twoNearest(state, stream, rows, CV_8U); });
    add(name + "/opencv", [=](State& state) { twoNearestByOpenCv(state, rows); });
  }
  addOnBackends("bfmatch/16384-float",
                [](State& state, Stream& stream) { twoNearest(state, stream, 16384, CV_32F); });
  addOnBackends("bfmatch/pairs-4096", manyPairs);
}

}  // namespace annex::perf
