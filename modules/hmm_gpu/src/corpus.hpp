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
  // What was subtracted from each column, or nothing; see centring.hpp. Everything here gives the
  // frames without it.
  const cv::Mat& centre() const { return centre_; }
  Model centred(const Model& model) const;
  // Throws if the conversion to float has blurred the frames of one of the model's Gaussians.
  void requireResolvedFor(const Model& model) const;
  // What was subtracted from a sequence's supplied log-likelihoods, in all.
  double levelOf(int sequence) const;
  // Shares the frames if they are on the host.
  cv::Mat rowsOnHost(cv::Range range) const;
  // A copy of `count` runs of `length` frames, which start frames() / count apart.
  cv::Mat runsOnHost(int count, int length) const;
  // A copy of the frames with these indices, which are floats.
  cv::Mat gatheredOnHost(const std::vector<int>& indices) const;
  // Calls visit(sequence, frame within it, values) on the host for every frame, in order.
  void forEachFrame(const std::function<void(int, int, const void*)>& visit) const;

 private:
  void convert(const Model& model);
  // The first of these frames that holds a value that is not allowed, or -1.
  int firstRefusedFrame(cv::Range range, int symbolCount) const;

  Stream& stream_;
  Family family_;
  cv::Mat given_;
  cv::Mat host_;
  cv::Mat centre_;
  std::vector<double> peaks_;
  GpuMat device_;
  detail::Block block_;
  std::vector<int> offsets_;
};

}  // namespace annex::hmm
