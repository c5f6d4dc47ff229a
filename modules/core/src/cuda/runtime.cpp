#include <annex/detail/cuda/runtime.hpp>

#include <map>
#include <mutex>
#include <utility>

#include <annex/detail/error.hpp>

#include "backends.hpp"

namespace annex::detail {

void checkCuda(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  static_cast<void>(cudaGetLastError());
  const char* advice = status == cudaErrorNoKernelImageForDevice
                           ? "; rebuild with this GPU in CMAKE_CUDA_ARCHITECTURES"
                           : "";
  raise(status == cudaErrorMemoryAllocation ? Failure::OutOfMemory : Failure::Gpu,
        concat("CUDA failed while ", action, ": ", cudaGetErrorString(status), advice));
}

int deviceAttribute(cudaDeviceAttr attribute) {
  const int device = currentCudaDevice();
  int value = 0;
  checkCuda(cudaDeviceGetAttribute(&value, attribute, device), "reading a device attribute");
  return value;
}

const cudaFuncAttributes& attributesOf(const void* kernel) {
  struct Known {
    std::mutex mutex;
    std::map<std::pair<int, const void*>, cudaFuncAttributes> attributes;
  };
  // Never destroyed, since the destructors of other statics may launch kernels.
  static Known& known = *new Known;
  const std::pair key(currentCudaDevice(), kernel);
  std::unique_lock lock(known.mutex);
  if (const auto found = known.attributes.find(key); found != known.attributes.end())
    return found->second;
  // Loading a kernel can wait for the GPU, which must not hold up other threads.
  lock.unlock();
  cudaFuncAttributes attributes{};
  checkCuda(cudaFuncGetAttributes(&attributes, kernel), "loading a kernel");
  lock.lock();
  return known.attributes.emplace(key, attributes).first->second;
}

DeviceScope::DeviceScope(int device) {
  const int current = currentCudaDevice();
  if (current == device) return;
  checkCuda(cudaSetDevice(device), "choosing a device");
  previous_ = current;
}

DeviceScope::~DeviceScope() {
  if (previous_ >= 0) static_cast<void>(cudaSetDevice(previous_));
}

UniqueStream makeCudaStream(Priority priority) {
  int lowest = 0;
  int highest = 0;
  checkCuda(cudaDeviceGetStreamPriorityRange(&lowest, &highest), "creating a stream");
  cudaStream_t stream = nullptr;
  checkCuda(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking,
                                         priority == Priority::High ? highest : lowest),
            "creating a stream");
  return UniqueStream(stream);
}

PinnedMemory makePinnedMemory(size_t bytes) {
  void* memory = nullptr;
  checkCuda(cudaMallocHost(&memory, bytes), "allocating pinned memory");
  return PinnedMemory(static_cast<uint8_t*>(memory));
}

UniqueEvent makeCudaEvent() {
  cudaEvent_t event = nullptr;
  checkCuda(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "creating an event");
  return UniqueEvent(event);
}

void orderAfter(cudaStream_t waiter, cudaStream_t source) {
  const UniqueEvent event = makeCudaEvent();
  checkCuda(cudaEventRecord(event.get(), source), "ordering two streams");
  checkCuda(cudaStreamWaitEvent(waiter, event.get(), 0), "ordering two streams");
}

}  // namespace annex::detail
