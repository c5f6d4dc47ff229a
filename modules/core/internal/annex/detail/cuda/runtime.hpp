// Checked, scoped use of the CUDA runtime.
#pragma once

#include <memory>

#include <cuda_runtime_api.h>

#include <annex/detail/context.hpp>
#include <annex/export.hpp>

namespace annex::detail {

// Throws on failure, and clears the runtime's error so that the next call can succeed.
ANNEX_API void checkCuda(cudaError_t status, const char* action);

inline cudaStream_t cudaStreamOf(const Context& context) {
  return static_cast<cudaStream_t>(context.cudaHandle());
}

// An attribute of the current device.
ANNEX_API int deviceAttribute(cudaDeviceAttr attribute);

// Those that a kernel had on the current device when first asked for. They are kept, because asking
// the runtime takes a good part of a launch's time.
ANNEX_API const cudaFuncAttributes& attributesOf(const void* kernel);

inline int multiprocessors() { return deviceAttribute(cudaDevAttrMultiProcessorCount); }

inline void fillBytes(void* memory, int value, size_t bytes, cudaStream_t stream) {
  checkCuda(cudaMemsetAsync(memory, value, bytes, stream), "clearing work space");
}

// Makes a device current, and restores the caller's choice afterwards.
class ANNEX_API DeviceScope {
 public:
  explicit DeviceScope(int device);
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope();

 private:
  int previous_ = -1;
};

template <auto Destroy>
struct CudaDeleter {
  template <typename T>
  void operator()(T* handle) const noexcept {
    // This fails only when the runtime is unloading, or after a failure that was already thrown.
    if (Destroy(handle) != cudaSuccess) static_cast<void>(cudaGetLastError());
  }
};

using UniqueStream = std::unique_ptr<CUstream_st, CudaDeleter<cudaStreamDestroy>>;
using UniqueEvent = std::unique_ptr<CUevent_st, CudaDeleter<cudaEventDestroy>>;

using PinnedMemory = std::unique_ptr<uint8_t, CudaDeleter<cudaFreeHost>>;

ANNEX_API PinnedMemory makePinnedMemory(size_t bytes);

enum class Priority { Normal, High };

ANNEX_API UniqueStream makeCudaStream(Priority priority = Priority::Normal);
ANNEX_API UniqueEvent makeCudaEvent();

// Later work on `waiter` starts after all that `source` holds now.
ANNEX_API void orderAfter(cudaStream_t waiter, cudaStream_t source);

}  // namespace annex::detail
