#include "cuda/masked_copy.hpp"

#include <annex/detail/cuda/launch.cuh>

namespace annex::detail {
namespace {

constexpr unsigned kThreads = 256;
constexpr size_t kMaxBlocks = 8192;

struct FromArray {
  Block src;
  template <typename Word>
  __device__ Word read(size_t y, size_t x, size_t word) const {
    return reinterpret_cast<const Word*>(src.data + src.step * y + src.elemSize * x)[word];
  }
};

struct FromValue {
  alignas(4) Element value;
  template <typename Word>
  __device__ Word read(size_t /*y*/, size_t /*x*/, size_t word) const {
    return reinterpret_cast<const Word*>(value.bytes)[word];
  }
};

// A thread per element, which it moves in words.
template <typename Word, typename Source>
__global__ void writeElements(const __grid_constant__ Source source, Block dst,
                              View<const uint8_t> mask) {
  awaitPreviousKernel();
  const size_t count = static_cast<size_t>(dst.rows) * dst.cols;
  const size_t stride = static_cast<size_t>(gridDim.x) * kThreads;
  for (size_t i = static_cast<size_t>(blockIdx.x) * kThreads + threadIdx.x; i < count;
       i += stride) {
    const size_t y = i / dst.cols;
    const size_t x = i - y * dst.cols;
    if (mask.data != nullptr && mask.data[mask.step * y + x] == 0) continue;
    auto* element = reinterpret_cast<Word*>(dst.data + dst.step * y + dst.elemSize * x);
    for (size_t word = 0; word < dst.elemSize / sizeof(Word); ++word) {
      element[word] = source.template read<Word>(y, x, word);
    }
  }
}

bool isWordAligned(const Block& block) {
  return (reinterpret_cast<uintptr_t>(block.data) | block.step | block.elemSize) % 4 == 0;
}

template <typename Source>
void write(const Source& source, bool inWords, const Block& dst, View<const uint8_t> mask,
           cudaStream_t stream) {
  const size_t blocks = divUp<size_t>(static_cast<size_t>(dst.rows) * dst.cols, kThreads);
  launch(inWords ? writeElements<uint32_t, Source> : writeElements<uint8_t, Source>,
         {static_cast<unsigned>(lesser(blocks, kMaxBlocks)), kThreads}, stream, source, dst, mask);
}

}  // namespace

void maskedCopy(const Block& src, const Block& dst, View<const uint8_t> mask, cudaStream_t stream) {
  write(FromArray{src}, isWordAligned(src) && isWordAligned(dst), dst, mask, stream);
}

void maskedFill(const Element& value, const Block& dst, View<const uint8_t> mask,
                cudaStream_t stream) {
  write(FromValue{value}, isWordAligned(dst), dst, mask, stream);
}

}  // namespace annex::detail
