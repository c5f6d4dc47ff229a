// Typed work arrays in a back end's memory, and the whole-array algorithms that are compiled once.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

#include <annex/detail/buffer.hpp>

namespace annex::detail {

// Uninitialised, shared by its copies, and used only on the queue that made it.
template <typename T>
class Array {
 public:
  Array() = default;
  Array(Context& context, size_t size)
      : buffer_(std::make_shared<Buffer>(context, size * sizeof(T))), size_(size) {}
  Array(Context& context, const std::vector<T>& host) : Array(context, host.size()) {
    if (size_ > 0)
      context.upload(blockAt(const_cast<T*>(host.data()), size_), blockAt(data(), size_));
  }

  T* data() const { return buffer_->data<T>(); }
  size_t size() const { return size_; }
  size_t bytes() const { return size_ * sizeof(T); }

  // These block.
  std::vector<T> download(size_t first, size_t count) const {
    std::vector<T> host(count);
    if (count == 0) return host;
    buffer_->owner().download(blockAt(data() + first, count),
                              [&](const Block& part, int y, int /*x*/) {
                                std::copy_n(reinterpret_cast<const T*>(part.data), part.rows,
                                            host.data() + y);
                              },
                              {});
    return host;
  }
  std::vector<T> download() const { return download(0, size_); }
  T back() const { return download(size_ - 1, 1)[0]; }

 private:
  static Block blockAt(T* first, size_t count) {
    return {reinterpret_cast<uint8_t*>(first), sizeof(T), static_cast<int>(count), 1, sizeof(T)};
  }

  std::shared_ptr<Buffer> buffer_;
  size_t size_ = 0;
};

using Indices = Array<uint32_t>;

// A stable sort of keys that are at most `highest`. Both arrays may move to new memory.
ANNEX_API void sortByKey(Context& context, Indices& keys, Indices& values, uint32_t highest);

// Sorts the first `count` keys, which have only their lowest `bits` set. They may move to a new
// array.
ANNEX_API void sortKeys(Context& context, Array<uint64_t>& keys, size_t count, int bits);

// Replaces each value by the sum of those before it.
ANNEX_API void exclusiveSum(Context& context, const Indices& values);

}  // namespace annex::detail
