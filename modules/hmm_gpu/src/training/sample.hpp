// What the first parameters are estimated from.
#pragma once

#include "corpus.hpp"

namespace annex::hmm {

// Rows drawn evenly from all frames, and enough of them to cluster for so many components. It
// checks every frame on the way.
cv::Mat scatteredRowsOf(const Corpus& corpus, int components, int seed);

// Each column's median distance from its median, among the values that differ from that. So neither
// outliers nor a majority of equal values hide it. If its clusters are narrower, their spread
// counts. A constant column gets its magnitude, or 1.
cv::Mat spreadsOf(const cv::Mat& rows);

// Runs of neighbouring frames from all over a corpus, or all of a small one.
struct Stretches {
  Stretches() = default;
  Stretches(const Corpus& corpus, int mostFrames);

  cv::Mat rows;
  std::vector<int> lengths;
};

// Brings features to a common scale. The most extreme values of a column are clipped first, so that
// they set neither its scale nor a cluster.
class Standardizer {
 public:
  explicit Standardizer(const cv::Mat& rows);

  // A missing value becomes 0, which is the mean.
  cv::Mat_<float> operator()(const cv::Mat& rows) const;

 private:
  struct Column {
    double low = 0;
    double high = 0;
    double mean = 0;
    double scale = 0;
  };
  std::vector<Column> columns_;
};

}  // namespace annex::hmm
