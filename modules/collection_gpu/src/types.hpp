// The data that the driver, the workers and the database exchange.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <opencv2/core.hpp>

#include "camera.hpp"

namespace annex::collection {

constexpr int kKeypointColumns = 6;
constexpr int kDescriptorColumns = 128;
// COLMAP's mapper ignores a pair with fewer.
constexpr int kLeastMatches = 15;

using Warnings = std::vector<std::string>;

struct Photo {
  std::string name;  // below the folder
  std::string path;
  std::string maskPath;  // may be empty
  uint64_t bytes = 0;
};

// Hashes that tell whether a photograph or its mask has changed.
struct Fingerprint {
  int64_t tail = 0;  // of the last 64 KiB
  int64_t head = 0;  // of the size and of the tags before that; 0 if unknown

  bool agreesWith(const Fingerprint& other) const {
    return tail == other.tail && (head == other.head || head == 0 || other.head == 0);
  }
};

// As COLMAP stores them: pixel centres are at halves, in the photograph's full size.
struct Features {
  cv::Mat keypoints;  // x, y and a 2 x 2 affine shape
  cv::Mat descriptors;

  size_t bytes() const { return keypoints.total() * sizeof(float) + descriptors.total(); }
};

struct Extraction {
  std::string damage;  // why the photograph is left out; empty if it is not
  bool hasMorePictures = false;
  Shot shot;
  Features features;
};

// A photograph in the database.
struct Image {
  int id = 0;
  std::string name;
  Camera camera;
};

// The first image of a pair has the lower id.
struct MatchTask {
  std::vector<Image> images;
  std::vector<cv::Vec2i> pairs;
};

// Matches that are at the same place in both images.
struct Stillness {
  int count = 0;
  // If true, the pair also has matches that move, and only those were kept. If false and `count` is
  // not 0, the pair was verified by the still ones.
  bool isBackdrop = false;
};

struct PairResult {
  std::vector<cv::Vec2i> matches;
  std::vector<cv::Vec2i> inliers;
  // From the guided search. They become inliers only after a third view has been asked.
  std::vector<cv::Vec2i> candidates;
  PairGeometry geometry;
  Stillness stillness;

  // Adds to the inliers, whose keypoints they must not use, and to the matches, in which they
  // replace any outlier with the same keypoint.
  void accept(const std::vector<cv::Vec2i>& more);
  size_t bytes() const {
    return sizeof *this + sizeof(cv::Vec2i) * (matches.size() + inliers.size() + candidates.size());
  }
};

// Marks the keypoints that some matches use.
class UsedKeypoints {
 public:
  explicit UsedKeypoints(const std::vector<cv::Vec2i>& matches);
  bool touch(const cv::Vec2i& match) const { return has(0, match[0]) || has(1, match[1]); }

 private:
  bool has(int side, size_t keypoint) const {
    return keypoint < isUsed_[side].size() && isUsed_[side][keypoint] != 0;
  }

  std::vector<char> isUsed_[2];
};

}  // namespace annex::collection
