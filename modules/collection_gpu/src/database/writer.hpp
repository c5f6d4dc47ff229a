// Writes to a database on a thread of its own.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "database/database.hpp"

namespace annex::collection {

// All that has gathered during one transaction makes the next, so a slow disk gets large ones. A
// change is stored whole or not at all, and only after those before it. Once one fails, every call
// throws that failure.
class Writer {
 public:
  using Change = std::function<void(Database&)>;

  Writer(Database& database, size_t mostWaitingBytes);
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  // Stores what still waits, if it can.
  ~Writer();

  // Waits if too much does already.
  void submit(size_t bytes, Change change);
  // Waits until all is stored.
  void flush();
  // Reads an image that was submitted before. For several threads.
  Features features(const Image& image);
  // Reads a pair that has been stored. For several threads.
  PairResult pair(const StoredPair& stored);
  // Says that the changes so far hold all images.
  void endImages();

 private:
  void write();
  template <typename Condition>
  std::unique_lock<std::mutex> waitUntil(Condition condition);

  Database& database_;
  std::mutex databaseMutex_;
  size_t mostWaitingBytes_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Change> waiting_;
  size_t waitingBytes_ = 0;
  size_t submitted_ = 0;
  size_t stored_ = 0;
  size_t imageChanges_ = 0;
  bool ends_ = false;
  std::exception_ptr failure_;
  std::thread thread_;
};

}  // namespace annex::collection
