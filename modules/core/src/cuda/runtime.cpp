#include <annex/detail/cuda/runtime.hpp>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <mutex>
#include <utility>

#include <annex/detail/error.hpp>

#include "backends.hpp"
#include "cuda/driver.hpp"

namespace annex::detail {
namespace {

struct KnownAttributes {
  std::mutex mutex;
  std::map<std::pair<int, const void*>, cudaFuncAttributes> attributes;
};

KnownAttributes& knownAttributes() {
  // Never destroyed, since the destructors of other statics may launch kernels.
  static KnownAttributes& known = *new KnownAttributes;
  return known;
}

}  // namespace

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

size_t sharedMemoryPerBlock() {
  static const size_t cap = [] {
    const char* kilobytes = std::getenv("ANNEX_TEST_SHARED_KB");
    return kilobytes == nullptr ? SIZE_MAX : size_t{1024} * std::strtoul(kilobytes, nullptr, 10);
  }();
  return std::min<size_t>(cap, deviceAttribute(cudaDevAttrMaxSharedMemoryPerBlockOptin));
}

bool hasSlowDoubles() {
  constexpr int kLeastSlowRatio = 8;
  static const bool isTested = [] {
    const char* value = std::getenv("ANNEX_TEST_SLOW_DOUBLES");
    return value != nullptr && *value == '1';
  }();
  return isTested ||
         deviceAttribute(cudaDevAttrSingleToDoublePrecisionPerfRatio) >= kLeastSlowRatio;
}

bool hasEarlyLaunch() {
  constexpr int kFirstWithGraphEdges = 12030;
  static const bool has = [] {
    int driverVersion = 0;
    checkCuda(cudaDriverGetVersion(&driverVersion), "reading the driver's version");
    return std::min(driverVersion, CUDART_VERSION) >= kFirstWithGraphEdges;
  }();
  return has;
}

cudaFuncAttributes cachedAttributesOf(const void* kernel, AttributeQuery query) {
  KnownAttributes& known = knownAttributes();
  const std::pair key(currentCudaDevice(), kernel);
  std::unique_lock lock(known.mutex);
  if (const auto found = known.attributes.find(key); found != known.attributes.end())
    return found->second;
  // Loading a kernel can wait for the GPU, which must not hold up other threads.
  lock.unlock();
  cudaFuncAttributes attributes{};
  checkCuda(query(&attributes, kernel), "loading a kernel");
  lock.lock();
  return known.attributes.emplace(key, attributes).first->second;
}

void forgetAttributesOf(const void* kernel) {
  const std::pair key(currentCudaDevice(), kernel);
  const std::scoped_lock lock(knownAttributes().mutex);
  knownAttributes().attributes.erase(key);
}

DeviceScope::DeviceScope(int device) : previous_(currentDriverContext()) {
  switched_ = currentCudaDevice() != device;
  if (switched_ || previous_ == nullptr) checkCuda(cudaSetDevice(device), "choosing a device");
}

DeviceScope::~DeviceScope() {
  // cudaSetDevice() would start a context on the previous device if the thread had none.
  if (switched_) driver().setContext(previous_);
}

int cudaPriorityOf(Priority priority) {
  int lowest = 0;
  int highest = 0;
  checkCuda(cudaDeviceGetStreamPriorityRange(&lowest, &highest), "reading the priorities");
  return priority == Priority::High ? highest : lowest;
}

UniqueStream makeCudaStream(Priority priority) {
  cudaStream_t stream = nullptr;
  checkCuda(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, cudaPriorityOf(priority)),
            "creating a stream");
  return {stream, {currentCudaDevice()}};
}

PinnedMemory makePinnedMemory(size_t bytes) {
  void* memory = nullptr;
  checkCuda(cudaMallocHost(&memory, bytes), "allocating pinned memory");
  return {static_cast<uint8_t*>(memory), {currentCudaDevice()}};
}

UniqueEvent makeCudaEvent() {
  cudaEvent_t event = nullptr;
  checkCuda(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "creating an event");
  return {event, {currentCudaDevice()}};
}

bool isCapturing(cudaStream_t stream) {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  checkCuda(cudaStreamIsCapturing(stream, &status), "querying a stream");
  return status != cudaStreamCaptureStatusNone;
}

}  // namespace annex::detail
