#include "cuda/staging.hpp"

#include <algorithm>
#include <vector>

#include <opencv2/core.hpp>

namespace annex::detail {
namespace {

constexpr size_t kSlotBytes = size_t{4} << 20;
constexpr size_t kBytesPerThread = size_t{256} << 10;  // less does not repay waking a thread

// Cuts an array into pieces that fit a slot.
std::vector<cv::Rect> piecesOf(const Block& array) {
  const int width = static_cast<int>(std::min<size_t>(array.cols, kSlotBytes / array.elemSize));
  const int height = static_cast<int>(kSlotBytes / (array.elemSize * width));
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

Staging::Slot& Staging::nextFreeSlot() {
  Slot& slot = slots_[turn_++ % slots_.size()];
  if (!slot.memory) {
    slot.busDone = makeCudaEvent();
    slot.memory = makePinnedMemory(kSlotBytes);
  }
  checkCuda(cudaEventSynchronize(slot.busDone.get()), "waiting for a copy");
  return slot;
}

void Staging::upload(const Block& host, const Block& dst, cudaStream_t stream) {
  const std::scoped_lock lock(mutex_);
  for (const cv::Rect& piece : piecesOf(host)) {
    const Slot& slot = nextFreeSlot();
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
  const std::vector<cv::Rect> pieces = piecesOf(src);
  const auto request = [&](const cv::Rect& piece) {
    const Slot& slot = nextFreeSlot();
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
