#pragma once

#include <algorithm>
#include <vector>

#include <annex/features2d_gpu.hpp>

namespace annex::match {

// The descriptors of several train images, searched as one array.
class TrainSet {
 public:
  void add(const cv::Mat& descriptors);
  void add(const GpuMat& descriptors);
  TrainSet deepCopy() const;

  size_t images() const { return images_.size(); }
  int rows() const { return starts_.back(); }
  bool isOnHost() const {
    return std::all_of(images_.begin(), images_.end(),
                       [](const Image& image) { return image.device.empty(); });
  }
  // The host's copy of an image; empty if it was given on the device.
  const cv::Mat& onHost(size_t image) const { return images_[image].host; }

  // All rows as they are now; like OpenCV's matcher, this one sees changes made after add().
  GpuMat merged(Stream& stream) const;
  // One mask over all rows, from one per image or none.
  cv::Mat mergeMasks(cv::InputArrayOfArrays masks, int queries) const;
  // Turns a trainIdx into merged() into an imgIdx and a trainIdx within that image.
  void localise(cv::DMatch& match) const;
  void localise(std::vector<std::vector<cv::DMatch>>& lists) const;

 private:
  struct Image {
    cv::Mat host;
    GpuMat device;
    cv::_InputArray array() const { return device.empty() ? cv::_InputArray(host) : device; }
  };

  void append(Image image);

  std::vector<Image> images_;
  std::vector<int> starts_{0};
};

}  // namespace annex::match
