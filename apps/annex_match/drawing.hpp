// The pictures of annex_match.
#pragma once

#include <string>

#include "annex_match/verification.hpp"

namespace annex::apps {

// Both sides next to each other, with a line for each match whose `shown` is not 0, or for all if
// it is empty.
cv::Mat drawLines(const Side& query, const Side& train, const Matches& matches,
                  const std::vector<uchar>& shown);

// Both images with a dot per inlier. Some inliers, spread over A, also get their epipolar lines.
cv::Mat drawEpipolarLines(const Side& query, const Side& train, const Matches& matches,
                          const Verified& fit);

// Image A with a dot per match: blue if it agrees with the model, else orange.
cv::Mat drawVerdicts(const std::string& title, const Side& query, const Matches& matches,
                     const Verified& fit);

}  // namespace annex::apps
