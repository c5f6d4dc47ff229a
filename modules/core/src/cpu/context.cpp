// The CPU back end's queue: every call has finished when it returns.
#include <algorithm>
#include <cstring>
#include <mutex>
#include <new>

#include <annex/detail/error.hpp>

#include "backends.hpp"

namespace annex::detail {
namespace {

constexpr std::align_val_t kAlignment{128};

template <typename SourceOf>
void writeElements(const Block& dst, View<const uint8_t> mask, SourceOf sourceOf) {
  for (int y = 0; y < dst.rows; ++y) {
    for (int x = 0; x < dst.cols; ++x) {
      if (mask.data != nullptr && mask(y, x) == 0) continue;
      std::memmove(dst.region(y, x, 1, 1).data, sourceOf(y, x), dst.elemSize);
    }
  }
}

class CpuContext final : public Context {
 public:
  int device() const override { return -1; }
  void* cudaHandle() const override { return nullptr; }

  void* allocate(size_t bytes) override {
    void* memory = ::operator new(bytes, kAlignment, std::nothrow);
    if (memory == nullptr) {
      raise(Failure::OutOfMemory, concat("out of memory: cannot allocate ", bytes, " bytes"));
    }
    const std::scoped_lock lock(mutex_);
    used_ += bytes;
    peak_ = std::max(peak_, used_);
    return memory;
  }

  void deallocate(void* memory, size_t bytes) noexcept override {
    ::operator delete(memory, kAlignment);
    const std::scoped_lock lock(mutex_);
    used_ -= bytes;
  }

  PoolBytes poolBytes() const override {
    const std::scoped_lock lock(mutex_);
    return {used_, peak_, used_};
  }

  void upload(const Block& host, const Block& dst) override { copyOnHost(host, dst); }

  void download(const Block& src, const PartReader& reader,
                const std::function<void()>& next) override {
    reader(src, 0, 0);
    if (next) next();
  }

  void copy(const Block& src, const Block& dst, View<const uint8_t> mask) override {
    if (mask.data == nullptr) {
      copyOnHost(src, dst);
    } else {
      writeElements(dst, mask, [&](int y, int x) { return src.region(y, x, 1, 1).data; });
    }
  }

  void fill(const Element& value, const Block& dst, View<const uint8_t> mask) override {
    writeElements(dst, mask, [&](int /*y*/, int /*x*/) { return value.bytes; });
  }

  void synchronize() override {}
  bool isIdle() const override { return true; }
  void waitFor(Context& /*other*/) override {}
  void trim() override {}
  void onRetire() noexcept override {}

 private:
  mutable std::mutex mutex_;
  size_t used_ = 0;
  size_t peak_ = 0;
};

}  // namespace

void copyOnHost(const Block& src, const Block& dst) {
  const size_t rowBytes = src.rowBytes();
  if (src.step == rowBytes && dst.step == rowBytes) {
    std::memmove(dst.data, src.data, rowBytes * src.rows);
    return;
  }
  for (int y = 0; y < src.rows; ++y) {
    std::memmove(dst.data + dst.step * y, src.data + src.step * y, rowBytes);
  }
}

std::shared_ptr<Context> makeCpuContext() { return std::make_shared<CpuContext>(); }

}  // namespace annex::detail
