#pragma once

#include <array>
#include <memory>
#include <mutex>

#include <annex/detail/context.hpp>
#include <annex/detail/cuda/runtime.hpp>

namespace annex::detail {

// Moves pageable host memory through two pinned slots, so that the CPU fills or empties one while
// the bus carries the other. That is several times faster than handing it to the driver.
class Staging {
 public:
  void upload(const Block& host, const Block& dst, cudaStream_t stream);
  void download(const Block& src, const PartReader& reader, cudaStream_t stream);

 private:
  struct Slot {
    PinnedMemory memory;
    UniqueEvent busDone;
  };

  Slot& nextFreeSlot();

  std::mutex mutex_;
  std::array<Slot, 2> slots_;
  size_t turn_ = 0;
};

void copyAsync(const Block& src, const Block& dst, cudaStream_t stream);

}  // namespace annex::detail
