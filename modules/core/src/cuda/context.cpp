#include "cuda/context.hpp"

#include "backends.hpp"
#include "cuda/masked_copy.hpp"
#include "cuda/staging.hpp"

namespace annex::detail {

CudaContext::CudaContext(int device, Priority priority)
    : device_(device), own_(makeCudaStream(priority)), pool_(DevicePool::of(device)) {}

CudaContext::~CudaContext() { finishAndDropClaim(); }

void CudaContext::retire() noexcept {
  dropAttachments();
  finishAndDropClaim();
  setRetired(true);
}

// The pool can give back only memory whose release the host has seen complete.
void CudaContext::finishAndDropClaim() noexcept {
  if (void* spare = pool_.spares().forget(own_.get()))
    callQuietly(device_, [&] { return cudaFreeAsync(spare, own_.get()); });
  callQuietly(device_, [&] { return cudaStreamSynchronize(own_.get()); });
  callQuietly(device_, [&] { return pool_.dropClaim(claimed_.exchange(0)); });
}

void* CudaContext::cudaHandle() const {
  const std::scoped_lock lock(streamMutex_);
  return stream();
}

// Only our own stream is sure to outlive its spare, and a captured graph must own its memory.
bool CudaContext::mayUseSpare(size_t bytes) const {
  return bytes <= SpareBlocks::kMostBytes && !isRetired() && stream() == own_.get() &&
         !isCapturing(own_.get());
}

void CudaContext::trimPool() {
  synchronize();
  for (void* spare : pool_.spares().takeUnused())
    checkCuda(cudaFreeAsync(spare, cudaStreamOf(*this)), "freeing device memory");
  synchronize();
  pool_.trim();
}

void* CudaContext::allocateFromPool(size_t bytes) {
  void* memory = pool_.allocate(bytes, cudaStreamOf(*this));
  if (memory == nullptr) {
    // What the pool keeps for reuse may be in pieces that are each too small.
    trimPool();
    memory = pool_.allocate(bytes, cudaStreamOf(*this));
  }
  if (memory == nullptr) {
    pool_.trim();
    pool_.raiseOutOfMemory(bytes);
  }
  return memory;
}

void* CudaContext::allocate(size_t bytes) {
  const DeviceScope scope(device_);
  void* memory = nullptr;
  if (const std::scoped_lock lock(streamMutex_); mayUseSpare(bytes))
    memory = pool_.spares().take(own_.get(), bytes);
  if (memory == nullptr) memory = allocateFromPool(bytes);
  const size_t growth = usage_.add(bytes);
  pool_.claim(growth);
  claimed_ += growth;
  return memory;
}

void CudaContext::deallocate(void* memory, size_t bytes) noexcept {
  usage_.remove(bytes);
  callQuietly(device_, [&] {
    const std::scoped_lock lock(streamMutex_);
    if (mayUseSpare(bytes)) memory = pool_.spares().keep(own_.get(), memory, bytes);
    return memory == nullptr ? cudaSuccess : cudaFreeAsync(memory, stream());
  });
}

PoolBytes CudaContext::poolBytes() const {
  const DeviceScope scope(device_);
  PoolBytes bytes = usage_.read();
  bytes.reserved = pool_.reservedBytes();
  return bytes;
}

void CudaContext::trim() {
  const DeviceScope scope(device_);
  trimPool();
  StagingLoan::freeIdle();
}

bool CudaContext::canAccess(const void* address) const {
  const DeviceScope scope(device_);
  cudaPointerAttributes attributes{};
  checkCuda(cudaPointerGetAttributes(&attributes, address), "looking up an address");
  return attributes.devicePointer != nullptr ||
         (attributes.type == cudaMemoryTypeUnregistered &&
          deviceAttribute(cudaDevAttrPageableMemoryAccess) != 0);
}

void CudaContext::upload(const Block& host, const Block& dst) {
  const DeviceScope scope(device_);
  StagingLoan(this)->upload(host, dst, cudaStreamOf(*this));
}

void CudaContext::download(const Block& src, const PartReader& reader,
                           const std::function<void()>& next) {
  const DeviceScope scope(device_);
  StagingLoan(this)->download(src, reader, next, cudaStreamOf(*this));
}

void CudaContext::copy(const Block& src, const Block& dst, View<const uint8_t> mask) {
  const DeviceScope scope(device_);
  if (mask.data == nullptr) {
    copyAsync(src, dst, cudaStreamOf(*this));
  } else {
    maskedCopy(src, dst, mask, cudaStreamOf(*this));
  }
}

void CudaContext::copyFromGpu(int srcDevice, const Block& src, const Block& dst) {
  const DeviceScope scope(device_);
  const auto rows = static_cast<size_t>(src.rows);
  cudaMemcpy3DPeerParms copy{};
  copy.srcDevice = srcDevice;
  copy.srcPtr = {src.data, src.step, src.rowBytes(), rows};
  copy.dstDevice = device_;
  copy.dstPtr = {dst.data, dst.step, dst.rowBytes(), rows};
  copy.extent = {src.rowBytes(), rows, 1};
  // A pitched copy cannot have rows of 2 GiB, which a dense one can.
  const bool dense = rows == 1 || (src.step == src.rowBytes() && dst.step == src.step);
  checkCuda(dense ? cudaMemcpyPeerAsync(dst.data, device_, src.data, srcDevice,
                                        rows * src.rowBytes(), cudaStreamOf(*this))
                  : cudaMemcpy3DPeerAsync(&copy, cudaStreamOf(*this)),
            "copying between GPUs");
}

void CudaContext::fill(const Element& value, const Block& dst, View<const uint8_t> mask) {
  const DeviceScope scope(device_);
  maskedFill(value, dst, mask, cudaStreamOf(*this));
}

void CudaContext::synchronize() {
  const DeviceScope scope(device_);
  checkCuda(cudaStreamSynchronize(cudaStreamOf(*this)), "waiting for the GPU");
}

bool CudaContext::isIdle() const {
  const DeviceScope scope(device_);
  const std::scoped_lock lock(streamMutex_);
  const cudaError_t status = cudaStreamQuery(stream());
  if (status == cudaErrorNotReady) return false;
  checkCuda(status, "querying a stream");
  return true;
}

void CudaContext::waitFor(Context& other) {
  if (!other.isCuda()) return;
  const auto& source = static_cast<const CudaContext&>(other);
  UniqueEvent event;
  {
    // An event belongs to the device of the stream that records it.
    const DeviceScope scope(source.device_);
    event = makeCudaEvent();
    const std::scoped_lock lock(source.streamMutex_);
    checkCuda(cudaEventRecord(event.get(), source.stream()), "ordering two streams");
  }
  const DeviceScope scope(device_);
  const std::scoped_lock lock(streamMutex_);
  checkCuda(cudaStreamWaitEvent(stream(), event.get(), 0), "ordering two streams");
}

std::shared_ptr<Context> makeCudaContext(int device, Priority priority) {
  const DeviceScope scope(device);
  return std::make_shared<CudaContext>(device, priority);
}

}  // namespace annex::detail
