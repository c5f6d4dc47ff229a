// Brute-force matching by the definitions, in doubles.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include <opencv2/core.hpp>

namespace annex::reference {

inline float distance(const double* a, const double* b, int size, int norm) {
  double sum = 0;
  for (int i = 0; i < size; ++i) {
    const double difference = a[i] - b[i];
    if (norm == cv::NORM_L1) {
      sum += std::abs(difference);
    } else if (norm == cv::NORM_L2 || norm == cv::NORM_L2SQR) {
      sum += difference * difference;
    } else {
      const int width = norm == cv::NORM_HAMMING ? 1 : 2;
      const int bits = static_cast<int>(a[i]) ^ static_cast<int>(b[i]);
      for (int shift = 0; shift < 8; shift += width)
        sum += (bits >> shift) % (1 << width) != 0 ? 1 : 0;
    }
  }
  return static_cast<float>(norm == cv::NORM_L2 ? std::sqrt(sum) : sum);
}

// For each query, every allowed train row, nearest first and then by index.
inline std::vector<std::vector<cv::DMatch>> rankAll(const cv::Mat_<double>& query,
                                                    const cv::Mat_<double>& train, int norm,
                                                    const cv::Mat& mask = {}) {
  std::vector<std::vector<cv::DMatch>> lists(query.rows);
  for (int q = 0; q < query.rows; ++q) {
    for (int t = 0; t < train.rows; ++t) {
      if (mask.empty() || mask.at<uchar>(q, t) != 0) {
        lists[q].emplace_back(q, t, 0, distance(query[q], train[t], query.cols, norm));
      }
    }
    std::sort(lists[q].begin(), lists[q].end(), [](const cv::DMatch& a, const cv::DMatch& b) {
      return std::pair(a.distance, a.trainIdx) < std::pair(b.distance, b.trainIdx);
    });
  }
  return lists;
}

}  // namespace annex::reference
