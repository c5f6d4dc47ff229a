// Loops on OpenCV's threads, without OpenCV's headers.
#pragma once

#include <functional>

#include <annex/export.hpp>

namespace annex::detail {

// Cuts 0 to count - 1 into ranges and calls body(first, end) for each. An exception from `body`
// reaches the caller with its type, which cv::parallel_for_ does not promise. By default there are
// a few `ranges` per thread, which evens out items of unequal cost.
ANNEX_API void parallelForRanges(int count, const std::function<void(int, int)>& body,
                                 int ranges = 0);

template <typename Body>
void parallelFor(int count, Body body, int ranges = 0) {
  parallelForRanges(
      count,
      [&](int first, int end) {
        for (int i = first; i < end; ++i) body(i);
      },
      ranges);
}

}  // namespace annex::detail
