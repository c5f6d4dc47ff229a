// The CUDA back end: the tables on a device, and scanners that run the kernel over them.
#include "scanner.hpp"

#include <mutex>

#include <annex/detail/arrays.hpp>
#include <annex/detail/cuda/runtime.hpp>

#include "cuda/scan.hpp"

namespace annex::search {
namespace cuda {
namespace {

using detail::Array;
using detail::Context;
using detail::DeviceScope;

// An extra stream for scanning host data, with its pinned buffer. It has nothing to do with a
// warp's lanes.
struct Lane {
  Stream stream;
  detail::PinnedMemory pinned;
  size_t bytes = 0;
};

// Lanes take milliseconds to make, so a Stream keeps those that are not in use.
class SpareLanes {
 public:
  explicit SpareLanes(const Context& context) : device_(context.device()) {}

  std::unique_ptr<Lane> take() {
    const std::scoped_lock lock(mutex_);
    for (std::unique_ptr<Lane>& lane : lanes_) {
      if (lane) return std::move(lane);
    }
    return std::make_unique<Lane>(Lane{Stream(Backend::CUDA, device_), nullptr});
  }

  void giveBack(std::unique_ptr<Lane> lane) noexcept {
    // A search that was stopped early may have left a copy in progress.
    detail::callQuietly(device_, [&] {
      return cudaStreamSynchronize(static_cast<cudaStream_t>(lane->stream.cudaPtr()));
    });
    const std::scoped_lock lock(mutex_);
    (lanes_[0] ? lanes_[1] : lanes_[0]) = std::move(lane);
  }

 private:
  int device_;
  std::mutex mutex_;
  std::array<std::unique_ptr<Lane>, 2> lanes_;
};

class CudaScanner final : public Scanner {
 public:
  CudaScanner(const Tables& tables, const std::vector<Group>& groups, Stream& stream, bool ownQueue)
      : tables_(tables),
        groups_(groups),
        spares_(detail::contextOf(stream).attached<SpareLanes>()),
        lane_(ownQueue ? spares_.take() : nullptr),
        context_(detail::contextOf(lane_ ? lane_->stream : stream)),
        stream_(detail::cudaStreamOf(context_)),
        counter_(context_, 1) {}
  CudaScanner(const CudaScanner&) = delete;
  CudaScanner& operator=(const CudaScanner&) = delete;
  ~CudaScanner() override {
    if (lane_) spares_.giveBack(std::move(lane_));
  }

  uint8_t* staging(size_t bytes) override {
    const DeviceScope scope(context_.device());
    if (lane_->bytes < bytes) {
      lane_->pinned = detail::makePinnedMemory(bytes);
      lane_->bytes = bytes;
    }
    data_ = {context_, bytes};
    return lane_->pinned.get();
  }

  const uint8_t* send(size_t bytes) override {
    const DeviceScope scope(context_.device());
    detail::checkCuda(
        cudaMemcpyAsync(data_.data(), lane_->pinned.get(), bytes, cudaMemcpyHostToDevice, stream_),
        "uploading");
    return data_.data();
  }

  void waitFor(Context& queue) override { context_.waitFor(queue); }

  void start(const Span& span, size_t capacity) override {
    const DeviceScope scope(context_.device());
    if (keys_.size() < capacity) keys_ = {context_, capacity};
    capacity_ = capacity;
    keyBits_ = std::max(1, bitsFor(span.to) + tables_.keys.signatureBits);
    detail::fillBytes(counter_.data(), 0, counter_.bytes(), stream_);
    const Found found{counter_.data(), capacity > 0 ? keys_.data() : nullptr, capacity,
                      tables_.keys};
    for (const Group& group : groups_) scan(group, span, tables_.overlap, found, stream_);
  }

  uint64_t count() override {
    count_ = counter_.back();
    if (count_ > 1 && count_ <= capacity_) detail::sortKeys(context_, keys_, count_, keyBits_);
    if (count_ > 1 && count_ <= capacity_ && tables_.mayRepeat) removeRepeats();
    return count_;
  }

  std::vector<uint64_t> keys(size_t first, size_t count) override {
    return keys_.download(first, count);
  }

  void write(uint64_t base, void* matches) override {
    const DeviceScope scope(context_.device());
    expandKeys(keys_.data(), count_, tables_.keys, base, matches, stream_);
  }

 private:
  void removeRepeats() {
    const DeviceScope scope(context_.device());
    const detail::Indices places(context_, count_ + 1);
    markFirsts(keys_.data(), count_, places.data(), stream_);
    detail::exclusiveSum(context_, places);
    const Array<uint64_t> firsts(context_, keys_.size());
    moveFirsts(keys_.data(), count_, places.data(), firsts.data(), stream_);
    count_ = places.back();
    keys_ = firsts;
  }

  const Tables& tables_;
  const std::vector<Group>& groups_;
  SpareLanes& spares_;
  std::unique_ptr<Lane> lane_;
  Context& context_;
  cudaStream_t stream_;
  Array<uint64_t> counter_;
  Array<uint8_t> data_;
  Array<uint64_t> keys_;
  size_t capacity_ = 0;
  int keyBits_ = 1;
  uint64_t count_ = 0;
};

// The arrays never change after the constructor has waited for them, so any queue may read them.
class CudaEngine final : public Engine {
 public:
  CudaEngine(const Tables& tables, Context& context)
      : tables_(tables), words_(context, tables.words), shapes_(context, tables.shapes) {
    const DeviceScope scope(context.device());
    for (const GroupTables& group : tables.groups) {
      const Arrays& arrays =
          arrays_.emplace_back(Arrays{{context, group.makeFilter(mostFilterWords())},
                                      {context, group.buckets},
                                      {context, group.entries}});
      groups_.push_back(group.view(arrays.filter.data(), arrays.filter.size(),
                                   arrays.buckets.data(), arrays.entries.data(), words_.data(),
                                   shapes_.data()));
    }
    context.synchronize();
  }

  std::unique_ptr<Scanner> makeScanner(Stream& stream, bool ownQueue) const override {
    return std::make_unique<CudaScanner>(tables_, groups_, stream, ownQueue);
  }

 private:
  struct Arrays {
    Array<uint32_t> filter;
    Array<uint32_t> buckets;
    Array<Entry> entries;
  };

  const Tables& tables_;
  Array<Word> words_;
  Array<uint32_t> shapes_;
  std::vector<Arrays> arrays_;
  std::vector<Group> groups_;
};

}  // namespace
}  // namespace cuda

std::unique_ptr<Engine> makeCudaEngine(const Tables& tables, Stream& stream) {
  return std::make_unique<cuda::CudaEngine>(tables, detail::contextOf(stream));
}

}  // namespace annex::search
