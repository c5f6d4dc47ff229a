// The Oxford affine-covariant sequences, from the folder that ANNEX_TEST_DATA names.
#pragma once

#include <array>
#include <string>

#include <opencv2/core.hpp>

namespace annex::test {

inline const std::array<std::string, 4> kOxfordSequences{"graf", "boat", "wall", "leuven"};
constexpr int kOxfordViews = 6;

bool hasOxford();
// A path below the folder, such as "mosaic-4k.png".
cv::Mat oxfordImage(const std::string& name);
// Views count from 1.
cv::Mat oxfordView(const std::string& sequence, int view);
// From view 1 to `view`.
cv::Matx33d oxfordHomography(const std::string& sequence, int view);

}  // namespace annex::test
