// k-means for the few columns and many rows that frames have. cv::kmeans measures one distance at a
// time, which takes several times as long for such rows.
#pragma once

#include <cstdint>
#include <vector>

#include <opencv2/core.hpp>

namespace annex::hmm {

// A label per row: the best of several attempts, each of k-means++ (Arthur and Vassilvitskii, 2007)
// and at most so many of Lloyd's iterations. `count` must not exceed the rows.
std::vector<int> kMeans(const cv::Mat_<float>& rows, int count, int attempts, int iterations,
                        uint64_t seed);

}  // namespace annex::hmm
