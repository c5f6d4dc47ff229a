// What keeps the extracting threads within the memory budget.
#pragma once

#include <algorithm>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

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

// Objects that threads borrow, each of which keeps the memory of the largest job that it has had.
// So a larger job lowers their number for good.
template <typename T>
class ShrinkingPool {
 public:
  ShrinkingPool(size_t most, size_t bytes, std::function<T()> make)
      : most_(most), bytes_(bytes), make_(std::move(make)) {}

  // The object goes back when the result is destroyed.
  std::shared_ptr<T> borrow(size_t jobBytes) {
    std::unique_lock lock(mutex_);
    most_ = std::clamp<size_t>(bytes_ / jobBytes, 1, most_);
    returned_.wait(lock, [&] { return lent_ < most_; });
    idle_.resize(std::min(idle_.size(), most_ - lent_));
    if (idle_.empty()) idle_.push_back(std::make_unique<T>(make_()));
    T* object = idle_.back().release();
    idle_.pop_back();
    ++lent_;
    lock.unlock();
    return {object, [this](T* returned) {
              const std::scoped_lock inner(mutex_);
              idle_.emplace_back(returned);
              --lent_;
              returned_.notify_one();
            }};
  }

  void clear() {
    const std::scoped_lock lock(mutex_);
    idle_.clear();
  }

 private:
  size_t most_;
  size_t bytes_;
  std::function<T()> make_;
  size_t lent_ = 0;
  std::vector<std::unique_ptr<T>> idle_;
  std::mutex mutex_;
  std::condition_variable returned_;
};

}  // namespace annex::collection
