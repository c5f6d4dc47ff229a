#include "arrays.hpp"

#include <climits>
#include <numeric>

#include "module.hpp"

namespace annex::python {
namespace {

using Tensor = nb::ndarray<nb::ro>;

// The types that the package passes and asks for, by OpenCV's depth.
nb::dlpack::dtype dtypeOf(int depth) {
  if (depth == CV_8U) return nb::dtype<uint8_t>();
  if (depth == CV_32S) return nb::dtype<int32_t>();
  return depth == CV_32F ? nb::dtype<float>() : nb::dtype<double>();
}

int sizeOfAxes(const Tensor& tensor, size_t first, size_t end) {
  size_t size = 1;
  for (size_t axis = first; axis < end; ++axis) size *= tensor.shape(axis);
  if (size > INT_MAX) throw nb::value_error("an array may have at most 2^31 - 1 rows or columns");
  return static_cast<int>(size);
}

// The elements from one row to the next, if each row is dense and they are evenly spaced.
std::optional<int64_t> pitchOf(const Tensor& tensor, size_t rowAxes) {
  int64_t expected = 1;
  std::optional<int64_t> pitch;
  for (size_t axis = tensor.ndim(); axis-- > 0;) {
    if (tensor.shape(axis) == 1) continue;
    if (axis < rowAxes && !pitch) pitch = expected = std::max(expected, tensor.stride(axis));
    if (tensor.stride(axis) != expected) return std::nullopt;
    expected *= static_cast<int64_t>(tensor.shape(axis));
  }
  return pitch.value_or(expected);
}

std::optional<Array> share(const Tensor& tensor, int depth, size_t rowAxes, bool hasChannels) {
  CV_Assert(tensor.itemsize() == dtypeOf(depth).bits / 8U);
  Array array;
  array.isOnDevice = tensor.device_type() != nb::device::cpu::value;
  const size_t axes = tensor.ndim() - (hasChannels ? 1 : 0);
  const int rows = sizeOfAxes(tensor, 0, rowAxes);
  const int cols = sizeOfAxes(tensor, rowAxes, axes);
  const int type = CV_MAKETYPE(depth, sizeOfAxes(tensor, axes, tensor.ndim()));
  if (rows == 0 || cols == 0) return array;
  const std::optional<int64_t> pitch = pitchOf(tensor, rowAxes);
  void* data = const_cast<void*>(tensor.data());
  if (!pitch || reinterpret_cast<uintptr_t>(data) % tensor.itemsize() != 0) return std::nullopt;
  if (array.isOnDevice) {
    array.device = GpuMat(rows, cols, type, data, *pitch * tensor.itemsize());
  } else {
    array.host = cv::Mat(rows, cols, type, data, *pitch * tensor.itemsize());
  }
  array.source = tensor;
  return array;
}

// JAX takes no padded rows, and no framework a null address.
void makeDense(Array& array, Stream& stream) {
  GpuMat& mat = array.device;
  if (mat.empty()) mat.create(1, 1, CV_64F, stream);
  if (mat.isContinuous()) return;
  // Rows of whole cache lines are never padded.
  constexpr size_t kRowBytes = 4096;
  const size_t bytes = mat.elemSize() * mat.cols * mat.rows;
  const GpuMat memory(static_cast<int>(bytes / kRowBytes + 1), kRowBytes, CV_8U, stream);
  GpuMat dense(mat.rows, mat.cols, mat.type(), memory.data);
  mat.copyTo(dense, stream);
  mat = memory;
}

// The bytes of `array` as an array of the framework, which keeps it alive.
template <typename Framework>
nb::object handOver(Array& array, const std::vector<size_t>& shape, int depth, Queue& queue) {
  const size_t count = std::accumulate(shape.begin(), shape.end(), size_t{1}, std::multiplies());
  const cv::Size size = array.in().size();
  CV_Assert(count * CV_ELEM_SIZE1(depth) ==
            static_cast<size_t>(size.height) * size.width * CV_ELEM_SIZE(array.in().type()));
  if (array.isOnDevice) {
    makeDense(array, queue.stream());
    array.queue = nb::find(queue);
    // JAX has no stream on which its later work could wait.
    if constexpr (std::is_same_v<Framework, nb::jax>) {
      const nb::gil_scoped_release release;
      queue.stream().waitForCompletion();
    }
  } else if (array.host.empty() || !array.host.isContinuous()) {
    array.host = array.host.empty() ? cv::Mat(1, 1, CV_64F) : array.host.clone();
  }
  const bool onDevice = array.isOnDevice;
  return nb::cast(nb::ndarray<Framework>(
      onDevice ? array.device.data : array.host.data, shape.size(), shape.data(), nb::find(array),
      nullptr, dtypeOf(depth), onDevice ? nb::device::cuda::value : nb::device::cpu::value,
      onDevice ? queue.stream().device() : 0));
}

// The owner keeps the stream alive, and the result keeps the owner.
Queue wrapStream(uintptr_t address, nb::handle /*owner*/) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the frameworks name streams by integers
  return Queue(Stream::wrap(reinterpret_cast<void*>(address)));
}

}  // namespace

Array Queue::output() const {
  Array array;
  array.isOnDevice = keepsResults();
  return array;
}

Array Queue::give(const cv::Mat& values) {
  Array array = output();
  if (array.isOnDevice) array.device.upload(values, stream());
  if (!array.isOnDevice) array.host = values;
  return array;
}

Array Queue::give(const GpuMat& values) {
  Array array = output();
  if (array.isOnDevice) array.device = values;
  if (!array.isOnDevice) values.download(array.host, stream());
  return array;
}

cv::Mat Queue::onHost(const Array& array) {
  cv::Mat values = array.host;
  if (array.isOnDevice) array.device.download(values, stream());
  return values;
}

GpuMat Queue::onBackend(const Array& array) {
  return array.isOnDevice ? array.device : GpuMat(array.host, stream());
}

std::vector<cv::KeyPoint> keypointsOf(const Array& rows, Queue& queue) {
  const cv::Mat values = queue.onHost(rows);
  std::vector<cv::KeyPoint> keypoints;
  keypoints.reserve(values.rows);
  for (int y = 0; y < values.rows; ++y) {
    const auto* row = values.ptr<float>(y);
    keypoints.emplace_back(row[0], row[1], row[2], row[3], row[4], values.ptr<int>(y)[5]);
  }
  return keypoints;
}

void bindArrays(nb::module_& module) {
  nb::class_<Queue>(module, "Queue")
      .def(nb::init<>())
      .def_static("cpu", [] { return Queue(Stream(Backend::CPU)); })
      .def_static("own", [](int device) { return Queue(Stream(Backend::CUDA, device)); })
      .def_static("wrap", &wrapStream, nb::keep_alive<0, 2>())
      .def("address",
           [](Queue& queue) { return reinterpret_cast<uintptr_t>(queue.stream().cudaPtr()); })
      .def(
          "wait", [](Queue& queue) { queue.stream().waitForCompletion(); }, WithoutGil())
      .def(
          "upload", [](Queue& queue, const Array& array) { return queue.give(array.host); },
          WithoutGil())
      .def(
          "download",
          [](Queue& queue, const Array& array) { return Queue().give(queue.onHost(array)); },
          WithoutGil());
  nb::class_<Array>(module, "Array")
      .def(nb::init<>())
      .def_static("share", &share)
      .def_prop_ro("rows", [](const Array& array) { return array.in().size().height; })
      .def_prop_ro("cols", [](const Array& array) { return array.in().size().width; })
      .def_prop_ro("depth", [](const Array& array) { return CV_MAT_DEPTH(array.in().type()); })
      .def("to_numpy", &handOver<nb::numpy>)
      .def("to_capsule", &handOver<nb::no_framework>)
      .def("to_cupy", &handOver<nb::cupy>)
      .def("to_jax", &handOver<nb::jax>);
}

}  // namespace annex::python
