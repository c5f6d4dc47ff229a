#include "workers/extractor.hpp"
#include "workers/pair_matcher.hpp"
#include "workers/worker.hpp"

namespace annex::collection {
namespace {

Budget budgetFor(const CollectionOptions& options, int device, int sharing) {
  Budget budget{budgetOf(options).total / sharing};
  if (device < 0) return budget;
  const Stream stream = streamOn(device);
  const MemoryUsage usage = stream.memoryUsage();
  const size_t available = stream.deviceInfo().freeMemory + usage.reserved;
  return {std::min(budget.total, available / 4 * 3 / sharing)};
}

Capacity capacityOf(const CollectionOptions& options, const Budget& budget, int device,
                    int sharing) {
  const int images = cachedImages(budget, options);
  // Two tasks at once, each of two images a pair, must fit in the cache.
  const int mostPairs = images / 4;
  if (device < 0) {
    // The matcher gives each search a thread of its own from four searches a thread on.
    const int threads = cv::getNumThreads();
    return {Backend::CPU, threads, 1, std::min(8 * threads, mostPairs), images};
  }
  // One task's host work overlaps the other's kernels. 128 pairs take a few milliseconds.
  return {Backend::CUDA, std::clamp(cv::getNumberOfCPUs() / sharing, 8, 32), 2,
          std::min(128, mostPairs), images};
}

class LocalWorker final : public Worker {
 public:
  LocalWorker(const CollectionOptions& options, int device, int sharing)
      : budget_(budgetFor(options, device, sharing)),
        capacity_(capacityOf(options, budget_, device, sharing)),
        cache_(capacity_.cachedImages),
        extractor_(options, device, budget_, std::max(cv::getNumberOfCPUs() / sharing, 1), cache_) {
    matchers_.reserve(capacity_.matchingThreads);
    for (int i = 0; i < capacity_.matchingThreads; ++i)
      matchers_.emplace_back(options, streamOn(device), cache_);
  }

  Capacity capacity() const override { return capacity_; }

  Extraction extract(int /*thread*/, const Photo& photo, uint64_t jpegBytes) override {
    return extractor_.extract(photo, jpegBytes);
  }

  std::vector<PairResult> match(int thread, const MatchTask& task,
                                const FeatureSource& source) override {
    std::call_once(extractionEnded_, [&] { extractor_.release(); });
    return matchers_[thread].match(task, source);
  }

 private:
  Budget budget_;
  Capacity capacity_;
  FeatureCache cache_;
  Extractor extractor_;
  std::once_flag extractionEnded_;
  std::vector<PairMatcher> matchers_;
};

}  // namespace

std::unique_ptr<Worker> makeLocalWorker(const CollectionOptions& options, int device, int sharing) {
  return std::make_unique<LocalWorker>(options, device, sharing);
}

}  // namespace annex::collection
