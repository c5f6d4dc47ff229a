// The arrays inside GpuFeatures.
#pragma once

#include <functional>
#include <vector>

#include <annex/features2d_gpu.hpp>

#include "sift/types.hpp"

namespace annex::sift {

constexpr int kKeypointWords = sizeof(Keypoint) / sizeof(float);
constexpr int kCountWords = sizeof(Counts) / sizeof(int);

// Makes `features.keypoints` and `features.count` ready to be written.
KeypointList allocateKeypoints(GpuFeatures& features, int capacity, Stream& stream);
KeypointList uploadKeypoints(const std::vector<cv::KeyPoint>& points, GpuFeatures& features,
                             Stream& stream);
// `next` enqueues work for the GPU to do while the host copies.
void downloadKeypoints(const GpuFeatures& features, int count, std::vector<cv::KeyPoint>& points,
                       Stream& stream, const std::function<void()>& next = {});
Counts downloadCounts(const GpuFeatures& features, Stream& stream,
                      const std::function<void()>& next = {});

// Throws unless the arrays have the shapes that the header states.
void requireWellFormed(const GpuFeatures& features);

}  // namespace annex::sift
