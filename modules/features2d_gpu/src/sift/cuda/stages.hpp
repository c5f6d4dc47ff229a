// SIFT's stages on the GPU. Each function enqueues one kernel.
#pragma once

#include <cstdint>

#include <annex/detail/cuda/graph.hpp>

#include "sift/types.hpp"

namespace annex::sift::cuda {

using detail::LaunchQueue;

// The extrema of the first octave have a list of their own, so that they get their angles while the
// later octaves are still being built.
constexpr int kExtremaLists = 2;
ANNEX_HD int extremaListOf(int octave) { return lesser(octave, 1); }

// The cost of a descriptor varies fourfold with the keypoint's layer. The points are listed in
// groups of falling cost, so that the GPU does not end on a few expensive ones.
constexpr int kCostGroups = 3;

// All are zero when a call starts. A count may exceed the size of its list.
struct Counters {
  ANNEX_HD int neededListSize() const { return greater(extrema[0] + extrema[1], points); }

  int extrema[kExtremaLists];
  int points;
  int inGroup[kCostGroups];
  int described;
};

// The first step of sorting the keypoints is a counting sort by x into this many buckets.
constexpr int kBuckets = 63 * 1024;
constexpr uint16_t kMaskedOut = 0xffff;

// The lists that one stage fills for the next. Their entries are in no particular order.
struct Lists {
  Counters* counters;
  uint32_t* claimed;  // a bit per float of the scale space, set where an extremum was recorded
  int size;           // of each list below
  Extremum* extrema;  // one list after the other
  Keypoint* points;
  uint32_t* weaknesses;  // of the points
  uint16_t* buckets;     // of the points, or kMaskedOut
  int* byBucket;         // work space of the sort
  int* places;           // of the points in the sorted list
  int* byGroup;          // the points' indices, in a list per cost group

  ANNEX_HD Extremum* extremaOf(int list) const { return extrema + detail::offsetOf(list, size); }
  ANNEX_HD int* pointsOf(int group) const { return byGroup + detail::offsetOf(group, size); }
};

struct Blur {
  Plane result;
  Plane halved;  // if not null, also gets every second pixel of the result
  // Start at the bottom, where the previous kernel ended and its output is still in the L2 cache.
  bool backwards;
  bool isInFirstOctave;
};

void convertToGrey(const Image& image, View<uint8_t> grey, cudaStream_t stream);
void resample(View<const uint8_t> grey, const Resampling& resampling, const Plane& result,
              cudaStream_t stream);
void blurDoubled(View<const uint8_t> grey, const Resampling& resampling, const Taps& taps,
                 const Blur& blur, const LaunchQueue& queue);
void blurPlane(const Plane& source, const Taps& taps, const Blur& blur, const LaunchQueue& queue);
void findExtrema(const ScaleSpace& space, int octave, const Thresholds& thresholds,
                 const Lists& lists, const LaunchQueue& queue);
void assignAngles(const ScaleSpace& space, int list, bool upright, const Lists& lists,
                  const LaunchQueue& queue);
void applyMask(View<const uint8_t> mask, const Lists& lists, cudaStream_t stream);
void select(const Lists& lists, int maxFeatures, const KeypointList& out, cudaStream_t stream);
// The keypoints are the caller's if `lists` has size 0, and otherwise those of select(), which
// drops none if there are at most `mostKept`.
void describe(const ScaleSpace& space, const KeypointList& keypoints, const DescriptorRows& out,
              int mostKept, const Lists& lists, cudaStream_t stream);

}  // namespace annex::sift::cuda
