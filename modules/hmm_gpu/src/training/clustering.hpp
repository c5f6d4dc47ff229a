// Ways to label frames with states before there is a model. A label of -1 is none.
#pragma once

#include "training/sample.hpp"

namespace annex::hmm {

struct Clustering {
  int count;
  int seed;
  // Stops near the random start, so that seeds lead to different clusters.
  bool isRough;

  // A label per row, by k-means. With fewer rows than clusters, the last are empty.
  std::vector<int> operator()(const cv::Mat_<float>& rows) const;
};

// Labels windows of about `width` frames by the means and deviations of their standardized
// `values`.
std::vector<int> labelWindowsOfFeatures(const Stretches& frames, const cv::Mat_<float>& values,
                                        int width, const Clustering& cluster);

// Labels them by the frequencies of their symbols.
std::vector<int> labelWindowsOfSymbols(const Stretches& frames, int symbolCount, int width,
                                       const Clustering& cluster);

// Gives one label to the symbols that are followed by similar ones, such as the vowels of a text.
std::vector<int> labelBySuccessors(const Stretches& frames, int symbolCount,
                                   const Clustering& cluster);

}  // namespace annex::hmm
