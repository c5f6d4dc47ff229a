#include "evidence/back_ends.hpp"

namespace annex::search {

BackEnds::BackEnds(bool startsOnCpu) : isDecided_(!startsOnCpu) {
  if (isDecided_) device_ = Stream::Null().device();
}

void BackEnds::run(Streams& streams, const std::function<void(Stream&)>& search) {
  constexpr std::chrono::milliseconds kStartOfCuda(400);
  if (device_ >= 0) {
    if (!streams.gpu) streams.gpu = std::make_unique<Stream>(Backend::CUDA, device_);
    return search(*streams.gpu);
  }
  const auto start = std::chrono::steady_clock::now();
  search(streams.cpu);
  const std::scoped_lock lock(mutex_);
  busy_ += std::chrono::steady_clock::now() - start;
  if (isDecided_ || busy_ < kStartOfCuda * cv::getNumThreads()) return;
  isDecided_ = true;
  // If this fails, the CPU simply goes on.
  start_ = std::async(std::launch::async, [this] {
    Stream stream;
    stream.waitForCompletion();
    device_ = stream.device();
  });
}

}  // namespace annex::search
