// How arrays cross between Python and the modules, and where a call runs. Only memory crosses, so
// the process may hold any other OpenCV.
#pragma once

#include <optional>
#include <vector>

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <annex/core.hpp>

namespace annex::python {

namespace nb = nanobind;

using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

// An argument or a result, as a matrix on the host or on a GPU. It may be empty.
struct Array {
  // `device` is freed on this Queue's stream, so the Queue must go after it.
  nb::object queue;
  nb::ndarray<nb::ro> source;
  cv::Mat host;
  GpuMat device;
  bool isOnDevice = false;

  cv::_InputArray in() const {
    return isOnDevice ? cv::_InputArray(device) : cv::_InputArray(host);
  }
  cv::_OutputArray out() { return isOnDevice ? cv::_OutputArray(device) : cv::_OutputArray(host); }
};

// The stream of a call. If the caller's arrays are on a GPU, the results stay there.
class Queue {
 public:
  // The thread's own stream on the default back end.
  Queue() = default;
  explicit Queue(const Stream& stream) : stream_(stream) {}

  Stream& stream() { return stream_ ? *stream_ : Stream::Null(); }
  bool keepsResults() const { return stream_ && stream_->backend() == Backend::CUDA; }

  Array output() const;
  // Calls `write` with an empty output, and returns that.
  template <typename Write>
  Array result(const Write& write) const {
    Array array = output();
    write(array.out());
    return array;
  }
  // A result that exists already, moved to where the caller wants it.
  Array give(const cv::Mat& values);
  Array give(const GpuMat& values);

  cv::Mat onHost(const Array& array);
  GpuMat onBackend(const Array& array);

 private:
  std::optional<Stream> stream_;
};

// A copy of the items' bytes, as rows of 32-bit numbers.
template <typename Item>
cv::Mat rowsOf(const std::vector<Item>& items, int depth) {
  cv::Mat rows(static_cast<int>(items.size()), sizeof(Item) / 4, depth);
  std::copy(items.begin(), items.end(), reinterpret_cast<Item*>(rows.data));
  return rows;
}

// From rows of x, y, size, angle, response and the bytes of the octave.
std::vector<cv::KeyPoint> keypointsOf(const Array& rows, Queue& queue);

}  // namespace annex::python
