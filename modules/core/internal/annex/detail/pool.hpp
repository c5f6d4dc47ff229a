// Objects that are costly to make, which threads borrow and return.
#pragma once

#include <algorithm>
#include <condition_variable>
#include <functional>
#include <list>
#include <memory>
#include <mutex>

namespace annex::detail {

template <typename T>
class Pool {
 public:
  // The most recently returned object is first. An element moves between lists without allocating.
  using List = std::list<std::unique_ptr<T>>;

  // Returns its object when it is destroyed.
  class Loan {
   public:
    Loan(Loan&& other) noexcept : pool_(other.pool_) {
      object_.splice(object_.end(), other.object_);
    }
    Loan& operator=(Loan&&) = delete;
    ~Loan() {
      if (object_.empty()) return;
      const std::scoped_lock lock(pool_.mutex_);
      if (object_.front()) pool_.idle_.splice(pool_.idle_.begin(), object_);
      --pool_.lent_;
      pool_.returned_.notify_one();
    }

    T& operator*() const { return *object_.front(); }
    T* operator->() const { return object_.front().get(); }

    // Destroys the object and lowers the pool's limit by one. Returns false, and does nothing, if
    // the limit is 1.
    bool giveUp() {
      const std::scoped_lock lock(pool_.mutex_);
      if (pool_.most_ == 1) return false;
      --pool_.most_;
      object_.front().reset();
      return true;
    }

   private:
    friend Pool;
    explicit Loan(Pool& pool) : pool_(pool) {}

    Pool& pool_;
    List object_;
  };

  // Up to `most` objects are made, as they are needed.
  Pool(size_t most, std::function<std::unique_ptr<T>()> make)
      : most_(most), make_(std::move(make)) {}

  // Waits until one can be lent. choose(idle) picks it, or gives idle.end() to have a new one made.
  template <typename Choose>
  Loan borrow(Choose choose) {
    Loan loan(*this);
    std::unique_lock lock(mutex_);
    returned_.wait(lock, [&] { return lent_ < most_; });
    while (idle_.size() + lent_ > most_) idle_.pop_back();
    if (const auto chosen = choose(idle_); chosen != idle_.end()) {
      loan.object_.splice(loan.object_.end(), idle_, chosen);
    } else {
      loan.object_.emplace_back();
    }
    ++lent_;
    lock.unlock();
    if (!loan.object_.front()) loan.object_.front() = make_();
    return loan;
  }
  Loan borrow() {
    return borrow([](List& idle) { return idle.begin(); });
  }

  // The limit never rises again, and is at least 1.
  void lowerLimit(size_t most) {
    const std::scoped_lock lock(mutex_);
    most_ = std::clamp<size_t>(most, 1, most_);
  }

  template <typename Predicate>
  void freeIdle(Predicate isUnwanted) {
    List unwanted;  // destroyed after the lock is released
    const std::scoped_lock lock(mutex_);
    for (auto next = idle_.begin(); next != idle_.end();) {
      if (const auto object = next++; isUnwanted(**object))
        unwanted.splice(unwanted.end(), idle_, object);
    }
  }

 private:
  size_t most_;
  std::function<std::unique_ptr<T>()> make_;
  size_t lent_ = 0;
  List idle_;
  std::mutex mutex_;
  std::condition_variable returned_;
};

}  // namespace annex::detail
