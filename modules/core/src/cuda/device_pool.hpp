#pragma once

#include <atomic>
#include <cstddef>

#include <cuda_runtime_api.h>

#include "cuda/spare_blocks.hpp"

namespace annex::detail {

// The stream-ordered memory pool that all queues of one GPU share. There is only one, because a
// pool reserves twice the GPU's memory in address space. It is not the device's default pool, whose
// settings belong to the program around us. Its device must be current in every call.
class DevicePool {
 public:
  // Lives until the process ends.
  static DevicePool& of(int device);

  // Null if there is no room.
  void* allocate(size_t bytes, cudaStream_t stream);
  [[noreturn]] void raiseOutOfMemory(size_t bytes) const;
  size_t reservedBytes() const;
  // Gives back all memory that is not in use, apart from the spares.
  void trim();
  SpareBlocks& spares() { return spares_; }

  // A queue claims its peak usage, which the pool then keeps for reuse. When the queue ends and
  // drops the claim, the pool shrinks to the remaining claims and a reserve for the next queue.
  void claim(size_t bytes) { claimed_ += bytes; }
  cudaError_t dropClaim(size_t bytes) noexcept;

 private:
  explicit DevicePool(int device);

  int device_;
  size_t reserve_ = 0;
  size_t sizeLimit_ = 0;  // 0 unless the address space is limited
  cudaMemPool_t pool_ = nullptr;
  std::atomic<size_t> claimed_ = 0;
  SpareBlocks spares_;
};

}  // namespace annex::detail
