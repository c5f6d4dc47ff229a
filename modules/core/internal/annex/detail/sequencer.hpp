// Work on several threads whose results must arrive in order.
#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <limits>
#include <map>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

namespace annex::detail {

// Hands out item numbers and puts the results back in order. At most `window` items have been
// handed out and not yet delivered.
template <typename Result>
class Sequencer {
 public:
  explicit Sequencer(size_t window) : window_(window) {}

  // Calls work(0) to work(threads - 1) on threads of their own, and `sink` on this one with each
  // result until it returns false. However it ends, the threads are joined.
  void run(int threads, const std::function<void(int)>& work,
           const std::function<bool(Result&)>& sink) {
    Threads started(*this);
    for (int i = 0; i < threads; ++i) started.all.emplace_back(work, i);
    while (std::optional<Result> result = next()) {
      if (!sink(*result)) break;
    }
  }

  std::optional<size_t> claim() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return claimed_ >= end_ || claimed_ < delivered_ + window_; });
    if (claimed_ >= end_) return std::nullopt;
    return claimed_++;
  }

  void submit(size_t index, Result result) {
    const std::scoped_lock lock(mutex_);
    ready_.emplace(index, std::move(result));
    changed_.notify_all();
  }

  // Ends the input before item `index`. `failure`, if set, is the reason, and run() throws it once
  // the earlier results are delivered.
  void endAt(size_t index, const std::exception_ptr& failure = nullptr) {
    const std::scoped_lock lock(mutex_);
    if (index >= end_) return;
    end_ = index;
    failure_ = failure;
    changed_.notify_all();
  }

 private:
  struct Threads {
    explicit Threads(Sequencer& sequencer) : owner(sequencer) {}
    Threads(const Threads&) = delete;
    Threads& operator=(const Threads&) = delete;
    ~Threads() {
      owner.endAt(0);
      for (std::thread& thread : all) thread.join();
    }

    Sequencer& owner;
    std::vector<std::thread> all;
  };

  std::optional<Result> next() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return delivered_ >= end_ || ready_.count(delivered_) > 0; });
    if (delivered_ >= end_) {
      if (failure_) std::rethrow_exception(failure_);
      return std::nullopt;
    }
    changed_.notify_all();
    return std::move(ready_.extract(delivered_++).mapped());
  }

  size_t window_;
  std::mutex mutex_;
  std::condition_variable changed_;
  size_t claimed_ = 0;
  size_t delivered_ = 0;
  size_t end_ = std::numeric_limits<size_t>::max();
  std::exception_ptr failure_;
  std::map<size_t, Result> ready_;
};

// Computes produce(thread, i) for each i below `count`, and passes the results in order to
// consume(i, result) on this thread. Returns false if that did.
template <typename Produce, typename Consume>
bool mapInOrder(size_t count, int threads, Produce produce, Consume consume) {
  using Result = decltype(produce(0, count));
  Sequencer<Result> sequencer(2 * static_cast<size_t>(threads));
  sequencer.endAt(count);
  const auto work = [&](int thread) {
    while (const std::optional<size_t> index = sequencer.claim()) {
      try {
        sequencer.submit(*index, produce(thread, *index));
      } catch (...) {
        sequencer.endAt(*index, std::current_exception());
      }
    }
  };
  size_t next = 0;
  bool goesOn = true;
  sequencer.run(threads, work, [&](Result& result) { return goesOn = consume(next++, result); });
  return goesOn;
}

}  // namespace annex::detail
