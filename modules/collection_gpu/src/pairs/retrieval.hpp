// Finds the images that look alike, by VLAD over a vocabulary learned from the collection itself.
#pragma once

#include <functional>

#include <annex/core.hpp>

#include "pairs/schedule.hpp"

namespace annex::collection {

struct Retrieval {
  int images;
  std::function<cv::Mat(int image)> descriptorsOf;  // called from several threads
  int device;                                       // -1 for the CPU
  std::function<bool(int done)> progress;           // false cancels
};

// Pairs each of `queries` with the `neighbours` other images that look most like it. The result is
// the same on every back end. Returns false if it was cancelled.
bool addSimilarPairs(const Retrieval& job, const std::vector<int>& queries, int neighbours,
                     Pairs& pairs);

}  // namespace annex::collection
