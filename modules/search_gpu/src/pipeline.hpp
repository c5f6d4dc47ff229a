// Streams host data through two buffers: one is filled while the other is copied and scanned.
#pragma once

#include <array>
#include <optional>

#include "delivery.hpp"

namespace annex::search {

class Pipeline {
 public:
  Pipeline(const Tables& tables, const Engine& engine, Delivery& delivery, size_t chunkSize,
           const Stream& stream);

  struct Room {
    uint8_t* data;
    size_t size;  // never 0
  };
  // Where the next bytes go.
  Room room();
  void commit(size_t bytes);
  void write(const void* data, size_t size);
  void finish();

  // Lets the progress callback end a search whose input is slow. Returns whether it goes on.
  bool reportIfDue() { return delivery_.reportIfDue(); }
  bool ended() const { return delivery_.ended(); }

 private:
  struct Slot {
    std::unique_ptr<Scanner> scanner;
    uint8_t* buffer = nullptr;
    std::optional<Span> pending;
    uint64_t base = 0;
  };

  void submit(size_t owned);
  void collect(Slot& slot);

  const Engine& engine_;
  Delivery& delivery_;
  Stream stream_;
  size_t lead_;
  size_t overlap_;
  size_t capacity_;
  std::array<Slot, 2> slots_;
  int turn_ = 0;
  size_t filled_ = 0;
  size_t from_ = 0;  // the bytes before this were scanned in the buffer before
  uint64_t base_ = 0;
};

// Calls body(first, size) for parts of `total` bytes, on several threads if there are enough.
void forByteParts(size_t total, const std::function<void(size_t, size_t)>& body);

}  // namespace annex::search
