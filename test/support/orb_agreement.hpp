// How two lists of ORB features agree, whatever their order.
#pragma once

#include <map>

#include "support/agreement.hpp"

namespace annex::test {

struct OrbAgreement {
  OrbAgreement(const Features& ours, const Features& theirs) {
    const auto keyOf = [](const cv::KeyPoint& point) {
      return std::tuple(point.octave, point.pt.y, point.pt.x, point.size);
    };
    std::map<decltype(keyOf({})), int> rows;
    for (const cv::KeyPoint& point : theirs.keypoints) rows.emplace(keyOf(point), rows.size());
    double same = 0;
    for (int i = 0; i < ours.descriptors.rows; ++i) {
      const auto row = rows.find(keyOf(ours.keypoints[i]));
      if (row == rows.end()) continue;
      const cv::KeyPoint& other = theirs.keypoints[row->second];
      if (std::abs(other.angle - ours.keypoints[i].angle) > 1e-3 ||
          std::abs(other.response - ours.keypoints[i].response) > 1e-5 * std::abs(other.response))
        continue;
      const double bits =
          cv::norm(ours.descriptors.row(i), theirs.descriptors.row(row->second), cv::NORM_HAMMING);
      ++same;
      descriptors += bits <= 4 ? 1 : 0;
      meanBits += bits;
    }
    keypoints =
        same / static_cast<double>(std::max(ours.keypoints.size(), theirs.keypoints.size()));
    descriptors /= same;
    meanBits /= same;
  }

  double keypoints = 0;    // the share of the longer list that the other has too
  double descriptors = 0;  // the share of those that are within 4 bits
  double meanBits = 0;
};

}  // namespace annex::test
