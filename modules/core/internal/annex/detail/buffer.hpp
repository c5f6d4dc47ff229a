#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include <annex/detail/context.hpp>
#include <annex/export.hpp>

namespace annex::detail {

// Uninitialised memory from a Context's pool. It remembers which queues have used it, so that
// another queue, or the release of the memory, can be ordered after them.
class ANNEX_API Buffer {
 public:
  Buffer(Context& context, size_t bytes);
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  template <typename T = uint8_t>
  T* data(size_t byteOffset = 0) const {
    return reinterpret_cast<T*>(data_ + byteOffset);
  }
  size_t size() const { return bytes_; }
  Context& owner() const { return *owner_; }

  void beginRead(Context& context);
  void beginWrite(Context& context);

 private:
  std::shared_ptr<Context> owner_;
  size_t bytes_;
  uint8_t* data_;

  std::mutex mutex_;
  std::shared_ptr<Context> writer_;
  std::vector<std::shared_ptr<Context>> readers_;  // since the last write
};

// Lays out several arrays in one Buffer.
class BufferLayout {
 public:
  // Returns the byte offset of `count` new elements.
  template <typename T>
  size_t add(size_t count) {
    constexpr size_t kAlignment = 256;
    const size_t offset = bytes_;
    bytes_ += roundUp(count * sizeof(T), kAlignment);
    return offset;
  }
  size_t bytes() const { return bytes_; }

 private:
  size_t bytes_ = 0;
};

}  // namespace annex::detail
