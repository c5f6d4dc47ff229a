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

  // Returns a host buffer for the caller to fill. It stays valid until staging() is called again.
  virtual uint8_t* staging(size_t bytes) = 0;
  // Starts copying the buffer's first `bytes` bytes to the back end, and returns their address
  // there.
  virtual const uint8_t* send(size_t bytes) = 0;
  // Later scans start after all that `queue` holds now.
  virtual void waitFor(detail::Context& queue) = 0;

  // Starts a scan. Its matches are stored if there are no more than `capacity`, and always counted.
  virtual void start(const Span& span, size_t capacity) = 0;
  // Waits for the scan, and returns the number of matches. Repeats are removed from those that are
  // stored.
  virtual uint64_t count() = 0;
  // A range of the matches' sorted keys.
  virtual std::vector<uint64_t> keys(size_t first, size_t count) = 0;
  // Writes all matches as SignatureMatch to the back end's memory, adding `base` to the offsets.
  virtual void write(uint64_t base, void* matches) = 0;
};

// Tables in one back end's memory.
class Engine {
 public:
  virtual ~Engine() = default;

  // With `ownQueue`, the scanner runs on a stream of its own, concurrently with `stream`, and
  // accepts host data. The scanner must not outlive this Engine.
  virtual std::unique_ptr<Scanner> makeScanner(Stream& stream, bool ownQueue) const = 0;
};

std::unique_ptr<Engine> makeCpuEngine(const Tables& tables);
std::unique_ptr<Engine> makeCudaEngine(const Tables& tables, Stream& stream);

}  // namespace annex::search
