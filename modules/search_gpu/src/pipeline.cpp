#include "pipeline.hpp"

#include <annex/detail/parallel_for.hpp>

namespace annex::search {

void forByteParts(size_t total, const std::function<void(size_t, size_t)>& body) {
  // A smaller part is not worth waking a thread for.
  constexpr size_t kPart = size_t{512} << 10;
  if (total < 2 * kPart) return body(0, total);
  detail::parallelForRanges(static_cast<int>(detail::divUp(total, kPart)), [&](int first, int end) {
    body(kPart * first, std::min(total, kPart * end) - kPart * first);
  });
}

Pipeline::Pipeline(const Tables& tables, const Engine& engine, Delivery& delivery, size_t chunkSize,
                   const Stream& stream)
    : engine_(engine),
      delivery_(delivery),
      stream_(stream),
      lead_(tables.lead),
      overlap_(tables.overlap),
      capacity_(lead_ + chunkSize + overlap_) {}

Pipeline::Room Pipeline::room() {
  Slot& slot = slots_[turn_];
  if (slot.buffer == nullptr) {
    slot.scanner = engine_.makeScanner(stream_, true);
    slot.buffer = slot.scanner->staging(capacity_);
  }
  return {slot.buffer + filled_, capacity_ - filled_};
}

// A full buffer is scanned for the matches that start before its last `overlap_` bytes. Those bytes
// and the `lead_` before them are copied to the start of the next buffer, so that no match across
// the boundary is lost.
void Pipeline::commit(size_t bytes) {
  filled_ += bytes;
  if (filled_ < capacity_) return;
  const size_t owned = capacity_ - overlap_;
  const uint8_t* rest = slots_[turn_].buffer + owned - lead_;
  submit(owned);
  std::memcpy(room().data, rest, lead_ + overlap_);
  filled_ = lead_ + overlap_;
  from_ = lead_;
}

void Pipeline::write(const void* data, size_t size) {
  const auto* bytes = static_cast<const uint8_t*>(data);
  while (size > 0 && !ended()) {
    const Room free = room();
    const size_t taken = std::min(size, free.size);
    forByteParts(taken, [&](size_t first, size_t count) {
      std::memcpy(free.data + first, bytes + first, count);
    });
    commit(taken);
    bytes += taken;
    size -= taken;
  }
}

void Pipeline::finish() {
  if (filled_ > from_ && !ended()) submit(filled_);
  collect(slots_[turn_ ^ 1]);
}

void Pipeline::submit(size_t owned) {
  Slot& slot = slots_[turn_];
  slot.pending = Span{slot.scanner->send(filled_), static_cast<uint32_t>(filled_),
                      static_cast<uint32_t>(from_), static_cast<uint32_t>(owned)};
  slot.base = base_;
  delivery_.start(*slot.scanner, *slot.pending);
  base_ += owned - lead_;
  filled_ = 0;
  turn_ ^= 1;
  collect(slots_[turn_]);
}

void Pipeline::collect(Slot& slot) {
  if (slot.pending) delivery_.collect(*slot.scanner, *slot.pending, slot.base);
  slot.pending.reset();
}

}  // namespace annex::search
