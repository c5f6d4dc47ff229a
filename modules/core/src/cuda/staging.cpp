#include "cuda/staging.hpp"

#include <algorithm>
#include <atomic>
#include <vector>

#include <opencv2/core.hpp>

#include "backends.hpp"

namespace annex::detail {
namespace {

constexpr size_t kSlotBytes = size_t{4} << 20;
constexpr size_t kLaneSlotBytes = size_t{1} << 20;  // stays in the caches until the bus reads it
constexpr size_t kLeastForLanes = size_t{16} << 20;
constexpr size_t kBytesPerThread = size_t{256} << 10;  // less does not repay waking a thread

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

Block denseBlock(uint8_t* memory, const cv::Rect& piece, size_t elemSize) {
  return {memory, elemSize * piece.width, piece.height, piece.width, elemSize};
}

// One core copies at a fraction of the bus's speed, so the rows are shared among several.
template <typename Body>
void forBandsOf(const Block& block, Body body) {
  const auto band = [&](const cv::Range& rows) {
    body(block.region(rows.start, 0, rows.size(), block.cols), rows.start);
  };
  const size_t bands = block.rowBytes() * block.rows / kBytesPerThread;
  if (bands < 2) {
    band({0, block.rows});
  } else {
    cv::parallel_for_({0, block.rows}, band, static_cast<double>(bands));
  }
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

// Waking the threads takes as long as copying several megabytes, so here each stays to the end.
void Staging::uploadInLanes(const Block& host, const Block& dst, cudaStream_t stream) {
  const std::vector<cv::Rect> pieces = piecesOf(host, kLaneSlotBytes);
  std::atomic<size_t> next = 0;
  cv::parallel_for_({0, std::clamp(cv::getNumThreads(), 1, static_cast<int>(lanes_.size()))},
                    [&](const cv::Range& range) {
                      const DeviceScope scope(0);
                      for (size_t i = next++; i < pieces.size(); i = next++) {
                        const Slot& slot = lanes_[range.start].nextFreeSlot(kLaneSlotBytes);
                        const Block pinned =
                            denseBlock(slot.memory.get(), pieces[i], host.elemSize);
                        copyOnHost(regionOf(host, pieces[i]), pinned);
                        copyAsync(pinned, regionOf(dst, pieces[i]), stream);
                        checkCuda(cudaEventRecord(slot.busDone.get(), stream), "uploading");
                      }
                    });
}

void Staging::upload(const Block& host, const Block& dst, cudaStream_t stream) {
  const std::scoped_lock lock(mutex_);
  const int device = currentCudaDevice();
  // OpenCV's threads are on device 0, which switching back to would start even where it is unused.
  // On them cudaStreamPerThread would be another stream.
  if (host.rowBytes() * host.rows >= kLeastForLanes && device == 0 && stream != cudaStreamPerThread)
    return uploadInLanes(host, dst, stream);
  for (const cv::Rect& piece : piecesOf(host, kSlotBytes)) {
    const Slot& slot = shared_.nextFreeSlot(kSlotBytes);
    const Block pinned = denseBlock(slot.memory.get(), piece, host.elemSize);
    forBandsOf(regionOf(host, piece), [&](const Block& band, int y) {
      copyOnHost(band, pinned.region(y, 0, band.rows, band.cols));
    });
    copyAsync(pinned, regionOf(dst, piece), stream);
    checkCuda(cudaEventRecord(slot.busDone.get(), stream), "uploading");
  }
}

void Staging::download(const Block& src, const PartReader& reader, cudaStream_t stream) {
  const std::scoped_lock lock(mutex_);
  const std::vector<cv::Rect> pieces = piecesOf(src, kSlotBytes);
  const auto request = [&](const cv::Rect& piece) {
    const Slot& slot = shared_.nextFreeSlot(kSlotBytes);
    copyAsync(regionOf(src, piece), denseBlock(slot.memory.get(), piece, src.elemSize), stream);
    checkCuda(cudaEventRecord(slot.busDone.get(), stream), "downloading");
    return &slot;
  };
  const Slot* next = request(pieces.front());
  for (size_t i = 0; i < pieces.size(); ++i) {
    const Slot* slot = next;
    if (i + 1 < pieces.size()) next = request(pieces[i + 1]);
    checkCuda(cudaEventSynchronize(slot->busDone.get()), "waiting for the GPU");
    forBandsOf(denseBlock(slot->memory.get(), pieces[i], src.elemSize),
               [&](const Block& band, int y) { reader(band, pieces[i].y + y, pieces[i].x); });
  }
}

}  // namespace annex::detail
