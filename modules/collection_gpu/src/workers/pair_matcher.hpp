// Matches and verifies a task's pairs.
#pragma once

#include <annex/geometry_gpu.hpp>

#include "workers/feature_cache.hpp"
#include "workers/worker.hpp"

namespace annex::collection {

// For one thread.
class PairMatcher {
 public:
  PairMatcher(const CollectionOptions& options, Stream stream, FeatureCache& cache);

  std::vector<PairResult> match(const MatchTask& task, const FeatureSource& source);

 private:
  struct Batch;

  void prepare(const Image& image, const FeatureSource& source, CachedImage& cached);
  std::vector<TwoViewGeometry> verify(const Batch& batch, cv::InputArray pairs,
                                      cv::InputArray matches, GpuMat& mask);
  void matchAndVerify(Batch& batch);
  void fitMovingMatches(Batch& batch);
  void addTensorMatches(Batch& batch);
  void addGuidedMatches(Batch& batch, MatchGuide::Kind kind);

  const CollectionOptions& options_;
  Stream stream_;
  FeatureCache& cache_;
  cv::Ptr<BFMatcher> matcher_ = BFMatcher::create();
};

}  // namespace annex::collection
