// Computes descriptors, a warp per keypoint.
#include <annex/detail/cuda/launch.cuh>
#include <annex/detail/cuda/warp.cuh>

#include "sift/cuda/descriptor_histogram.cuh"
#include "sift/cuda/stages.hpp"

namespace annex::sift::cuda {
namespace {

using detail::kAllLanes;
using detail::kWarpSize;
using detail::laneIndex;
using detail::warpIndex;

constexpr int kWarps = 4;
constexpr int kBlocksPerMultiprocessor = 7;

// Only the runs that touch the keypoint's rotated window are read. A batch is the part of the
// window whose runs a warp lists at once. Most keypoints need only one.
constexpr int kBatchRows = 2 * kWarpSize;
constexpr int kBatchWidth = kWarpSize * kRun;

// The runs of a batch, numbered row by row. A run's row is found by counting the starts of rows, so
// even a row that misses the window gets one run.
struct alignas(8) RunList {
  unsigned startsRow[kBatchRows];  // a bit per run
  int origins[kBatchRows];         // a run's column in the batch is its row's + kRun * its number
};

// The offsets from the keypoint at which a batch starts. The column is that of a run.
struct Batch {
  int top;
  int left;
};

// Each lane lists two rows. Returns the number of runs.
__device__ __forceinline__ int listRuns(const DescriptorWindow& window, const Batch& batch,
                                        RunList& list) {
  const int lastCol = min(kBatchWidth - 1, window.cols.last - batch.left);
  int firsts[2];
  int counts[2];
#pragma unroll
  for (int i = 0; i < 2; ++i) {
    const int dy = batch.top + 2 * laneIndex() + i;
    const Span chord = window.chord(dy);
    const auto runOf = [&](int dx) {
      return static_cast<unsigned>(clamped(dx - batch.left, 0, lastCol)) / kRun;
    };
    firsts[i] = static_cast<int>(runOf(chord.first));
    const int last = max(static_cast<int>(runOf(chord.last)), firsts[i]);
    counts[i] = dy <= window.rows.last ? last - firsts[i] + 1 : 0;
    list.startsRow[2 * laneIndex() + i] = 0;
  }
  const int through = detail::warpInclusiveSum(counts[0] + counts[1]);
  __syncwarp();
#pragma unroll
  for (int i = 0; i < 2; ++i) {
    const auto start = static_cast<unsigned>(through - counts[1] - (i == 0 ? counts[0] : 0));
    if (counts[i] > 0) atomicOr(&list.startsRow[start / kWarpSize], 1U << start % kWarpSize);
    list.origins[2 * laneIndex() + i] = (firsts[i] - static_cast<int>(start)) * kRun;
  }
  __syncwarp();
  return __shfl_sync(kAllLanes, through, kWarpSize - 1);
}

// With AtEdge, runs may have pixels at or beyond the plane's left or right edge.
template <bool AtEdge>
__device__ __forceinline__ void addRuns(const DescriptorWindow& window, const Batch& batch,
                                        const RunList& list, int count, const FixedPoint& fixed,
                                        const DescriptorHistogram& histogram) {
  const int pitch = window.plane.pitch;
  const float* corner = window.plane.row(window.row + batch.top) + window.col + batch.left;
  const float cos = keepInRegister(window.cos * (1.0F / (kCells + 1)));
  const float sin = keepInRegister(window.sin * (1.0F / (kCells + 1)));
  const float decay =
      keepInRegister((kWindowDecay * kLog2E) * (window.cos * window.cos + window.sin * window.sin));
  const float origin = histogram.originOfDirections(window.direction);
  const unsigned upToLane = keepInRegister((2U << laneIndex()) - 1);

  int rowsBefore = -1;
  const unsigned* starts = list.startsRow;
#pragma unroll 1
  for (int run = laneIndex(); run < count; run += kWarpSize, ++starts) {
    const int row = rowsBefore + __popc(*starts & upToLane);
    rowsBefore += __popc(*starts);
    const int col = list.origins[row] + kRun * run;
    Gradient gradients[kRun];
    loadGradients(corner, row * pitch + col, pitch, gradients);
    const auto dy = static_cast<float>(batch.top + row);
    const auto firstDx = static_cast<float>(batch.left + col);
    const float rowU = fmaf(-dy, sin, 0.5F);
    const float rowV = fmaf(dy, cos, 0.5F);
    const float rowExponent = fmaf(dy * dy, decay, fixed.exponent());
#pragma unroll
    for (int i = 0; i < kRun; ++i) {
      const int offset = batch.left + col + i;
      const bool exists = !AtEdge || (offset >= window.cols.first && offset <= window.cols.last);
      const Gradient gradient = exists ? gradients[i] : Gradient{0, 0};
      const float dx = i == 0 ? firstDx : firstDx + static_cast<float>(i);
      const float weight = quickExp2(fmaf(dx * dx, decay, rowExponent));
      // A pixel outside the window is clamped to its edge, where all but a millionth of it goes to
      // the margin.
      histogram.add(__saturatef(fmaf(dx, cos, rowU)), __saturatef(fmaf(dx, sin, rowV)),
                    gradient.angle<kDirections>(origin),
                    FixedPoint::shrunk(gradient.magnitude() * weight));
    }
  }
}

__device__ __forceinline__ void addWindow(const DescriptorWindow& window, const FixedPoint& fixed,
                                          RunList& list, const DescriptorHistogram& histogram) {
  if (window.cols.first > window.cols.last) return;
  const int firstCol = (window.col + window.cols.first) & -kRun;
  const int lastCol = (window.col + window.cols.last) | (kRun - 1);
  const bool atEdge = firstCol < 1 || lastCol > window.plane.width - 2;
  for (int top = window.rows.first; top <= window.rows.last; top += kBatchRows) {
    for (int left = firstCol - window.col; left <= window.cols.last; left += kBatchWidth) {
      const Batch batch{top, left};
      const int count = listRuns(window, batch, list);
      if (atEdge) {
        addRuns<true>(window, batch, list, count, fixed, histogram);
      } else {
        addRuns<false>(window, batch, list, count, fixed, histogram);
      }
      __syncwarp();
    }
  }
}

constexpr int kValuesPerLane = kCells;

// Gives each lane its elements of the descriptor, and leaves the histogram clear.
//
// A provided keypoint may lie in a nearly flat area, whose gradients round to few units or none,
// although normalising makes a full descriptor of them. Such a window is summed again in finer
// units. A vote must stay below 2^24 units, which it does when all bins were below 2^12.
__device__ __forceinline__ void sumWindow(const DescriptorWindow& window, bool isProvided,
                                          RunList& list, const DescriptorHistogram& histogram,
                                          float (&values)[kValuesPerLane]) {
  constexpr unsigned kFaint = 1 << 12;
  constexpr int kMostRepeats = 3;  // what is fainter still, normalising does not raise
  FixedPoint fixed(fminf((window.cellWidth + 2) * (window.cellWidth + 2),
                         static_cast<float>(window.plane.area())));
#pragma unroll 1
  for (int repeatsLeft = isProvided ? kMostRepeats : 0;; --repeatsLeft) {
    addWindow(window, fixed, list, histogram);
    unsigned anyBits = 0;
#pragma unroll
    for (int i = 0; i < kValuesPerLane; ++i) {
      const unsigned total = histogram.total(i);
      histogram.clear(i);
      values[i] = fixed.valueOf(total);
      anyBits |= total;
    }
    if (repeatsLeft == 0 || __any_sync(kAllLanes, anyBits >= kFaint) != 0) return;
    fixed = fixed.finer(11);
  }
}

__device__ __forceinline__ void writeDescriptor(float (&values)[kValuesPerLane],
                                                const DescriptorRows& out, int index) {
  normaliseDescriptor(values, out.root, [](float sum) { return detail::warpSum(sum); });
  uint8_t* row = out.rows.row(index);
#pragma unroll
  for (int i = 0; i < kValuesPerLane; ++i) {
    if (out.asFloat) {
      reinterpret_cast<float*>(row)[DescriptorHistogram::elementOf(i)] = values[i];
    } else {
      row[DescriptorHistogram::elementOf(i)] = static_cast<uint8_t>(values[i]);
    }
  }
}

// The index in Lists::points of the point that is `turn`-th by falling cost.
__device__ __forceinline__ int pointAt(const Lists& lists, int turn) {
  int group = 0;
#pragma unroll
  for (int i = 0; i + 1 < kCostGroups; ++i) {
    const int size = lists.counters->inGroup[i];
    if (group == i && turn >= size) {
      turn -= size;
      ++group;
    }
  }
  return lists.pointsOf(group)[turn];
}

// Each warp takes its next keypoint from an atomic counter. If select() keeps all points, they are
// described while it still sorts them, and only the first write waits for it. That is safe because
// select() admits this kernel after its own wait, and writes neither the counters nor the points.
__global__ void __launch_bounds__(kWarps* kWarpSize, kBlocksPerMultiprocessor)
    describeKernel(const __grid_constant__ ScaleSpace space, KeypointList keypoints,
                   DescriptorRows out, int mostKept, Lists lists) {
  __shared__ __align__(128)
      Bin bins[kWarps * DescriptorHistogram::kBins + DescriptorHistogram::kBinsAfterLast];
  __shared__ RunList runs[kWarps];
  const DescriptorHistogram histogram(bins + warpIndex() * DescriptorHistogram::kBins);
#pragma unroll
  for (int i = 0; i < kValuesPerLane; ++i) histogram.clear(i);

  Counters& counters = *lists.counters;
  const bool areProvided = lists.size == 0;
  const bool keepsAll =
      !areProvided && counters.points <= mostKept && counters.neededListSize() <= lists.size;
  if (!keepsAll) detail::awaitPreviousKernel();
  const int count = keepsAll ? counters.points : keypoints.counts->stored;
  const auto blocks = static_cast<int>(gridDim.x);
  for (int turn = warpIndex() * blocks + static_cast<int>(blockIdx.x); turn < count;) {
    const int index = keepsAll ? pointAt(lists, turn) : turn;
    const DescriptorWindow window(space, (keepsAll ? lists.points : keypoints.items)[index]);
    float values[kValuesPerLane];
    sumWindow(window, areProvided, runs[warpIndex()], histogram, values);
    const int ticket = laneIndex() == 0 ? atomicAdd(&counters.described, 1) : 0;
    detail::awaitPreviousKernel();
    writeDescriptor(values, out, keepsAll ? lists.places[index] : index);
    turn = kWarps * blocks + __shfl_sync(kAllLanes, ticket, 0);
  }
  detail::awaitPreviousKernel();  // so that the end of this kernel implies the end of select()
}

}  // namespace

void describe(const ScaleSpace& space, const KeypointList& keypoints, const DescriptorRows& out,
              int mostKept, const Lists& lists, cudaStream_t stream) {
  const int blocks = lesser(detail::multiprocessors() * kBlocksPerMultiprocessor, out.rows.rows);
  detail::launch(describeKernel, {dim3(blocks), kWarps * kWarpSize}, stream, space, keypoints, out,
                 mostKept, lists);
}

}  // namespace annex::sift::cuda
