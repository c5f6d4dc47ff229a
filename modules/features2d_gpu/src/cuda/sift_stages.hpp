// SIFT's stages on the GPU. Each function enqueues one kernel.
#pragma once

#include <cstdint>

#include <annex/detail/cuda/runtime.hpp>

#include "sift_types.hpp"

namespace annex::sift::cuda {

// Zero when a call starts. The first two may pass Lists::size.
struct Counters {
  int extrema;
  int points;
  int described;
};

// Keypoints are sorted by counting them into this many columns of the image first.
constexpr int kBuckets = 63 * 1024;
constexpr uint16_t kMaskedOut = 0xffff;

// What passes from stage to stage, in no particular order.
struct Lists {
  Counters* counters;
  uint32_t* claimed;  // a bit per float of the scale space: an extremum has been recorded there
  int size;           // of each array below
  Extremum* extrema;
  Keypoint* points;
  uint32_t* weaknesses;  // of the points
  uint16_t* buckets;     // of the points, or kMaskedOut
  int* byBucket;         // work space of the sort
};

struct Blur {
  Plane result;
  Plane halved;  // if not null, also gets every second pixel of the result
  // Start at the bottom, where the previous kernel ended and its output is still in the L2 cache.
  bool backwards;
};

void convertToGrey(const Image& image, View<uint8_t> grey, cudaStream_t stream);
void resample(View<const uint8_t> grey, const Resampling& resampling, const Plane& result,
              cudaStream_t stream);
void blurDoubled(View<const uint8_t> grey, const Resampling& resampling, const Taps& taps,
                 const Blur& blur, cudaStream_t stream);
void blurPlane(const Plane& source, const Taps& taps, const Blur& blur, cudaStream_t stream);
void findExtrema(const ScaleSpace& space, int octave, const Thresholds& thresholds,
                 const Lists& lists, cudaStream_t stream);
void assignAngles(const ScaleSpace& space, bool upright, View<const uint8_t> mask,
                  const Lists& lists, cudaStream_t stream);
void select(const Lists& lists, int maxFeatures, const KeypointList& out, cudaStream_t stream);
void describe(const ScaleSpace& space, const KeypointList& keypoints, const DescriptorRows& out,
              Counters* counters, cudaStream_t stream);

}  // namespace annex::sift::cuda
