#include "database/writer.hpp"

#include <utility>

namespace annex::collection {

Writer::Writer(Database& database, size_t mostWaitingBytes)
    : database_(database), mostWaitingBytes_(mostWaitingBytes), thread_([this] { write(); }) {}

Writer::~Writer() {
  {
    const std::scoped_lock lock(mutex_);
    ends_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

template <typename Condition>
std::unique_lock<std::mutex> Writer::waitUntil(Condition condition) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return failure_ || condition(); });
  if (failure_) std::rethrow_exception(failure_);
  return lock;
}

void Writer::submit(size_t bytes, Change change) {
  const auto lock = waitUntil([&] { return waitingBytes_ < mostWaitingBytes_; });
  waiting_.push_back(std::move(change));
  waitingBytes_ += bytes;
  ++submitted_;
  changed_.notify_all();
}

void Writer::flush() {
  waitUntil([&] { return stored_ == submitted_; });
}

void Writer::endImages() {
  const std::scoped_lock lock(mutex_);
  imageChanges_ = submitted_;
}

Features Writer::features(const Image& image) {
  waitUntil([&] { return stored_ >= imageChanges_; });
  const std::scoped_lock lock(databaseMutex_);
  return database_.features(image);
}

PairResult Writer::pair(const StoredPair& stored) {
  const std::scoped_lock lock(databaseMutex_);
  return database_.pair(stored);
}

void Writer::write() {
  try {
    for (;;) {
      auto lock = waitUntil([&] { return ends_ || !waiting_.empty(); });
      if (waiting_.empty()) return;
      std::vector<Change> changes = std::exchange(waiting_, {});
      waitingBytes_ = 0;
      changed_.notify_all();
      lock.unlock();
      {
        const std::scoped_lock inUse(databaseMutex_);
        database_.transaction([&] {
          for (Change& change : changes) std::exchange(change, {})(database_);
        });
      }
      lock.lock();
      stored_ += changes.size();
      changed_.notify_all();
    }
  } catch (...) {
    const std::scoped_lock lock(mutex_);
    failure_ = std::current_exception();
    changed_.notify_all();
  }
}

}  // namespace annex::collection
