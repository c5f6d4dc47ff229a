#include "cuda/staging.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <vector>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include <opencv2/core.hpp>

#include "backends.hpp"

#include <annex/detail/parallel_for.hpp>

namespace annex::detail {
namespace {

constexpr size_t kSlotBytes = size_t{4} << 20;
constexpr size_t kLaneSlotBytes = size_t{1} << 20;
constexpr size_t kLeastForLanes = size_t{16} << 20;
constexpr size_t kLeastForThreads = size_t{384} << 10;  // less does not repay waking them
constexpr size_t kBandBytes = size_t{64} << 10;

// At least two pieces, so that the host works on one while the bus carries the next.
size_t pieceBytesFor(const Block& array) {
  constexpr size_t kLeast = size_t{512} << 10;
  return std::clamp(array.rowBytes() * array.rows / 2, kLeast, kSlotBytes);
}

// Cuts an array into pieces that fit a slot.
std::vector<cv::Rect> piecesOf(const Block& array, size_t slotBytes) {
  const int width = static_cast<int>(std::min<size_t>(array.cols, slotBytes / array.elemSize));
  const int height = static_cast<int>(slotBytes / (array.elemSize * width));
  std::vector<cv::Rect> pieces;
  for (int y = 0, rows = 0; y < array.rows; y += rows) {
    rows = std::min(height, array.rows - y);
    for (int x = 0, cols = 0; x < array.cols; x += cols) {
      cols = std::min(width, array.cols - x);
      pieces.emplace_back(x, y, cols, rows);
    }
  }
  return pieces;
}

Block regionOf(const Block& array, const cv::Rect& piece) {
  return array.region(piece.y, piece.x, piece.height, piece.width);
}

Block denseBlock(uint8_t* memory, const Block& like) {
  return {memory, like.rowBytes(), like.rows, like.cols, like.elemSize};
}

// One core copies at a fraction of the bus's speed, so the rows are shared among several.
template <typename Body>
void forBandsOf(const Block& block, Body body) {
  const auto band = [&](int first, int end) {
    body(block.region(first, 0, end - first, block.cols), first);
  };
  const size_t bytes = block.rowBytes() * block.rows;
  parallelForRanges(block.rows, band,
                    bytes < kLeastForThreads ? 1 : static_cast<int>(bytes / kBandBytes));
}

// The bus reads main memory over twice as fast as it reads lines that a core has just written, so
// these stores go past the caches.
void copyPastCaches(const uint8_t* src, uint8_t* dst, size_t bytes) {
  size_t done = 0;
#ifdef __SSE2__
  constexpr size_t kLine = 64;
  if (bytes >= 8 * kLine) {
    done = -reinterpret_cast<uintptr_t>(dst) % kLine;
    std::memcpy(dst, src, done);
    for (const size_t end = bytes - (bytes - done) % kLine; done < end; done += sizeof(__m128i)) {
      _mm_stream_si128(reinterpret_cast<__m128i*>(dst + done),
                       _mm_loadu_si128(reinterpret_cast<const __m128i*>(src + done)));
    }
  }
#endif
  std::memcpy(dst + done, src + done, bytes - done);
}

// `pinned` is dense.
void copyForBus(const Block& host, const Block& pinned) {
  const int rowsAtOnce = host.step == pinned.step ? host.rows : 1;
  for (int y = 0; y < host.rows; y += rowsAtOnce)
    copyPastCaches(host.data + host.step * y, pinned.data + pinned.step * y,
                   pinned.step * rowsAtOnce);
#ifdef __SSE2__
  _mm_sfence();
#endif
}

void copyInBands(const Block& src, const Block& dst) {
  forBandsOf(src, [&](const Block& band, int y) {
    copyForBus(band, dst.region(y, 0, band.rows, band.cols));
  });
}

}  // namespace

void copyAsync(const Block& src, const Block& dst, cudaStream_t stream) {
  const size_t rowBytes = src.rowBytes();
  const bool dense = src.rows == 1 || (src.step == rowBytes && dst.step == rowBytes);
  checkCuda(
      dense ? cudaMemcpyAsync(dst.data, src.data, rowBytes * src.rows, cudaMemcpyDefault, stream)
            : cudaMemcpy2DAsync(dst.data, dst.step, src.data, src.step, rowBytes, src.rows,
                                cudaMemcpyDefault, stream),
      "copying an array");
}

Staging::Slot& Staging::Lane::nextFreeSlot(size_t bytes) {
  Slot& slot = slots[turn++ % slots.size()];
  if (!slot.memory) {
    slot.busDone = makeCudaEvent();
    slot.memory = makePinnedMemory(bytes);
  }
  checkCuda(cudaEventSynchronize(slot.busDone.get()), "waiting for a copy");
  return slot;
}

template <typename Copy>
void Staging::Lane::upload(const Block& host, const Block& dst, size_t slotBytes, Copy copy,
                           cudaStream_t stream) {
  const Slot& slot = nextFreeSlot(slotBytes);
  const Block pinned = denseBlock(slot.memory.get(), host);
  copy(host, pinned);
  copyAsync(pinned, dst, stream);
  checkCuda(cudaEventRecord(slot.busDone.get(), stream), "uploading");
}

bool Staging::isIdle() const {
  const auto laneIsIdle = [](const Lane& lane) {
    return std::all_of(lane.slots.begin(), lane.slots.end(), [](const Slot& slot) {
      return !slot.busDone || cudaEventQuery(slot.busDone.get()) == cudaSuccess;
    });
  };
  return laneIsIdle(shared_) && std::all_of(lanes_.begin(), lanes_.end(), laneIsIdle);
}

// Waking OpenCV's threads takes as long as copying several megabytes. For a large array they are
// therefore woken once, and each sends pieces through its own slots until none is left.
void Staging::uploadInLanes(const Block& host, const Block& dst, cudaStream_t stream) {
  const std::vector<cv::Rect> pieces = piecesOf(host, kLaneSlotBytes);
  std::atomic<size_t> next = 0;
  const int device = currentCudaDevice();
  parallelFor(std::clamp(cv::getNumThreads(), 1, static_cast<int>(lanes_.size())), [&](int lane) {
    const DeviceScope scope(device);
    for (size_t i = next++; i < pieces.size(); i = next++) {
      lanes_[lane].upload(regionOf(host, pieces[i]), regionOf(dst, pieces[i]), kLaneSlotBytes,
                          copyForBus, stream);
    }
  });
}

void Staging::upload(const Block& host, const Block& dst, cudaStream_t stream) {
  // On OpenCV's threads, cudaStreamPerThread would be another stream.
  if (host.rowBytes() * host.rows >= kLeastForLanes && stream != cudaStreamPerThread)
    return uploadInLanes(host, dst, stream);
  for (const cv::Rect& piece : piecesOf(host, pieceBytesFor(host))) {
    shared_.upload(regionOf(host, piece), regionOf(dst, piece), kSlotBytes, copyInBands, stream);
  }
}

void Staging::download(const Block& src, const PartReader& reader,
                       const std::function<void()>& next, cudaStream_t stream) {
  const std::vector<cv::Rect> pieces = piecesOf(src, pieceBytesFor(src));
  const auto request = [&](const cv::Rect& piece) {
    const Slot& slot = shared_.nextFreeSlot(kSlotBytes);
    const Block part = regionOf(src, piece);
    copyAsync(part, denseBlock(slot.memory.get(), part), stream);
    checkCuda(cudaEventRecord(slot.busDone.get(), stream), "downloading");
    return &slot;
  };
  const Slot* coming = request(pieces.front());
  for (size_t i = 0; i < pieces.size(); ++i) {
    const Slot* slot = coming;
    if (i + 1 < pieces.size()) {
      coming = request(pieces[i + 1]);
    } else if (next) {
      next();
    }
    checkCuda(cudaEventSynchronize(slot->busDone.get()), "waiting for the GPU");
    forBandsOf(denseBlock(slot->memory.get(), regionOf(src, pieces[i])),
               [&](const Block& band, int y) { reader(band, pieces[i].y + y, pieces[i].x); });
  }
}

}  // namespace annex::detail
