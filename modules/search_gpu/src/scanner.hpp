// What each back end implements.
#pragma once

#include <memory>

#include <annex/detail/device_array.hpp>

#include "tables.hpp"

namespace annex::search {

// Scans one span at a time.
class Scanner {
 public:
  virtual ~Scanner() = default;

  // Host memory to fill. It stays valid until the next call of this.
  virtual uint8_t* staging(size_t bytes) = 0;
  // Starts moving the first bytes of that to the back end, and returns their address there.
  virtual const uint8_t* send(size_t bytes) = 0;
  // Later scans start after all that `queue` holds now.
  virtual void waitFor(detail::Context& queue) = 0;

  // The matches are kept if there are no more than `capacity`.
  virtual void start(const Span& span, size_t capacity) = 0;
  // Waits, and returns their number.
  virtual uint64_t count() = 0;
  // Some of their keys, in order.
  virtual std::vector<uint64_t> keys(size_t first, size_t count) = 0;
  // All of them as SignatureMatch in the back end's memory, with `base` added to the offsets.
  virtual void write(uint64_t base, void* matches) = 0;
};

// Tables in one back end's memory.
class Engine {
 public:
  virtual ~Engine() = default;

  // With `ownQueue` the scanner works beside `stream`, and takes host data. It must not outlive
  // this.
  virtual std::unique_ptr<Scanner> makeScanner(Stream& stream, bool ownQueue) const = 0;
};

std::unique_ptr<Engine> makeCpuEngine(const Tables& tables);
std::unique_ptr<Engine> makeCudaEngine(const Tables& tables, Stream& stream);

}  // namespace annex::search
