// Checks the observations, and finds what they contribute whatever the state.
#include "cuda/common.cuh"
#include "cuda/emissions/kernels.hpp"

namespace annex::hmm::cuda {
namespace {

__device__ void reportBadFrame(const Observed& observed, int frame) {
  atomicMin(&observed.findings->firstBadFrame, static_cast<unsigned>(observed.firstFrame + frame));
}

// A thread per value.
__global__ void narrowKernel(View<const double> frames, const double* centre,
                             View<float> narrowed) {
  awaitPreviousKernel();
  if (globalIndex() >= offsetOf(frames.rows, frames.cols)) return;
  const auto y = static_cast<int>(globalIndex() / frames.cols);
  const auto x = static_cast<int>(globalIndex() % frames.cols);
  narrowed(y, x) = static_cast<float>(frames(y, x) - (centre != nullptr ? centre[x] : 0));
}

// A thread per value.
__global__ void refusedKernel(Family family, View<const float> frames, int symbolCount,
                              unsigned* first) {
  awaitPreviousKernel();
  if (globalIndex() >= offsetOf(frames.rows, frames.cols)) return;
  const auto y = static_cast<int>(globalIndex() / frames.cols);
  const float value = frames(y, static_cast<int>(globalIndex() % frames.cols));
  if (isRefused(family, value, symbolCount)) atomicMin(first, static_cast<unsigned>(y));
}

// A thread per value.
__global__ void gatherKernel(View<const float> frames, const int* indices, View<float> rows) {
  awaitPreviousKernel();
  if (globalIndex() >= offsetOf(rows.rows, rows.cols)) return;
  const auto y = static_cast<int>(globalIndex() / rows.cols);
  const auto x = static_cast<int>(globalIndex() % rows.cols);
  rows(y, x) = frames(indices[y], x);
}

// `lanes` lanes per frame.
__global__ void surveyKernel(Family family, Observed observed, int lanes, double* offsets) {
  awaitPreviousKernel();
  const View<const float> frames = observed.frames;
  const auto frame = static_cast<int>(globalIndex() / lanes);
  const int rank = threadIndex() % lanes;
  const int cols = frame < frames.rows ? frames.cols : 0;
  const float* row = frames.row(frame);
  bool isPlain = family != Family::Poisson;
#pragma unroll 8
  for (int d = rank; d < cols; d += lanes) isPlain &= fabsf(row[d]) < INFINITY;
  if (__all_sync(kAllLanes, isPlain)) {
    if (rank == 0 && cols > 0 && offsets != nullptr) offsets[frame] = 0;
    return;
  }
  int missing = 0;
  double common = 0;
  for (int d = rank; d < cols; d += lanes) {
    const float value = row[d];
    if (!isAllowed(family, value)) reportBadFrame(observed, frame);
    missing += isMissing(value) ? 1 : 0;
    common += commonTermOf(family, value);
  }
  for (int other = 1; other < lanes; other *= 2) {
    missing += __shfl_xor_sync(kAllLanes, missing, other);
    common += __shfl_xor_sync(kAllLanes, common, other);
  }
  if (rank == 0 && cols > 0 && offsets != nullptr) offsets[frame] = common * kLog2E;
  const unsigned notMissing = ~static_cast<unsigned>(detail::warpMax(missing));
  if (laneIndex() == 0 && notMissing != ~0U) atomicMin(&observed.findings->notMissing, notMissing);
}

__global__ void markGapsKernel(View<const float> frames, uint8_t* gaps) {
  awaitPreviousKernel();
  if (globalIndex() >= static_cast<size_t>(frames.rows)) return;
  const auto frame = static_cast<int>(globalIndex());
  gaps[frame] = countMissing(frames.row(frame), frames.cols) > 0 ? 1 : 0;
}

__global__ void clearMarkedKernel(const uint8_t* marks, int frames, int pitch, float* rows) {
  awaitPreviousKernel();
  if (globalIndex() >= static_cast<size_t>(frames) || marks[globalIndex()] == 0) return;
  for (int i = 0; i < pitch; ++i) rows[globalIndex() * pitch + i] = 0;
}

__global__ void symbolsKernel(Observed observed, int symbolCount, int* rows) {
  awaitPreviousKernel();
  if (globalIndex() >= static_cast<size_t>(observed.frames.rows)) return;
  const auto frame = static_cast<int>(globalIndex());
  const int row = symbolRowOf(__float_as_int(observed.frames(frame, 0)), symbolCount);
  if (row < 0) reportBadFrame(observed, frame);
  rows[frame] = greater(row, 0);
}

// A warp per row.
__global__ void peaksKernel(Densities densities, int rows) {
  awaitPreviousKernel();
  const size_t row = globalIndex() / kWarpSize;
  if (row >= static_cast<size_t>(rows)) return;
  float peak = -INFINITY;
  for (int state = laneIndex(); state < densities.pitch; state += kWarpSize)
    peak = fmaxf(peak, densities.values[row * densities.pitch + state]);
  peak = detail::warpMax(peak);
  if (laneIndex() == 0) densities.peaks[row] = peak;
}

}  // namespace

void narrow(View<const double> frames, const double* centre, View<float> narrowed,
            cudaStream_t stream) {
  launch(narrowKernel, threadsFor(offsetOf(frames.rows, frames.cols)), stream, frames, centre,
         narrowed);
}

void findRefused(Family family, View<const float> frames, int symbolCount, unsigned* first,
                 cudaStream_t stream) {
  launch(refusedKernel, threadsFor(offsetOf(frames.rows, frames.cols)), stream, family, frames,
         symbolCount, first);
}

void gather(View<const float> frames, const int* indices, View<float> rows, cudaStream_t stream) {
  launch(gatherKernel, threadsFor(offsetOf(rows.rows, rows.cols)), stream, frames, indices, rows);
}

void survey(Family family, const Observed& observed, double* offsets, cudaStream_t stream) {
  const int lanes = lanesFor(observed.frames.cols / 12);
  launch(surveyKernel, threadsFor(offsetOf(observed.frames.rows, lanes)), stream, family, observed,
         lanes, offsets);
}

void markGaps(View<const float> frames, uint8_t* gaps, cudaStream_t stream) {
  launch(markGapsKernel, threadsFor(frames.rows), stream, frames, gaps);
}

void clearMarked(const uint8_t* marks, int frames, int pitch, float* rows, cudaStream_t stream) {
  launch(clearMarkedKernel, threadsFor(frames), stream, marks, frames, pitch, rows);
}

void takeSymbols(const Observed& observed, int symbolCount, int* rows, cudaStream_t stream) {
  launch(symbolsKernel, threadsFor(observed.frames.rows), stream, observed, symbolCount, rows);
}

void findPeaks(const Densities& densities, int rows, cudaStream_t stream) {
  launch(peaksKernel, threadsFor(offsetOf(rows, kWarpSize)), stream, densities, rows);
}

}  // namespace annex::hmm::cuda
