// Chooses where to search. Starting CUDA takes longer than most searches, so unless ANNEX_BACKEND
// is set, work starts on the CPU, and the GPU takes over once that has been busy for about as long.
#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <mutex>

#include <annex/core.hpp>

namespace annex::samples {

class BackEnds {
 public:
  BackEnds();

  // For several threads at once. Each should keep its own Streams.
  struct Streams {
    Stream cpu{Backend::CPU};
    std::unique_ptr<Stream> gpu;
  };
  void run(Streams& streams, const std::function<void(Stream&)>& search);

 private:
  std::atomic<bool> usesGpu_ = false;
  std::mutex mutex_;
  double busyMilliseconds_ = 0;
  bool isDecided_;
  std::future<void> start_;
};

}  // namespace annex::samples
