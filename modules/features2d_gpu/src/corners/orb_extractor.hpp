// ORB's driver: checks the images, and gives them to the GPU's kernels or to OpenCV.
#pragma once

#include <annex/features2d_gpu.hpp>

#include "corners/orb_plan.hpp"

namespace annex::corners {

// It keeps the plan for the last size of image.
class OrbExtractor {
 public:
  explicit OrbExtractor(const OrbSettings& settings) : settings_(settings) { settings.validate(); }

  const OrbSettings& settings() const { return settings_; }

  void detect(cv::InputArray image, cv::InputArray mask, std::vector<cv::KeyPoint>& keypoints,
              cv::OutputArray descriptors, Stream& stream);
  void describe(cv::InputArray image, std::vector<cv::KeyPoint>& keypoints,
                cv::OutputArray descriptors, Stream& stream);
  // `masks` and `features` have an entry for each image.
  void detectAsync(const std::vector<cv::_InputArray>& images,
                   const std::vector<cv::_InputArray>& masks, GpuFeatures* features,
                   Stream& stream);

 private:
  void check(cv::InputArray image, cv::InputArray mask) const;
  // With keypoints that are given, those decide the number of levels.
  const OrbPlan& planFor(cv::Size size, int levels, Stream& stream);
  cv::Size margin() const;
  void runOpenCv(const cv::Mat& image, const cv::Mat& mask, std::vector<cv::KeyPoint>& keypoints,
                 cv::OutputArray descriptors, bool areGiven) const;
  void detectAsyncOnCpu(const std::vector<cv::_InputArray>& images,
                        const std::vector<cv::_InputArray>& masks, GpuFeatures* features,
                        Stream& stream) const;

  OrbSettings settings_;
  cv::Size plannedSize_;
  OrbPlan plan_{};
  GpuMat tables_;
};

}  // namespace annex::corners
