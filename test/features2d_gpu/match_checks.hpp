#pragma once

#include <cmath>
#include <vector>

#include <gtest/gtest.h>
#include <opencv2/core.hpp>

namespace annex::test {

using Matches = std::vector<cv::DMatch>;
using MatchLists = std::vector<Matches>;

// Whole numbers below `end`. A low end makes many ties.
inline cv::Mat randomDescriptors(cv::RNG& random, int rows, int cols, int type, int end) {
  cv::Mat values(rows, cols, CV_8U);
  random.fill(values, cv::RNG::UNIFORM, 0, end);
  values.convertTo(values, type);
  return values;
}

// `tolerance` is relative, on the distances.
inline testing::AssertionResult sameMatches(const Matches& actual, const Matches& expected,
                                            float tolerance = 0) {
  if (actual.size() != expected.size()) {
    return testing::AssertionFailure()
           << actual.size() << " matches instead of " << expected.size();
  }
  for (size_t i = 0; i < actual.size(); ++i) {
    const cv::DMatch& a = actual[i];
    const cv::DMatch& e = expected[i];
    if (a.queryIdx != e.queryIdx || a.trainIdx != e.trainIdx || a.imgIdx != e.imgIdx ||
        !(std::abs(a.distance - e.distance) <= tolerance * e.distance)) {
      return testing::AssertionFailure()
             << "match " << i << " is " << a.queryIdx << "-" << a.imgIdx << ":" << a.trainIdx
             << " at " << a.distance << " instead of " << e.queryIdx << "-" << e.imgIdx << ":"
             << e.trainIdx << " at " << e.distance;
    }
  }
  return testing::AssertionSuccess();
}

inline testing::AssertionResult sameMatches(const MatchLists& actual, const MatchLists& expected,
                                            float tolerance = 0) {
  if (actual.size() != expected.size()) {
    return testing::AssertionFailure() << actual.size() << " lists instead of " << expected.size();
  }
  for (size_t i = 0; i < actual.size(); ++i) {
    if (testing::AssertionResult same = sameMatches(actual[i], expected[i], tolerance); !same) {
      return same << " in list " << i;
    }
  }
  return testing::AssertionSuccess();
}

inline Matches ratioTest(const MatchLists& ranked, float ratio) {
  Matches kept;
  for (const Matches& list : ranked) {
    if (list.size() >= 2 && list[0].distance < ratio * list[1].distance) kept.push_back(list[0]);
  }
  return kept;
}

}  // namespace annex::test
