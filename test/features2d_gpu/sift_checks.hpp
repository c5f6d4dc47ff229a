#pragma once

#include <gtest/gtest.h>

#include <annex/features2d_gpu.hpp>

#include "support/agreement.hpp"

namespace annex::test {

// Rounding decides whether a borderline extremum or peak counts, so 1% may differ.
inline testing::AssertionResult agrees(const Features& ours, const Features& theirs) {
  const Agreement agreement = agreementOf(ours, theirs);
  if (agreement.keypoints >= 0.99 && agreement.descriptors >= 0.99)
    return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << "of " << ours.keypoints.size() << " and " << theirs.keypoints.size() << " keypoints "
         << agreement.keypoints << " pair up, with " << agreement.descriptors
         << " of their descriptors close";
}

inline cv::Ptr<SIFT> byteSift(int nfeatures = 0) {
  return SIFT::create(nfeatures, 3, 0.04, 10, 1.6, CV_8U);
}

}  // namespace annex::test
