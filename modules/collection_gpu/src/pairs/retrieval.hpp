// Finds the images that look alike, by VLAD over a vocabulary learned from the collection itself.
// The results are the same on every back end.
#pragma once

#include <functional>
#include <optional>

#include <annex/core.hpp>

namespace annex::collection {

struct Retrieval {
  int images;
  std::function<cv::Mat(int image)> descriptorsOf;  // called from several threads
  int device;                                       // -1 for the CPU
  std::function<bool(int done)> progress;           // false cancels
};

// A row per image, or nothing if it was cancelled.
std::optional<cv::Mat> signaturesOf(const Retrieval& job);

// For each of `queries`, up to `count` others among `candidates`, the most alike first.
std::vector<std::vector<int>> mostAlike(const cv::Mat& signatures, const std::vector<int>& queries,
                                        const std::vector<int>& candidates, int count, int device);

}  // namespace annex::collection
