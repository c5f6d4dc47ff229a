// The CUDA back end's queue: a stream, a stream-ordered pool and pinned staging memory.
#include <atomic>
#include <cstdint>
#include <utility>

#include <annex/detail/cuda/runtime.hpp>
#include <annex/detail/error.hpp>

#include "backends.hpp"
#include "cuda/masked_copy.hpp"
#include "cuda/staging.hpp"

namespace annex::detail {
namespace {

using UniquePool = std::unique_ptr<CUmemPoolHandle_st, CudaDeleter<cudaMemPoolDestroy>>;

UniquePool makePool(int device) {
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  properties.location.id = device;
  cudaMemPool_t handle = nullptr;
  checkCuda(cudaMemPoolCreate(&handle, &properties), "creating a memory pool");
  UniquePool pool(handle);
  uint64_t keepEverything = UINT64_MAX;
  checkCuda(cudaMemPoolSetAttribute(handle, cudaMemPoolAttrReleaseThreshold, &keepEverything),
            "creating a memory pool");
  return pool;
}

class CudaContext final : public Context {
 public:
  // `device` is current. Work goes to `stream`, which is `own` unless it is the caller's.
  CudaContext(int device, UniqueStream own, cudaStream_t stream)
      : device_(device), own_(std::move(own)), stream_(stream), pool_(makePool(device)) {}

  CudaContext(const CudaContext&) = delete;
  CudaContext& operator=(const CudaContext&) = delete;
  ~CudaContext() override { ignore(cudaStreamSynchronize(stream_)); }

  int device() const override { return device_; }
  void* cudaHandle() const override { return stream_; }

  void* allocate(size_t bytes) override {
    const DeviceScope scope(device_);
    void* memory = nullptr;
    cudaError_t status = cudaMallocFromPoolAsync(&memory, bytes, pool_.get(), stream_);
    if (status == cudaErrorMemoryAllocation) {
      // What the pool keeps for reuse may be in pieces that are each too small.
      trim();
      status = cudaMallocFromPoolAsync(&memory, bytes, pool_.get(), stream_);
    }
    if (status == cudaErrorMemoryAllocation) {
      trim();
      raise(Failure::OutOfMemory,
            concat("out of memory: cannot allocate ", bytes, " bytes on CUDA device ", device_,
                   ", which has ", describeCudaDevice(device_).freeMemory, " free"));
    }
    checkCuda(status, "allocating device memory");
    return memory;
  }

  void deallocate(void* memory, size_t /*bytes*/) noexcept override {
    ignore(cudaFreeAsync(memory, stream_));
  }

  void trim() override {
    static_cast<void>(cudaGetLastError());
    synchronize();
    checkCuda(cudaMemPoolTrimTo(pool_.get(), 0), "trimming a memory pool");
  }

  PoolBytes poolBytes() const override {
    const auto read = [&](cudaMemPoolAttr attribute) {
      uint64_t bytes = 0;
      checkCuda(cudaMemPoolGetAttribute(pool_.get(), attribute, &bytes), "reading a memory pool");
      return static_cast<size_t>(bytes);
    };
    return {read(cudaMemPoolAttrUsedMemCurrent), read(cudaMemPoolAttrUsedMemHigh),
            read(cudaMemPoolAttrReservedMemCurrent)};
  }

  void upload(const Block& host, const Block& dst) override {
    const DeviceScope scope(device_);
    staging_.upload(host, dst, stream_);
  }

  void download(const Block& src, const PartReader& reader,
                const std::function<void()>& next) override {
    const DeviceScope scope(device_);
    staging_.download(src, reader, next, stream_);
  }

  void copy(const Block& src, const Block& dst, View<const uint8_t> mask) override {
    const DeviceScope scope(device_);
    if (mask.data == nullptr) {
      copyAsync(src, dst, stream_);
    } else {
      maskedCopy(src, dst, mask, stream_);
    }
  }

  void fill(const Element& value, const Block& dst, View<const uint8_t> mask) override {
    const DeviceScope scope(device_);
    maskedFill(value, dst, mask, stream_);
  }

  void synchronize() override {
    const DeviceScope scope(device_);
    checkCuda(cudaStreamSynchronize(stream_), "waiting for the GPU");
  }

  bool isIdle() const override {
    const DeviceScope scope(device_);
    const cudaError_t status = cudaStreamQuery(stream_);
    if (status == cudaErrorNotReady) return false;
    checkCuda(status, "querying a stream");
    return true;
  }

  void waitFor(Context& other) override {
    const DeviceScope scope(device_);
    orderAfter(stream_, cudaStreamOf(other));
  }

  // The caller may now destroy a wrapped stream, so arrays that remain move to our own.
  void onRetire() noexcept override {
    ignore(cudaStreamSynchronize(stream_));
    stream_ = own_.get();
    ignore(cudaMemPoolTrimTo(pool_.get(), 0));
    uint64_t keepNothing = 0;
    ignore(cudaMemPoolSetAttribute(pool_.get(), cudaMemPoolAttrReleaseThreshold, &keepNothing));
  }

 private:
  // Clean-up cannot throw. It fails only during shutdown or after a failure that was thrown.
  static void ignore(cudaError_t status) noexcept {
    if (status != cudaSuccess) static_cast<void>(cudaGetLastError());
  }

  int device_;
  UniqueStream own_;
  std::atomic<cudaStream_t> stream_;
  UniquePool pool_;
  Staging staging_;
};

}  // namespace

std::shared_ptr<Context> makeCudaContext(int device) {
  const DeviceScope scope(device);
  UniqueStream own = makeCudaStream();
  cudaStream_t stream = own.get();
  return std::make_shared<CudaContext>(device, std::move(own), stream);
}

std::shared_ptr<Context> wrapCudaStream(void* stream) {
  return std::make_shared<CudaContext>(currentCudaDevice(), makeCudaStream(),
                                       static_cast<cudaStream_t>(stream));
}

}  // namespace annex::detail
