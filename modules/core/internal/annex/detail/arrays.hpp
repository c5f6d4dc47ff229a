// Moves OpenCV's array arguments to and from a Stream's back end. `name` parameters open error
// messages, as in "SIFT: mask".
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include <annex/core.hpp>
#include <annex/detail/context.hpp>
#include <annex/detail/view.hpp>

namespace annex::detail {

// The private side of Stream and GpuMat.
struct ANNEX_API Access {
  static Context& context(const Stream& stream);
  static Stream streamOver(Context& context);
  static Stream highPriorityStream(int device);
  static Buffer* buffer(const GpuMat& mat) { return mat.buffer_.get(); }
  // The GpuMat that `array` was made from, or null.
  static GpuMat* owner(cv::InputArray array);
};

inline Context& contextOf(const Stream& stream) { return Access::context(stream); }

inline bool onDevice(cv::InputArray array) { return array.kind() == cv::_InputArray::CUDA_GPU_MAT; }

// Whether a call whose small arrays are in host memory may be done there. ANNEX_TEST_ALWAYS_GPU=1
// forbids that for a CUDA stream, so that small tests reach the kernels.
ANNEX_API bool mayStayOnHost(const Stream& stream);

// Throws if the context's work cannot use the memory of `mat`.
void requireAccess(const GpuMat& mat, const Context& context, const char* name);

// Shares a device array of either kind.
ANNEX_API GpuMat shareDeviceArray(cv::InputArray array);

// `array` as the stream's back end can read it: shared if it is there already, else uploaded.
ANNEX_API GpuMat acquireInput(cv::InputArray array, Stream& stream, const char* name);

// Throws unless it is empty, or CV_8UC1 of that size.
ANNEX_API void requireMask(cv::InputArray mask, cv::Size size, const char* name);
// acquireInput() for such a mask.
ANNEX_API GpuMat acquireMask(cv::InputArray mask, cv::Size size, Stream& stream, const char* name);

// Where the back end writes a result. For a host array, finish() then moves it there and blocks.
class ANNEX_API Output {
 public:
  Output(cv::OutputArray array, cv::Size size, int type, Stream& stream, const char* name);
  GpuMat& mat() { return mat_; }
  void finish();

 private:
  cv::OutputArray array_;
  Stream& stream_;
  GpuMat mat_;
};

// `array` as the host can read it: shared if it is there already, else downloaded.
ANNEX_API cv::Mat onHost(cv::InputArray array, Stream& stream);

// Copies `src` into a host matrix of the same size and channels, converting the depth. `next` is as
// in Context::download, and is not called if `src` is empty.
ANNEX_API void downloadInto(const GpuMat& src, cv::Mat& dst, Stream& stream,
                            const std::function<void()>& next = {});

// Copies a result that was made on the host into an output of any kind, if that is needed.
ANNEX_API void deliver(const cv::Mat& values, cv::OutputArray array, Stream& stream,
                       const char* name);

// Shares the values as one column. In OpenCV 5, cv::Mat's own constructor gives one dimension.
template <typename T>
cv::Mat columnOf(const std::vector<T>& values) {
  if (values.empty()) return {};
  return cv::Mat(static_cast<int>(values.size()), 1, cv::traits::Type<T>::value,
                 const_cast<T*>(values.data()));
}

ANNEX_API void releaseOutput(cv::OutputArray array);

inline std::string sizeText(cv::Size size) {
  return std::to_string(size.width) + "x" + std::to_string(size.height);
}

// `cols` counts the matrix's elements, whatever T is.
template <typename T>
View<T> viewOf(const GpuMat& mat) {
  return {reinterpret_cast<T*>(mat.data), mat.step, mat.rows, mat.cols};
}

template <typename T>
View<T> viewOf(const Block& block) {
  return {reinterpret_cast<T*>(block.data), block.step, block.rows, block.cols};
}

// Whether it is a std::vector or, from OpenCV 5 on, the cv::Mat of one dimension that wraps one.
inline bool isList(cv::InputArray array) {
  return array.kind() == cv::_InputArray::STD_VECTOR || (array.isMat() && array.dims() == 1);
}

// A cv::Mat of one dimension is a single row, but its `step` is that of an element.
template <typename Mat>
size_t pitchOf(const Mat& mat) {
  return std::max<size_t>(mat.step, mat.cols * mat.elemSize());
}

template <typename Mat>
Block blockOf(const Mat& mat) {
  return {mat.data, pitchOf(mat), mat.rows, mat.cols, mat.elemSize()};
}

}  // namespace annex::detail
