#include "cuda/spare_blocks.hpp"

#include <utility>

#include <annex/detail/cuda/runtime.hpp>

namespace annex::detail {

void* SpareBlocks::take(cudaStream_t stream, size_t bytes) {
  const std::scoped_lock lock(mutex_);
  Spare& spare = spares_[stream];
  return spare.bytes == bytes ? std::exchange(spare, {}).memory : nullptr;
}

void* SpareBlocks::keep(cudaStream_t stream, void* memory, size_t bytes) {
  const std::scoped_lock lock(mutex_);
  return std::exchange(spares_[stream], {memory, bytes}).memory;
}

void* SpareBlocks::forget(cudaStream_t stream) {
  const std::scoped_lock lock(mutex_);
  const auto entry = spares_.extract(stream);
  return entry ? entry.mapped().memory : nullptr;
}

std::vector<void*> SpareBlocks::takeUnused() {
  const std::scoped_lock lock(mutex_);
  std::vector<void*> unused;
  for (auto& [stream, spare] : spares_) {
    // Querying a stream would end its capture with an error.
    if (spare.memory != nullptr && !isCapturing(stream) && cudaStreamQuery(stream) == cudaSuccess)
      unused.push_back(std::exchange(spare, {}).memory);
  }
  return unused;
}

}  // namespace annex::detail
