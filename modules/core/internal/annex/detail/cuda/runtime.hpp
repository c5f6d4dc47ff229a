// Checked, scoped use of the CUDA runtime.
//
// Each shared library links its own static copy of the runtime. Streams, events, graphs, memory and
// the current device belong to the driver, so all copies share them. A kernel is known only to the
// copy in its own library, so any runtime call that names one must be made from inline code.
#pragma once

#include <exception>
#include <memory>

#include <cuda_runtime_api.h>

#include <annex/detail/context.hpp>
#include <annex/export.hpp>

struct CUctx_st;

namespace annex::detail {

// Throws on failure, and clears the runtime's error so that the next call can succeed.
ANNEX_API void checkCuda(cudaError_t status, const char* action);

inline cudaStream_t cudaStreamOf(const Context& context) {
  return static_cast<cudaStream_t>(context.cudaHandle());
}

// An attribute of the current device.
ANNEX_API int deviceAttribute(cudaDeviceAttr attribute);

inline int multiprocessors() { return deviceAttribute(cudaDevAttrMultiProcessorCount); }

// The most shared memory that a block can have, in bytes. To test the paths of smaller GPUs on a
// large one, ANNEX_TEST_SHARED_KB lowers it, and launch() then refuses what they would refuse.
ANNEX_API size_t sharedMemoryPerBlock();

// Whether the current device runs doubles at a small part of the rate of floats, as all but the
// data-centre GPUs do. ANNEX_TEST_SLOW_DOUBLES=1 says so of any.
ANNEX_API bool hasSlowDoubles();

using AttributeQuery = cudaError_t (*)(cudaFuncAttributes*, const void*);
ANNEX_API cudaFuncAttributes cachedAttributesOf(const void* kernel, AttributeQuery query);
// Call this after changing an attribute.
ANNEX_API void forgetAttributesOf(const void* kernel);

// The attributes of a kernel on the current device. They are cached,
// because asking the runtime takes a good part of a launch's time.
inline cudaFuncAttributes attributesOf(const void* kernel) {
  return cachedAttributesOf(kernel, cudaFuncGetAttributes);
}

// Whether the runtime and the driver allow programmatic dependent launches, in graphs too.
ANNEX_API bool hasEarlyLaunch();

inline void fillBytes(void* memory, int value, size_t bytes, cudaStream_t stream) {
  checkCuda(cudaMemsetAsync(memory, value, bytes, stream), "clearing work space");
}

// Makes a device current, and restores the caller's choice afterwards. A thread that had no CUDA
// context is not given one on GPU 0 for that, so using one GPU never starts a context on another.
class ANNEX_API DeviceScope {
 public:
  explicit DeviceScope(int device);
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope();

 private:
  CUctx_st* previous_;
  bool switched_ = false;
};

// For clean-up, which must not throw: runs `call` on a device and ignores the cudaError_t that it
// returns. It fails only once CUDA has shut down at exit, or after a failure that was thrown.
template <typename Call>
void callQuietly(int device, Call call) noexcept {
  try {
    const DeviceScope scope(device);
    if (call() != cudaSuccess) static_cast<void>(cudaGetLastError());
  } catch (const std::exception&) {
    return;
  }
}

template <auto Destroy>
struct CudaDeleter {
  template <typename T>
  void operator()(T* handle) const noexcept {
    callQuietly(device, [&] { return Destroy(handle); });
  }

  int device = 0;
};

using UniqueStream = std::unique_ptr<CUstream_st, CudaDeleter<cudaStreamDestroy>>;
using UniqueEvent = std::unique_ptr<CUevent_st, CudaDeleter<cudaEventDestroy>>;
using PinnedMemory = std::unique_ptr<uint8_t, CudaDeleter<cudaFreeHost>>;

// These three work on the current device.
ANNEX_API PinnedMemory makePinnedMemory(size_t bytes);
ANNEX_API UniqueStream makeCudaStream(Priority priority = Priority::Normal);
ANNEX_API UniqueEvent makeCudaEvent();

int cudaPriorityOf(Priority priority);
bool isCapturing(cudaStream_t stream);

}  // namespace annex::detail
