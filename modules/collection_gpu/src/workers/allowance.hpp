// Keeps the decoding threads within the memory budget.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>

namespace annex::collection {

// Bytes that threads hold for a while. One holder alone may exceed the limit.
class Allowance {
 public:
  explicit Allowance(size_t limit) : limit_(limit) {}

  // Waits until there is room. The bytes are held until the result is destroyed.
  std::shared_ptr<void> hold(size_t bytes) {
    std::unique_lock lock(mutex_);
    freed_.wait(lock, [&] { return held_ == 0 || held_ + bytes <= limit_; });
    held_ += bytes;
    lock.unlock();
    return {nullptr, [this, bytes](void* /*nothing*/) {
              const std::scoped_lock inner(mutex_);
              held_ -= bytes;
              freed_.notify_all();
            }};
  }

 private:
  size_t limit_;
  size_t held_ = 0;
  std::mutex mutex_;
  std::condition_variable freed_;
};

}  // namespace annex::collection
