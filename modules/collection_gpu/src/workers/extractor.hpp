// From a photograph's file to its features.
#pragma once

#include <annex/detail/pool.hpp>

#include "plan.hpp"
#include "types.hpp"
#include "workers/allowance.hpp"
#include "workers/feature_cache.hpp"

namespace annex::collection {

class HardwareJpeg;

// For several threads, which read and decode side by side and take turns with a few SIFT objects.
class Extractor {
 public:
  Extractor(const CollectionOptions& options, int device, const Budget& budget, int cores,
            FeatureCache& cache);

  // As Worker::extract(). The descriptors also stay in the cache.
  Extraction extract(const Photo& photo, uint64_t jpegBytes);
  // Frees the work space.
  void release();

 private:
  struct Lane {
    Stream stream;
    cv::Ptr<SIFT> sift;
  };
  struct Pixels;

  void chooseDecoder(uint64_t jpegBytes);
  GpuMat decodeOnGpu(std::string_view file, cv::Size size) const;
  Pixels decode(const std::string& file);
  Features describe(const Photo& photo, Pixels& pixels);

  const CollectionOptions& options_;
  int device_;
  Budget budget_;
  int cores_;
  FeatureCache& cache_;
  Allowance decoding_;
  detail::Pool<Lane> lanes_;
  std::once_flag decoderChosen_;
  std::shared_ptr<HardwareJpeg> hardware_;
};

}  // namespace annex::collection
