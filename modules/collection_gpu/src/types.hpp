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

// COLMAP's numbers.
enum class Configuration : int {
  Failed = 0,
  Calibrated = 2,
  Uncalibrated = 3,
  PlanarOrPanoramic = 6,
  Watermark = 7
};

// A matrix that was not found is 0.
struct PairGeometry {
  Configuration configuration = Configuration::Failed;
  cv::Matx33d fundamental;
  cv::Matx33d essential;
  cv::Matx33d homography;
};

struct PairResult {
  std::vector<cv::Vec2i> matches;
  std::vector<cv::Vec2i> inliers;
  PairGeometry geometry;
};

}  // namespace annex::collection
