// The plain data that SIFT's driver and both of its back ends share.
#pragma once

#include <cstddef>
#include <cstdint>

#include <annex/detail/view.hpp>

namespace annex::sift {

using detail::clamped;
using detail::divUp;
using detail::greater;
using detail::lesser;
using detail::roundUp;
using detail::View;

constexpr int kMaxOctaves = 18;  // the largest image halves down to one pixel
constexpr int kMaxRadius = 128;
constexpr int kBorder = 5;  // no extremum lies this close to an edge
constexpr int kAngleBins = 36;
constexpr int kDescriptorSize = 128;

// The layout of cv::KeyPoint.
struct Keypoint {
  float x;
  float y;
  float size;
  float angle;
  float response;
  int octave;  // byte 0 the signed octave, byte 1 the layer, byte 2 the offset in scale
  int classId;
};

// A refined extremum of the difference of Gaussians: a keypoint without its angle.
struct alignas(16) Extremum {
  float x;
  float y;
  float size;
  float response;
  int octave;
  int col;  // the nearest pixel of its octave
  int row;
  float scale;  // sigma, in those pixels
};

// The layout of GpuFeatures::count.
struct Counts {
  int stored;
  int found;
  int neededListSize;  // 0 unless the back end's own lists overflowed
};

struct KeypointList {
  Keypoint* items;
  int capacity;
  Counts* counts;
};

struct DescriptorRows {
  View<uint8_t> rows;
  bool asFloat;
  bool root;
};

struct Image {
  View<const uint8_t> pixels;
  int channels;
};

// Half of a symmetric filter, from the centre outwards; zero beyond `radius`.
struct Taps {
  int radius;
  float weights[kMaxRadius + 1];
};

struct Plane {
  float* data;
  int width;
  int height;
  int pitch;  // in floats; a multiple of 32

  ANNEX_HD size_t area() const { return static_cast<size_t>(pitch) * height; }
  ANNEX_HD float* row(int y) const { return data + static_cast<size_t>(pitch) * y; }
};

// Pixel x of the first octave is the image at x * step + origin, and so for y.
struct Resampling {
  float step;
  float origin;
};

// The Gaussian scale space: layers + 3 planes per octave, all in one array.
struct ScaleSpace {
  struct Octave {
    size_t offset;
    int width;
    int height;
    int pitch;
  };

  float* data;
  int layers;
  int octaveCount;
  int firstOctave;  // the number that keypoints give to octave 0: -1 if the image was doubled
  Resampling resampling;
  // Keypoints are reported at x * resampling.step + this. For a doubled image it is 0 as in
  // OpenCV, whatever resampling.origin is.
  float reportedOrigin;
  Octave octaves[kMaxOctaves];

  ANNEX_HD Plane plane(int octave, int layer) const {
    const Octave& o = octaves[octave];
    return {data + o.offset + static_cast<size_t>(o.pitch) * o.height * layer, o.width, o.height,
            o.pitch};
  }
  ANNEX_HD int octaveOf(int packed) const { return (((packed & 255) ^ 128) - 128) - firstOctave; }
  ANNEX_HD Plane planeOf(int packed) const { return plane(octaveOf(packed), (packed >> 8) & 255); }
};

struct Thresholds {
  float pixel;  // on the difference of Gaussians before refinement, in grey levels
  float contrast;
  float edge;
  float sigma;
  bool weighsBySize;  // the response is the contrast times the size
};

}  // namespace annex::sift
