#include <annex/detail/parallel_for.hpp>

#include <exception>
#include <mutex>

#include <opencv2/core.hpp>

namespace annex::detail {

void parallelForRanges(int count, const std::function<void(int, int)>& body, int ranges) {
  // OpenCV runs a nested loop on one thread, so a single range must not enter its pool.
  if (count <= 0) return;
  if (count == 1 || ranges == 1) return body(0, count);
  constexpr int kRangesPerThread = 4;
  std::exception_ptr failure;
  std::mutex mutex;
  const auto guarded = [&](const cv::Range& range) {
    try {
      body(range.start, range.end);
    } catch (...) {
      const std::scoped_lock lock(mutex);
      failure = std::current_exception();
    }
  };
  cv::parallel_for_({0, count}, guarded,
                    ranges > 0 ? ranges : kRangesPerThread * cv::getNumThreads());
  if (failure) std::rethrow_exception(failure);
}

}  // namespace annex::detail
