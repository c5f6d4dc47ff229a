// Brings descriptors into the forms that the searches read.
#include <climits>

#include <cuda_fp16.h>

#include <annex/detail/cuda/launch.cuh>
#include <annex/detail/cuda/warp.cuh>
#include <annex/detail/thread_group.hpp>

#include "matcher/cuda/metrics.cuh"
#include "matcher/cuda/stages.hpp"

namespace annex::match::cuda {
namespace {

using detail::threadIndex;

constexpr int kThreads = 256;
constexpr int kRowsPerBlock = kThreads / kChunkPieces;

// A block per copy and stripe of its rows, and a thread per 4 bytes.
__global__ void __launch_bounds__(kThreads)
    copyKernel(const RowCopy* copies, int rowBytes, int paddedBytes) {
  detail::awaitPreviousKernel();
  const RowCopy copy = copies[blockIdx.x];
  const int words = divUp(paddedBytes, 4);
  const size_t count = detail::offsetOf(copy.from.rows, words);
  const bool inWords = (reinterpret_cast<uintptr_t>(copy.from.data) | copy.from.step | rowBytes |
                        reinterpret_cast<uintptr_t>(copy.to.data) | copy.to.step) %
                           4 ==
                       0;
  for (size_t i = blockIdx.y * kThreads + threadIdx.x; i < count; i += gridDim.y * kThreads) {
    const auto row = static_cast<int>(i / words);
    const int byte = static_cast<int>(i - detail::offsetOf(row, words)) * 4;
    const uint8_t* from = copy.from.row(row) + byte;
    uint8_t* to = copy.to.row(row) + byte;
    if (inWords) {
      *reinterpret_cast<unsigned*>(to) =
          byte < rowBytes ? *reinterpret_cast<const unsigned*>(from) : 0;
    } else {
      for (int k = 0; k < min(4, paddedBytes - byte); ++k)
        to[k] = byte + k < rowBytes ? from[k] : 0;
    }
  }
}

// The middle one of a few values.
template <int N>
__device__ __forceinline__ float medianOf(const float (&values)[N]) {
  float median = 0;
#pragma unroll
  for (int i = 0; i < N; ++i) {
    int below = 0;
#pragma unroll
    for (int k = 0; k < N; ++k)
      below += values[k] < values[i] || (values[k] == values[i] && k < i) ? 1 : 0;
    median = below == N / 2 ? values[i] : median;
  }
  return median;
}

// One block. The centre is the mean of a few rows, and the scale brings their spread to about 64,
// which leaves half precision a thousand times that above and a million times below. No value
// counts for more than four times the median distance from the median, so one wild row changes
// neither.
__global__ void __launch_bounds__(kThreads)
    calibrateKernel(Method method, Descriptors set, Calibration* calibration) {
  constexpr int kSampled = 16;
  detail::awaitPreviousKernel();
  if (method.quits()) return;
  const int rows = set.size();
  float spread = 0;
  float farthest = 0;  // which stands in where most values of every column are the same
  for (int col = threadIndex(); col < roundUp(set.rows.cols, 4); col += kThreads) {
    float values[kSampled];
#pragma unroll
    for (int i = 0; i < kSampled; ++i) {
      const auto row = static_cast<int>(int64_t{rows} * i / kSampled);
      const float value = rows > 0 ? reinterpret_cast<const float*>(set.rows.row(row))[col] : 0;
      values[i] = fabsf(value) < FLT_MAX / 16 ? value : 0;
    }
    const float median = medianOf(values);
    float distances[kSampled];
#pragma unroll
    for (int i = 0; i < kSampled; ++i) distances[i] = fabsf(values[i] - median);
    const float reach = 4 * medianOf(distances);
    float mean = 0;
#pragma unroll
    for (int i = 0; i < kSampled; ++i) {
      mean += detail::clamped(values[i], median - reach, median + reach) / kSampled;
      farthest = fmaxf(farthest, distances[i]);
    }
    spread = fmaxf(spread, reach);
    const_cast<float*>(calibration->centre())[col] = mean;
  }
  const auto larger = [](float a, float b) { return fmaxf(a, b); };
  spread = detail::ThreadGroup<kThreads>::reduce(spread, larger);
  if (spread == 0) spread = detail::ThreadGroup<kThreads>::reduce(farthest, larger);
  if (threadIndex() == 0)
    calibration->scale = spread > 0 ? ldexpf(1, detail::clamped(6 - ilogbf(spread), -100, 100)) : 1;
}

// One lane's pieces of one row, and its part of the row's term.
template <Encoding Kind>
class Encoder {
 public:
  __device__ Encoder(const Method& method, const Descriptors& source, int row)
      : method_(method),
        isFloat_(source.isFloat),
        words_(row < source.size() ? divUp(source.rowBytes(), kPieceBytes) : 0),
        row_(reinterpret_cast<const uint4*>(source.rows.row(row))) {}

  __device__ uint4 encode(int piece) {
    if constexpr (Kind == Encoding::Halves) {
      const uint2 low = halvesOf(2 * piece);
      const uint2 high = halvesOf(2 * piece + 1);
      return {low.x, low.y, high.x, high.y};
    } else {
      const uint4 bytes = Kind == Encoding::Bits ? bitsOf(piece)
                          : isFloat_             ? wholeNumbersOf(piece)
                                                 : wordAt(piece);
      squares_ += byteDot(bytes, bytes);
      return bytes;
    }
  }

  // The lanes of a row call this together.
  __device__ int term(int row, int cols) const {
    if constexpr (Kind == Encoding::Halves) {
      const float squares = detail::warpSum<kChunkPieces>(floatSquares_);
      const int flaw = detail::warpMax<kChunkPieces>(flaw_);
      if (words_ == 0 || flaw == kNotFinite) return __float_as_int(INFINITY);
      return __float_as_int(flaw == kTooLarge ? -INFINITY
                                              : squares * (1 - halfPrecisionError(cols)));
    } else {
      const auto squares = static_cast<int>(detail::warpSum<kChunkPieces>(squares_));
      if (words_ == 0) return INT_MAX;
      return Kind == Encoding::ShortBytes ? squares * 256 + row % 256 : squares;
    }
  }

 private:
  // A row that is too large for half precision is always measured. One that is not finite never
  // matches.
  enum Flaw { kNone, kTooLarge, kNotFinite };

  __device__ uint4 wordAt(int index) const { return index < words_ ? row_[index] : uint4{}; }

  __device__ uint4 bitsOf(int piece) const {
    const unsigned bits = piece / 8 < words_ ? reinterpret_cast<const uint16_t*>(row_)[piece] : 0;
    // The product puts bit i of the four at the bottom of byte i.
    const auto spread = [&](int shift) { return (bits >> shift & 15) * 0x204081U & 0x1010101U; };
    return {spread(0), spread(4), spread(8), spread(12)};
  }

  __device__ uint4 wholeNumbersOf(int piece) const {
    unsigned words[4] = {};
    bool exact = true;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const uint4 four = wordAt(4 * piece + i);
      const unsigned values[] = {four.x, four.y, four.z, four.w};
#pragma unroll
      for (int k = 0; k < 4; ++k) {
        const unsigned byte = __float2uint_rz(__uint_as_float(values[k])) & 255;
        exact = exact && static_cast<float>(byte) == __uint_as_float(values[k]);
        words[i] |= byte << 8 * k;
      }
    }
    if (!exact) *method_.notBytes = 1;
    return {words[0], words[1], words[2], words[3]};
  }

  __device__ uint2 halvesOf(int index) {
    constexpr float kLargestHalf = 65504;
    if (index >= words_) return {};
    const float4 values = reinterpret_cast<const float4*>(row_)[index];
    const float4 centre = reinterpret_cast<const float4*>(method_.calibration->centre())[index];
    const auto halfOf = [&](float value, float middle) {
      const float scaled = (value - middle) * method_.calibration->scale;
      floatSquares_ = fmaf(scaled, scaled, floatSquares_);
      if (fabsf(scaled) <= kLargestHalf) return unsigned{__half_as_ushort(__float2half_rn(scaled))};
      flaw_ = max(flaw_, fabsf(value) <= FLT_MAX ? kTooLarge : kNotFinite);
      return 0U;
    };
    return {halfOf(values.x, centre.x) | halfOf(values.y, centre.y) << 16,
            halfOf(values.z, centre.z) | halfOf(values.w, centre.w) << 16};
  }

  const Method& method_;
  bool isFloat_;
  int words_;
  const uint4* row_;
  unsigned squares_ = 0;
  float floatSquares_ = 0;
  int flaw_ = kNone;
};

// Eight lanes per row, each with one piece of every chunk. blockIdx.y and z number the set.
template <Encoding Kind>
__global__ void __launch_bounds__(kThreads)
    packKernel(const __grid_constant__ Method method, const __grid_constant__ Sets sets) {
  detail::admitNextKernel();
  detail::awaitPreviousKernel();
  const auto index = static_cast<int>(blockIdx.z * gridDim.y + blockIdx.y);
  if (index >= sets.size || (Kind == Encoding::Halves && method.quits())) return;
  const PackedSet set = sets[index];
  const int row = static_cast<int>(blockIdx.x) * kRowsPerBlock + threadIndex() / kChunkPieces;
  if (row >= set.paddedRows()) return;
  Encoder<Kind> encoder(method, set.source, row);
  for (int piece = threadIndex() % kChunkPieces; piece < set.chunks * kChunkPieces;
       piece += kChunkPieces)
    set.pieceOf(row, piece) = encoder.encode(piece);
  const int term = encoder.term(row, set.source.rows.cols);
  if (threadIndex() % kChunkPieces == 0) set.termOf(row) = term;
}

}  // namespace

void copyRows(detail::Context& context, const std::vector<RowCopy>& copies, int rowBytes,
              int paddedBytes) {
  constexpr int kBytesPerBlock = 1 << 15;
  constexpr int kMostStripes = 1024;
  if (copies.empty()) return;
  int mostRows = 1;
  for (const RowCopy& copy : copies) mostRows = greater(mostRows, copy.from.rows);
  const size_t stripes = lesser<size_t>(
      divUp<size_t>(detail::offsetOf(mostRows, paddedBytes), kBytesPerBlock), kMostStripes);
  const detail::Array<RowCopy> uploaded(context, copies);
  detail::launch(copyKernel, {dim3(copies.size(), stripes), kThreads},
                 detail::cudaStreamOf(context), uploaded.data(), rowBytes, paddedBytes);
}

void calibrate(const Method& method, const Descriptors& sample, Calibration* calibration,
               cudaStream_t stream) {
  detail::launch(calibrateKernel, {1, kThreads}, stream, method, sample, calibration);
}

void pack(const Method& method, const Sets& sets, int mostRows, cudaStream_t stream) {
  constexpr int kMostInY = 32768;
  const auto kernel = method.encoding == Encoding::ShortBytes ? packKernel<Encoding::ShortBytes>
                      : method.encoding == Encoding::Bytes    ? packKernel<Encoding::Bytes>
                      : method.encoding == Encoding::Bits     ? packKernel<Encoding::Bits>
                                                              : packKernel<Encoding::Halves>;
  const dim3 blocks(roundUp(mostRows, kBlockQueries) / kRowsPerBlock, lesser(sets.size, kMostInY),
                    divUp(sets.size, kMostInY));
  detail::launch(kernel, {blocks, kThreads}, stream, method, sets);
}

}  // namespace annex::match::cuda
