// The plain data that the drivers of FAST and ORB give their kernels.
#pragma once

#include <annex/detail/context.hpp>
#include <annex/detail/image_plane.hpp>

#include "sift/types.hpp"

namespace annex::corners {

using detail::ImagePlane;
using detail::View;

// A place is y << 16 | x, so places rise row by row.
struct FastCorner {
  uint32_t place;
  int score;
};

struct FastSearch {
  ImagePlane image;
  View<const uint8_t> mask;
  int circle;  // its pixels: 8, 12 or 16
  int threshold;
  bool suppresses;
};

// Enqueues the search. `corners` must have room for all that there can be, and gets them by their
// places.
void findFastCorners(detail::Context& context, const FastSearch& search, FastCorner* corners,
                     int* count);

// A block of threads searches a tile of this size.
constexpr int kFastTileWidth = 64;
constexpr int kFastTileHeight = 32;

constexpr int kMostLevels = 64;
constexpr int kFramesPerLaunch = 8;
constexpr int kOrbBytes = 32;
constexpr int kOrbSamples = 512;

struct OrbLevel {
  int cols;
  int rows;
  float scale;
  int quota;  // of keypoints
  // Where it starts in the tables, among the tiles, and in a frame's pyramid and lists.
  int taps;
  int tiles;
  int pixels;
  int corners;
};

// All that depends only on the settings and the size of the image.
struct OrbPlan {
  int levelCount;
  int firstLevel;  // which is the image itself
  int edge;
  int threshold;
  int patchSize;
  int samplesPerTest;
  bool usesHarris;
  float blur[4];  // from the middle outward
  // The totals of a frame.
  int tiles;
  int pixels;
  int corners;
  int quota;
  // The tables hold the sample points as y * 65536 + x; the half-width of each row of the round
  // patch, from its middle; and for each level's columns and then rows, the first source index *
  // 512 + the second's weight in 256ths.
  const int* tables;
  OrbLevel levels[kMostLevels];
};

struct OrbFrame {
  ImagePlane image;
  View<const uint8_t> mask;
  sift::KeypointList keypoints;
  View<uint8_t> descriptors;  // may be null
};

enum class OrbWork {
  Describe,        // the keypoints that the frames hold
  Detect,          // at most each level's quota
  DetectWithTies,  // and all that tie with the last
};

// Enqueues the work on up to kFramesPerLaunch frames, whose lists have one capacity.
void runOrb(detail::Context& context, const OrbPlan& plan, const OrbFrame* frames, int count,
            OrbWork work);

}  // namespace annex::corners
