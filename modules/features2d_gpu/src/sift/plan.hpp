// Turns SIFT's parameters and an image size into planes, filters and thresholds.
#pragma once

#include <cstddef>
#include <tuple>
#include <vector>

#include "sift/types.hpp"

namespace annex::sift {

struct Params {
  int maxFeatures = 0;
  int layers = 3;
  double contrastThreshold = 0.04;
  double edgeThreshold = 10;
  double sigma = 1.6;
  bool byteDescriptors = false;
  bool preciseUpscale = false;
  double imageScale = 2;
  double filterScale = 1;
  bool root = false;
  bool upright = false;
  bool preferLarge = false;
};

// Throws if a parameter is out of range.
void validate(const Params& params);

struct Plan {
  ScaleSpace space{};  // without its memory
  size_t floats = 0;   // in all planes
  // filters[0] makes the first plane from the image; filters[i] makes layer i from layer i - 1.
  std::vector<Taps> filters;
  Thresholds thresholds{};
};

// As many octaves as can hold an extremum.
constexpr int kAllOctaves = -1;

// Keeps the last filters, because computing them takes as long as blurring a small image on a GPU.
class Planner {
 public:
  Plan plan(const Params& params, int width, int height, double imageScale, int octaves);

 private:
  const std::vector<Taps>& filtersFor(double sigma, int layers, double imageScale);

  std::tuple<double, int, double> filtersKey_;
  std::vector<Taps> filters_;
};

}  // namespace annex::sift
