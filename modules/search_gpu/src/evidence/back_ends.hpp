// Chooses where to search; see EvidenceOptions::startsOnCpu.
#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <mutex>

#include <annex/core.hpp>

namespace annex::search {

class BackEnds {
 public:
  explicit BackEnds(bool startsOnCpu);

  // For several threads at once. Each should keep its own Streams.
  struct Streams {
    Stream cpu{Backend::CPU};
    std::unique_ptr<Stream> gpu;
  };
  void run(Streams& streams, const std::function<void(Stream&)>& search);

 private:
  std::atomic<int> device_ = -1;  // of the GPU, once that is in use
  std::mutex mutex_;
  std::chrono::steady_clock::duration busy_{};
  bool isDecided_;
  std::future<void> start_;
};

}  // namespace annex::search
