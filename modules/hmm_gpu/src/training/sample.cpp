#include "training/sample.hpp"

#include <random>

#include <annex/detail/parallel_for.hpp>
#include "quantile.hpp"

namespace annex::hmm {
namespace {

std::vector<double> knownValuesOf(const cv::Mat& rows, int column) {
  std::vector<double> values;
  for (int y = 0; y < rows.rows; ++y) {
    if (const float value = rows.at<float>(y, column); std::isfinite(value))
      values.push_back(value);
  }
  return values;
}

// About twice the deviation within the narrowest of the clusters that the values form, or infinity.
// It goes by the ranges that hold a twentieth of them each.
double spreadWithinClusters(const std::vector<double>& values) {
  constexpr size_t kMostValues = 512;
  std::vector<double> some;
  for (size_t i = 0; i < values.size(); i += 1 + values.size() / kMostValues)
    some.push_back(values[i]);
  std::sort(some.begin(), some.end());
  const size_t step = std::max<size_t>(some.size() / 20, 4);
  std::vector<double> ranges;
  for (size_t i = step; i < some.size(); ++i) {
    if (some[i] > some[i - step]) ranges.push_back(some[i] - some[i - step]);
  }
  return ranges.empty() ? HUGE_VAL : 20 * quantileOf(ranges, 0.1);
}

}  // namespace

cv::Mat scatteredRowsOf(const Corpus& corpus, int components, int seed) {
  const int64_t wanted = std::max<int64_t>(20000, int64_t{32} * components);
  const int64_t parts = std::min<int64_t>(wanted, corpus.frames());
  std::mt19937_64 random(seed);
  // One frame at random from each of as many equal parts.
  std::vector<int> indices(parts);
  for (int64_t part = 0; part < parts; ++part) {
    const int64_t first = corpus.frames() * part / parts;
    const auto length = static_cast<uint64_t>(corpus.frames() * (part + 1) / parts - first);
    indices[part] = static_cast<int>(first + static_cast<int64_t>(random() % length));
  }
  corpus.check({0, corpus.frames()}, 0);
  return corpus.gatheredOnHost(indices);
}

cv::Mat spreadsOf(const cv::Mat& rows) {
  // A floor of 1e-6 is then no finer than a float.
  constexpr double kLeastShareOfMedian = 6e-5;
  cv::Mat_<double> spreads(1, rows.cols, 1.0);
  detail::parallelFor(rows.cols, [&](int d) {
    std::vector<double> values = knownValuesOf(rows, d);
    if (values.empty()) return;
    const double median = quantileOf(values, 0.5);
    const double withinClusters = spreadWithinClusters(values);
    values.erase(std::remove(values.begin(), values.end(), median), values.end());
    for (double& value : values) value = std::abs(value - median);
    if (!values.empty()) {
      const double whole = quantileOf(values, 0.5);
      spreads(d) = std::max(std::min(whole, withinClusters),
                            kLeastShareOfMedian * std::max(std::abs(median), whole));
    } else if (median != 0) {
      spreads(d) = std::abs(median);
    }
  });
  return spreads;
}

Stretches::Stretches(const Corpus& corpus, int mostFrames) {
  constexpr int kLongestRun = 2048;
  constexpr int kLeastRuns = 16;
  const bool takesAll = corpus.frames() <= mostFrames;
  const int run = takesAll ? corpus.frames() : std::clamp(mostFrames / kLeastRuns, 1, kLongestRun);
  const int runs = takesAll ? 1 : mostFrames / run;
  const std::vector<int>& offsets = corpus.offsets();
  rows = corpus.runsOnHost(runs, run);
  for (int i = 0; i < runs; ++i) {
    const int first = corpus.frames() / runs * i;
    auto end = std::upper_bound(offsets.begin(), offsets.end(), first);
    for (int at = first; at < first + run; at += lengths.back())
      lengths.push_back(std::min(*end++, first + run) - at);
  }
}

Standardizer::Standardizer(const cv::Mat& rows) : columns_(rows.cols) {
  constexpr size_t kLeastToClip = 100;
  detail::parallelFor(rows.cols, [&](int d) {
    std::vector<double> values = knownValuesOf(rows, d);
    if (values.empty()) return;
    const auto count = static_cast<double>(values.size());
    const double clipped = values.size() < kLeastToClip ? 0 : std::max(0.001, 1.5 / count);
    Column& column = columns_[d];
    column.low = quantileOf(values, clipped);
    column.high = quantileOf(values, 1 - clipped);
    for (double& value : values) column.mean += value = std::clamp(value, column.low, column.high);
    column.mean /= count;
    double squares = 0;
    for (const double value : values) squares += (value - column.mean) * (value - column.mean);
    column.scale = column.low < column.high ? std::sqrt(count / squares) : 0;
  });
}

cv::Mat_<float> Standardizer::operator()(const cv::Mat& rows) const {
  cv::Mat_<float> result(rows.size());
  detail::parallelFor(rows.rows, [&](int y) {
    const auto* values = rows.ptr<float>(y);
    for (int d = 0; d < result.cols; ++d) {
      const Column& column = columns_[d];
      const double clipped = std::clamp<double>(values[d], column.low, column.high);
      result[y][d] =
          isMissing(values[d]) ? 0 : static_cast<float>((clipped - column.mean) * column.scale);
    }
  });
  return result;
}

}  // namespace annex::hmm
