// The observations of one call, wherever they are.
#pragma once

#include <functional>
#include <vector>

#include <annex/detail/context.hpp>

#include "model.hpp"

namespace annex::hmm {

// The first frame of each sequence, and then the end.
std::vector<int> offsetsOf(cv::InputArray lengths, Stream& stream);

class Corpus {
 public:
  // Checks the type and the shape, but not the values.
  Corpus(cv::InputArray observations, cv::InputArray lengths, const Model& model, Stream& stream);

  // Of 4-byte elements: symbols or floats.
  const detail::Block& block() const { return block_; }
  bool onGpu() const { return !device_.empty() && stream_.backend() == Backend::CUDA; }
  int frames() const { return block_.rows; }
  int sequences() const { return static_cast<int>(offsets_.size()) - 1; }
  const std::vector<int>& offsets() const { return offsets_; }
  int lengthOf(int sequence) const { return offsets_[sequence + 1] - offsets_[sequence]; }

  // Throws, naming the place, if one of these frames holds a value that is not allowed.
  // `symbolCount` is for a categorical model.
  void check(cv::Range range, int symbolCount) const;
  // Throws if the conversion to float has blurred a column of features.
  void requireResolved(double leastDeviation) const;
  // Shares the frames if they are on the host.
  cv::Mat rowsOnHost(cv::Range range) const;
  // Calls visit(sequence, frame within it, values) on the host for every frame, in order.
  void forEachFrame(const std::function<void(int, int, const void*)>& visit) const;

 private:
  void forEachPart(cv::Range range, const std::function<void(const cv::Mat&, int)>& visit) const;

  Stream& stream_;
  Family family_;
  cv::Mat given_;
  cv::Mat host_;
  GpuMat device_;
  detail::Block block_;
  std::vector<int> offsets_;
};

}  // namespace annex::hmm
