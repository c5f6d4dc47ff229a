// Lists pairs of images, and orders them so that few images are needed at a time.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <opencv2/core.hpp>

namespace annex::collection {

// Indices of images, the lower first.
using Pairs = std::vector<cv::Vec2i>;

inline cv::Vec2i pairOf(int a, int b) { return {std::min(a, b), std::max(a, b)}; }

// Throws if that many pairs are too many.
void requirePairCount(int64_t count);

void addAllPairs(int images, Pairs& pairs);
// Each image with the `following` ones by name, and with those at twice, four times and so on that
// distance, up to `farthest`.
void addSequentialPairs(const std::vector<std::string>& names, int following, int farthest,
                        Pairs& pairs);
// Each of `queries` that has a position with the `count` nearest others. A position is a latitude,
// a longitude and an altitude.
void addNearbyPairs(const std::vector<std::optional<cv::Vec3d>>& positions,
                    const std::vector<int>& queries, int count, Pairs& pairs);

// Sorts them, and keeps each once.
void removeRepeats(Pairs& pairs);

// Puts the pairs between any two blocks of `blockSize` images together. Images that are paired
// share a block where they can, whatever their names.
void orderByBlocks(Pairs& pairs, int images, int blockSize);

// The connected groups, each from a breadth-first search, in the order of their lowest images.
std::vector<std::vector<int>> groupsOf(const Pairs& pairs, int images);

}  // namespace annex::collection
