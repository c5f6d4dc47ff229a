#include "search/back_ends.hpp"

#include "common/terminal.hpp"

namespace annex::samples {

BackEnds::BackEnds() : isDecided_(std::getenv("ANNEX_BACKEND") != nullptr) {
  usesGpu_ = isDecided_ && getDefaultBackend() == Backend::CUDA;
}

void BackEnds::run(Streams& streams, const std::function<void(Stream&)>& search) {
  constexpr double kStartOfCuda = 400;
  if (usesGpu_) {
    if (!streams.gpu) streams.gpu = std::make_unique<Stream>(Backend::CUDA);
    return search(*streams.gpu);
  }
  const Stopwatch clock;
  search(streams.cpu);
  const std::scoped_lock lock(mutex_);
  busyMilliseconds_ += clock.milliseconds();
  if (isDecided_ || busyMilliseconds_ < kStartOfCuda * cv::getNumThreads()) return;
  isDecided_ = true;
  // If this fails, the CPU simply goes on.
  start_ = std::async(std::launch::async, [this] {
    if (getCudaEnabledDeviceCount() == 0) return;
    Stream(Backend::CUDA).waitForCompletion();
    usesGpu_ = true;
  });
}

}  // namespace annex::samples
