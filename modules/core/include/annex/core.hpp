/// @file
/// Back-end choice, device information, Stream and GpuMat. Errors are cv::Exception.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include <opencv2/core.hpp>
#include <opencv2/core/cuda.hpp>

#include <annex/export.hpp>

namespace annex {

namespace detail {
class Buffer;
class Context;
struct Access;
}  // namespace detail

/// Where work runs and where a GpuMat keeps its data.
enum class Backend { CPU, CUDA };

/// The choice of setDefaultBackend(), else of `ANNEX_BACKEND=cuda|cpu`, else CUDA if a usable GPU
/// is present, else the CPU. Throws if the variable has another value or asks for an absent GPU.
ANNEX_API Backend getDefaultBackend();

/// Sets the back end of Stream::Null() and of new Streams, in all threads. Throws, naming the
/// cause, if CUDA is asked for and cannot be used.
ANNEX_API void setDefaultBackend(Backend backend);

/// The number of GPUs; 0 if none of them can run this build's kernels.
ANNEX_API int getCudaEnabledDeviceCount();

/// Why the current CUDA device cannot be used, or an empty string if it can.
ANNEX_API std::string getCudaUnavailableReason();

/// The processor behind a Stream. Only the first two fields are set for the CPU.
struct DeviceInfo {
  std::string name;
  int multiProcessorCount = 0;  ///< GPU multiprocessors, or CPU threads
  int majorVersion = 0;         ///< compute capability
  int minorVersion = 0;
  size_t totalMemory = 0;  ///< bytes
  size_t freeMemory = 0;
};

/// A Stream's memory, in bytes.
struct MemoryUsage {
  size_t used = 0;      ///< in the live arrays and work space that this Stream allocated
  size_t peak = 0;      ///< the highest `used` so far
  size_t reserved = 0;  ///< by the pool that all Streams of the GPU share; on the CPU, `used`
};

/// How far long work has come. Each algorithm says what it counts.
struct ProgressReport {
  int64_t done = 0;
  int64_t total = 0;  ///< at most; 0 if unknown
  double value = 0;   ///< the result so far
  /// For work in several stages, what the present one counts, such as "pairs matched".
  const char* unit = "";
};

/// Called on the caller's thread. Returning false ends the work, which keeps its result so far.
using ProgressCallback = std::function<bool(const ProgressReport&)>;

/// An ordered queue of work on one device. Copies share the queue.
///
/// A GpuMat may move freely between Streams of one device: a call waits, on the device, for the
/// calls that last wrote or read its arguments. Foreign memory is tracked in this way only if
/// its GpuMat has an owner.
class ANNEX_API Stream {
 public:
  /// A new queue on the default back end and the current CUDA device.
  Stream();
  /// A new queue. `device` -1 is the current CUDA device; the CPU ignores it.
  explicit Stream(Backend backend, int device = -1);

  /// Uses a `cudaStream_t` of the current device, which must outlive the result and its copies.
  /// Wrapping is cheap enough to do for every call, and dropping the result does not wait.
  static Stream wrap(void* cudaStream);
  /// The calling thread's own queue on the default back end and the current CUDA device.
  static Stream& Null();

  Backend backend() const;
  /// The CUDA device number, or -1 on the CPU.
  int device() const;
  DeviceInfo deviceInfo() const;
  MemoryUsage memoryUsage() const;
  /// Waits for the queue, then gives back the memory that the device's pool keeps for reuse.
  void trimMemory();
  /// The `cudaStream_t`, or null on the CPU.
  void* cudaPtr() const;

  void waitForCompletion();
  bool queryIfComplete() const;

 private:
  friend struct detail::Access;
  struct Handle;
  explicit Stream(std::shared_ptr<Handle> handle);

  std::shared_ptr<Handle> handle_;
};

/// A reference-counted, pitched 2-D array in the memory of a Stream's back end, with the
/// vocabulary of cv::cuda::GpuMat. It converts to cv::InputArray and cv::OutputArray for the
/// functions of this toolkit; OpenCV's own functions need download() first.
class ANNEX_API GpuMat {
 public:
  GpuMat();
  GpuMat(int height, int width, int type, Stream& stream = Stream::Null());
  GpuMat(cv::Size size, int type, Stream& stream = Stream::Null());
  /// Refers to memory that the caller owns and keeps alive. `pitch` 0 means dense rows.
  GpuMat(int height, int width, int type, void* memory, size_t pitch = cv::Mat::AUTO_STEP);
  /// The same, keeping `owner` alive as long as any copy or region of this array. The last of them
  /// waits for the work that uses the memory before it lets `owner` go.
  GpuMat(int height, int width, int type, void* memory, size_t pitch, std::shared_ptr<void> owner);
  /// Copies `array`, as upload() does.
  explicit GpuMat(cv::InputArray array, Stream& stream = Stream::Null());
  /// Shares a region of `parent`.
  GpuMat(const GpuMat& parent, cv::Rect roi);

  GpuMat(const GpuMat& other);
  GpuMat(GpuMat&& other) noexcept;
  GpuMat& operator=(const GpuMat& other);
  GpuMat& operator=(GpuMat&& other) noexcept;
  ~GpuMat();

  /// Allocates uninitialised memory, unless size, type and device are already right.
  void create(int height, int width, int type, Stream& stream = Stream::Null());
  void create(cv::Size size, int type, Stream& stream = Stream::Null());
  void release();
  void swap(GpuMat& other) noexcept;

  /// Copies `array` to the stream's device, from the host, that device or another GPU. A host array
  /// may be changed as soon as the call returns.
  void upload(cv::InputArray array, Stream& stream = Stream::Null());
  /// Copies out, and blocks if `dst` is a host array.
  void download(cv::OutputArray dst, Stream& stream = Stream::Null()) const;
  void copyTo(cv::OutputArray dst, Stream& stream = Stream::Null()) const;
  /// Copies where the CV_8UC1 `mask` is not 0. A newly allocated `dst` is 0 elsewhere.
  void copyTo(cv::OutputArray dst, cv::InputArray mask, Stream& stream = Stream::Null()) const;
  GpuMat clone(Stream& stream = Stream::Null()) const;
  /// Fills an array of up to four channels.
  GpuMat& setTo(const cv::Scalar& value, Stream& stream = Stream::Null());
  GpuMat& setTo(const cv::Scalar& value, cv::InputArray mask, Stream& stream = Stream::Null());

  GpuMat operator()(cv::Rect roi) const { return {*this, roi}; }
  GpuMat operator()(cv::Range rowSpan, cv::Range colSpan) const;
  GpuMat rowRange(int start, int end) const { return (*this)({start, end}, cv::Range::all()); }
  GpuMat colRange(int start, int end) const { return (*this)(cv::Range::all(), {start, end}); }
  GpuMat row(int y) const { return rowRange(y, y + 1); }
  GpuMat col(int x) const { return colRange(x, x + 1); }

  /// The address of row `y`, in the back end's memory.
  template <typename T = uchar>
  T* ptr(int y = 0) {
    return reinterpret_cast<T*>(data + step * y);
  }
  template <typename T = uchar>
  const T* ptr(int y = 0) const {
    return reinterpret_cast<const T*>(data + step * y);
  }

  /// The CUDA device that holds the data, or -1 if the host does or the array is empty.
  int device() const;
  int type() const { return header_.type(); }
  int depth() const { return header_.depth(); }
  int channels() const { return header_.channels(); }
  size_t elemSize() const { return header_.elemSize(); }
  size_t elemSize1() const { return header_.elemSize1(); }
  cv::Size size() const { return {cols, rows}; }
  bool empty() const { return data == nullptr; }
  bool isContinuous() const { return rows <= 1 || step == cols * elemSize(); }

  operator cv::_InputArray() const { return {header_}; }
  operator cv::_InputOutputArray() { return {header_}; }

  int rows = 0;
  int cols = 0;
  size_t step = 0;  ///< bytes from one row to the next
  uchar* data = nullptr;

 private:
  friend struct detail::Access;

  // Sits in the header's allocator field, so that an OutputArray leads back to its GpuMat.
  struct OwnerTag final : cv::cuda::GpuMat::Allocator {
    explicit OwnerTag(GpuMat* mat) : owner(mat) {}
    bool allocate(cv::cuda::GpuMat* mat, int height, int width, size_t elemSize) override;
    void free(cv::cuda::GpuMat* mat) override;
    GpuMat* owner;
  };

  void point(int height, int width, int type, uchar* memory, size_t pitch) noexcept;

  std::shared_ptr<detail::Buffer> buffer_;
  OwnerTag tag_{this};
  cv::cuda::GpuMat header_{&tag_};
};

}  // namespace annex
