// SIFT's driver: checks the arguments, moves arrays and runs an Engine's stages.
#pragma once

#include <memory>
#include <vector>

#include <annex/features2d_gpu.hpp>

#include "sift/engine.hpp"

namespace annex::sift {

// For one thread at a time.
class Extractor {
 public:
  void detectAndCompute(const Params& params, cv::InputArray image, cv::InputArray mask,
                        std::vector<cv::KeyPoint>& keypoints, cv::OutputArray descriptors,
                        Stream& stream);
  void detectAndComputeAsync(const Params& params, cv::InputArray image, cv::InputArray mask,
                             GpuFeatures& features, int capacity, Stream& stream);
  GpuFeatures detectAndComputeOnDevice(const Params& params, cv::InputArray image,
                                       cv::InputArray mask, Stream& stream);
  void compute(const Params& params, cv::InputArray image,
               const std::vector<cv::KeyPoint>& keypoints, cv::OutputArray descriptors,
               Stream& stream);

 private:
  void prepare(const Plan& plan, int listSize, Stream& stream);
  // For lists of `listSize` entries that were too short.
  void growLists(int listSize, int needed);
  void findKeypoints(const Params& params, const GpuMat& image, const GpuMat& mask,
                     const KeypointList& out);
  // Enqueues the computation of the descriptors. If `descriptors` is a device array they are
  // written there. Otherwise they are written to the returned array of bytes.
  GpuMat describe(const Params& params, const KeypointList& keypoints, int count,
                  cv::OutputArray descriptors, Stream& stream);

  Planner planner_;
  std::unique_ptr<Engine> engine_;
  int device_ = -1;
  int nextCapacity_ = 0;                   // for detectAndComputeOnDevice(), from the images before
  double listEntriesPerPixel_ = 1.0 / 64;  // photographs need a sixth of this; it grows on demand
};

// The parameters of an object from SIFT::create().
Params paramsOf(const SIFT& sift);
cv::Ptr<SIFT> siftWith(const Params& params);

}  // namespace annex::sift
