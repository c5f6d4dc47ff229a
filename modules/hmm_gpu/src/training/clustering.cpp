#include "training/clustering.hpp"

#include <numeric>
#include <random>

#include "training/kmeans.hpp"

namespace annex::hmm {
namespace {

constexpr int kMostBins = 128;

std::vector<cv::Range> windowsOf(const Stretches& frames, int width) {
  std::vector<cv::Range> windows;
  int first = 0;
  for (const int length : frames.lengths) {
    const int count = std::max(length / width, 1);
    const auto cut = [&](int i) { return first + static_cast<int>(int64_t{length} * i / count); };
    for (int i = 0; i < count; ++i) windows.emplace_back(cut(i), cut(i + 1));
    first += length;
  }
  return windows;
}

// `describe` fills a window's row of `width` zeros.
template <typename Describe>
std::vector<int> labelWindows(const std::vector<cv::Range>& windows, int width,
                              const Clustering& cluster, Describe describe) {
  cv::Mat_<float> rows(static_cast<int>(windows.size()), width, 0.0F);
  for (int i = 0; i < rows.rows; ++i) describe(windows[i], rows[i]);
  const std::vector<int> ofWindows = cluster(rows);
  std::vector<int> labels;
  for (int i = 0; i < rows.rows; ++i) labels.insert(labels.end(), windows[i].size(), ofWindows[i]);
  return labels;
}

// Each frame's bin: the rank of its symbol by frequency, with the rare ones together in the last.
// -1 for a missing symbol.
std::vector<int> binsOf(const cv::Mat& symbols, int symbolCount) {
  std::vector<int> counts(symbolCount);
  for (const int symbol : cv::Mat_<int>(symbols)) {
    if (symbol >= 0) ++counts[symbol];
  }
  std::vector<int> order(symbolCount);
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return counts[a] > counts[b]; });
  std::vector<int> binOf(symbolCount);
  for (int rank = 0; rank < symbolCount; ++rank) binOf[order[rank]] = std::min(rank, kMostBins - 1);
  std::vector<int> bins;
  for (const int symbol : cv::Mat_<int>(symbols)) bins.push_back(symbol >= 0 ? binOf[symbol] : -1);
  return bins;
}

// Square roots of frequencies all have about the same sampling noise.
void toRootFrequencies(float* counts, int bins) {
  const float total = std::accumulate(counts, counts + bins, 0.0F);
  for (int i = 0; i < bins; ++i)
    counts[i] = std::sqrt(total > 0 ? counts[i] / total : 1 / static_cast<float>(bins));
}

}  // namespace

std::vector<int> Clustering::operator()(const cv::Mat_<float>& rows) const {
  constexpr int kIterations = 10;
  if (count == 1 || rows.rows <= 1) return std::vector<int>(rows.rows);
  return kMeans(rows, std::min(count, rows.rows), isRough ? 1 : 2, isRough ? 2 : kIterations, seed);
}

std::vector<int> labelWindowsOfFeatures(const Stretches& frames, const cv::Mat_<float>& values,
                                        int width, const Clustering& cluster) {
  // Keeps the logarithm of a flat window near the others.
  constexpr double kAddedVariance = 0.01;
  return labelWindows(
      windowsOf(frames, width), 2 * values.cols, cluster, [&](cv::Range window, float* row) {
        for (int d = 0; d < values.cols; ++d) {
          double sum = 0;
          double squares = 0;
          for (int y = window.start; y < window.end; ++y) {
            sum += values(y, d);
            squares += values(y, d) * values(y, d);
          }
          const double mean = sum / window.size();
          const double variance = squares / window.size() - mean * mean;
          row[2 * d] = static_cast<float>(mean);
          row[2 * d + 1] = static_cast<float>(std::log(variance + kAddedVariance) / 2);
        }
      });
}

std::vector<int> labelWindowsOfSymbols(const Stretches& frames, int symbolCount, int width,
                                       const Clustering& cluster) {
  const std::vector<int> bins = binsOf(frames.rows, symbolCount);
  const int binCount = std::min(symbolCount, kMostBins);
  return labelWindows(windowsOf(frames, width), binCount, cluster,
                      [&](cv::Range window, float* row) {
                        for (int y = window.start; y < window.end; ++y) {
                          if (bins[y] >= 0) ++row[bins[y]];
                        }
                        toRootFrequencies(row, binCount);
                      });
}

std::vector<int> labelBySuccessors(const Stretches& frames, int symbolCount,
                                   const Clustering& cluster) {
  // A symbol has a row for each of these frames that holds it, so that rare ones do not take a
  // state.
  constexpr size_t kRows = 2000;
  std::vector<int> labels = binsOf(frames.rows, symbolCount);
  const int binCount = std::min(symbolCount, kMostBins);
  cv::Mat_<float> successors(binCount, binCount, 0.0F);
  for (size_t i = 1; i < labels.size(); ++i) {
    if (labels[i - 1] >= 0 && labels[i] >= 0) ++successors(labels[i - 1], labels[i]);
  }
  for (int bin = 0; bin < binCount; ++bin) toRootFrequencies(successors[bin], binCount);
  std::mt19937_64 random(cluster.seed);
  std::vector<int> chosen;
  cv::Mat_<float> rows;
  for (size_t i = 0; i < kRows; ++i) {
    const int bin = labels[random() % labels.size()];
    if (bin < 0) continue;
    chosen.push_back(bin);
    rows.push_back(cv::Mat(successors.row(bin)));
  }
  const std::vector<int> ofRows = cluster(rows);
  std::vector<int> ofBins(binCount, -1);
  for (size_t i = 0; i < chosen.size(); ++i) ofBins[chosen[i]] = ofRows[i];
  for (int& label : labels) label = label < 0 ? -1 : ofBins[label];
  return labels;
}

}  // namespace annex::hmm
