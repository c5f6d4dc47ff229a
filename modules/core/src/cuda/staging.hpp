#pragma once

#include <array>
#include <memory>

#include <annex/detail/context.hpp>
#include <annex/detail/cuda/runtime.hpp>
#include <annex/detail/pool.hpp>

namespace annex::detail {

// Moves pageable host memory through two pinned slots, so that the CPU fills or empties one while
// the bus carries the other. That is several times faster than handing it to the driver.
class Staging {
 public:
  void upload(const Block& host, const Block& dst, cudaStream_t stream);
  void download(const Block& src, const PartReader& reader, const std::function<void()>& next,
                cudaStream_t stream);
  // Whether no copy is under way.
  bool isIdle() const;

 private:
  struct Slot {
    PinnedMemory memory;
    UniqueEvent busDone;
  };

  // One thread's two slots.
  struct Lane {
    std::array<Slot, 2> slots;
    size_t turn = 0;

    Slot& nextFreeSlot(size_t bytes);
    // Sends one piece, which copy(host, pinned) puts into a slot.
    template <typename Copy>
    void upload(const Block& host, const Block& dst, size_t slotBytes, Copy copy,
                cudaStream_t stream);
  };

  void uploadInLanes(const Block& host, const Block& dst, cudaStream_t stream);

  Lane shared_;
  // Twelve threads fill the bus.
  std::array<Lane, 12> lanes_;
};

// A Staging of the current device, borrowed for one copy. Pinned memory takes milliseconds to
// allocate and freeing it waits for the whole GPU, so the queues share it instead of owning it.
class StagingLoan {
 public:
  explicit StagingLoan(const Context* borrower);

  Staging* operator->() { return &loan_->staging; }

  // Frees those of the current device that are not in use.
  static void freeIdle();

 private:
  struct Entry {
    unsigned long long driverContext = 0;
    const Context* lastBorrower = nullptr;
    Staging staging;
  };
  static Pool<Entry>& pool();
  static Pool<Entry>::Loan borrowFor(const Context* borrower);

  Pool<Entry>::Loan loan_;
};

void copyAsync(const Block& src, const Block& dst, cudaStream_t stream);

}  // namespace annex::detail
