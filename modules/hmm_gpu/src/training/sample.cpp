#include "training/sample.hpp"

#include <random>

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

}  // namespace

cv::Mat scatteredRowsOf(const Corpus& corpus, int components, int seed) {
  const int64_t wanted = std::max<int64_t>(20000, int64_t{32} * components);
  std::mt19937_64 random(seed);
  cv::Mat sample(static_cast<int>(std::min<int64_t>(wanted, corpus.frames())), corpus.block().cols,
                 CV_32F);
  int taken = 0;
  int left = corpus.frames();
  corpus.forEachFrame([&](int, int, const void* x) {
    if (static_cast<int>(random() % left--) < sample.rows - taken)
      std::memcpy(sample.ptr(taken++), x, sample.cols * sizeof(float));
  });
  return sample;
}

cv::Mat spreadsOf(const cv::Mat& rows) {
  // A floor of 1e-6 is then no finer than a float.
  constexpr double kLeastShareOfMedian = 6e-5;
  cv::Mat_<double> spreads(1, rows.cols, 1.0);
  for (int d = 0; d < rows.cols; ++d) {
    std::vector<double> values = knownValuesOf(rows, d);
    if (values.empty()) continue;
    const double median = quantileOf(values, 0.5);
    values.erase(std::remove(values.begin(), values.end(), median), values.end());
    for (double& value : values) value = std::abs(value - median);
    if (!values.empty()) {
      spreads(d) = std::max(quantileOf(values, 0.5), kLeastShareOfMedian * std::abs(median));
    } else if (median != 0) {
      spreads(d) = std::abs(median);
    }
  }
  return spreads;
}

Stretches::Stretches(const Corpus& corpus, int mostFrames) {
  constexpr int kLongestRun = 2048;
  constexpr int kLeastRuns = 16;
  const bool takesAll = corpus.frames() <= mostFrames;
  const int run = takesAll ? corpus.frames() : std::clamp(mostFrames / kLeastRuns, 1, kLongestRun);
  const int runs = takesAll ? 1 : mostFrames / run;
  const std::vector<int>& offsets = corpus.offsets();
  for (int i = 0; i < runs; ++i) {
    const auto first = static_cast<int>(int64_t{corpus.frames()} * i / runs);
    rows.push_back(corpus.rowsOnHost({first, first + run}));
    auto end = std::upper_bound(offsets.begin(), offsets.end(), first);
    for (int at = first; at < first + run; at += lengths.back())
      lengths.push_back(std::min(*end++, first + run) - at);
  }
}

Standardizer::Standardizer(const cv::Mat& rows) : columns_(rows.cols) {
  constexpr size_t kLeastToClip = 100;
  for (int d = 0; d < rows.cols; ++d) {
    std::vector<double> values = knownValuesOf(rows, d);
    if (values.empty()) continue;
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
  }
}

cv::Mat_<float> Standardizer::operator()(const cv::Mat& rows) const {
  cv::Mat_<float> result(rows.size(), 0.0F);
  for (int y = 0; y < rows.rows; ++y) {
    for (int d = 0; d < rows.cols; ++d) {
      const Column& column = columns_[d];
      const float value = rows.at<float>(y, d);
      if (isMissing(value)) continue;
      result(y, d) = static_cast<float>(
          (std::clamp<double>(value, column.low, column.high) - column.mean) * column.scale);
    }
  }
  return result;
}

}  // namespace annex::hmm
