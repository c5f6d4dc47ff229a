// The emissions of a model on the device: one class for each way of evaluating them.
#pragma once

#include <memory>

#include <annex/detail/buffer.hpp>

#include "cuda/emissions/kernels.hpp"
#include "cuda/strategy.hpp"
#include "model.hpp"

namespace annex::hmm::cuda {

// Hands out parts of a chunk's work space.
class Arena {
 public:
  // The most that aligning the parts can add to their total size.
  static constexpr size_t kPadding = 4096;

  explicit Arena(const detail::Buffer& buffer) : buffer_(buffer) {}

  template <typename T>
  T* take(size_t rows, size_t cols = 1) {
    const size_t offset = layout_.add<T>(rows * cols);
    CV_Assert(layout_.bytes() <= buffer_.size());
    return buffer_.data<T>(offset);
  }

 private:
  const detail::Buffer& buffer_;
  detail::BufferLayout layout_;
};

struct EmitterSetup {
  const Model& model;
  detail::Context& context;
  int frames;  // about as many as are evaluated at once
  int pitch;
  bool needsPeaks;
  bool counts;
  const Strategy& strategy;
};

class Emitter {
 public:
  virtual ~Emitter() = default;

  // The bytes per frame that evaluate() takes from the arena.
  virtual size_t bytesPerFrame() const = 0;
  virtual size_t leastScratch() const { return 0; }
  virtual Densities evaluate(const Observed& observed, Arena& arena, Scratch scratch) = 0;

  virtual size_t totalCount() const = 0;
  // Adds to the totals the counts of the frames that were evaluated last.
  virtual void count(const Observed& observed, float* posteriors, Scratch scratch,
                     double* totals) = 0;
  // Fills the emission statistics from a host copy of the totals.
  virtual void report(const double* totals, Statistics& statistics) const = 0;
};

std::unique_ptr<Emitter> makeEmitter(const EmitterSetup& setup);

}  // namespace annex::hmm::cuda
