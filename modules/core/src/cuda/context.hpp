#pragma once

#include <atomic>
#include <mutex>

#include <annex/detail/context.hpp>
#include <annex/detail/cuda/runtime.hpp>

#include "cuda/device_pool.hpp"

namespace annex::detail {

// The CUDA back end's queue: a stream, with memory from the device's pool.
class CudaContext : public Context {
 public:
  // `device` must be current.
  CudaContext(int device, Priority priority);
  CudaContext(const CudaContext&) = delete;
  CudaContext& operator=(const CudaContext&) = delete;
  ~CudaContext() override;

  int device() const override { return device_; }
  void* cudaHandle() const override;

  void* allocate(size_t bytes) override;
  void deallocate(void* memory, size_t bytes) noexcept override;
  PoolBytes poolBytes() const override;
  void trim() override;
  bool canAccess(const void* address) const override;

  void upload(const Block& host, const Block& dst) override;
  void download(const Block& src, const PartReader& reader,
                const std::function<void()>& next) override;
  void copy(const Block& src, const Block& dst, View<const uint8_t> mask) override;
  void copyFromGpu(int srcDevice, const Block& src, const Block& dst) override;
  void fill(const Element& value, const Block& dst, View<const uint8_t> mask) override;

  void synchronize() override;
  bool isIdle() const override;
  void waitFor(Context& other) override;
  void retire() noexcept override;

 protected:
  // Where work goes now. The result stays valid only while `streamMutex_` is held, or while the
  // caller has a Stream.
  virtual cudaStream_t stream() const { return own_.get(); }

  int device_;
  UniqueStream own_;
  mutable std::mutex streamMutex_;

 private:
  void finishAndDropClaim() noexcept;
  // The caller holds `streamMutex_`.
  bool mayUseSpare(size_t bytes) const;
  void* allocateFromPool(size_t bytes);
  void trimPool();

  DevicePool& pool_;
  UsageCounter usage_;
  std::atomic<size_t> claimed_ = 0;
};

}  // namespace annex::detail
