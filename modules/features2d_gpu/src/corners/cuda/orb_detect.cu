// ORB's pyramid and its choice of corners. The pyramid has a launch per level, since OpenCV makes
// each from the last; every other stage has one for all levels. The arithmetic is OpenCV's, bit for
// bit.
#include <annex/detail/device_array.hpp>

#include "corners/cuda/fast_tile.cuh"
#include "corners/cuda/orb_job.cuh"

namespace annex::corners {
namespace {

using detail::threadIndex;

constexpr int kResizeWidth = 128;
constexpr int kResizeHeight = 8;
constexpr int kScoreThreads = 256;  // one for each of FAST's scores
constexpr int kChoiceThreads = 1024;

// cv::INTER_LINEAR_EXACT, with a thread for four pixels of a row. With masks, every second layer of
// blocks has those.
__global__ void __launch_bounds__(256)
    resizeKernel(const __grid_constant__ OrbJob job, int level, int layers) {
  detail::awaitPreviousKernel();
  detail::admitNextKernel();
  const int frame = static_cast<int>(blockIdx.z) / layers;
  const bool isMask = blockIdx.z % layers == 1;
  const int x = static_cast<int>(blockIdx.x) * kResizeWidth + 4 * detail::laneIndex();
  const int y = static_cast<int>(blockIdx.y) * kResizeHeight + detail::warpIndex();
  const ImagePlane to = job.planeOf(frame, level, isMask);
  if (x >= to.cols || y >= to.rows || (isMask && job.frames[frame].mask.data == nullptr)) return;
  const bool isReduced = level > job.plan.firstLevel;
  const ImagePlane from = job.planeOf(frame, isReduced ? level - 1 : job.plan.firstLevel, isMask);
  const int* taps = job.plan.tables + job.plan.levels[level].taps;
  const int down = taps[to.cols + y];
  const uint8_t* upper = from.row(down / 512);
  const uint8_t* lower = from.row(min(down / 512 + 1, from.rows - 1));
  unsigned four = 0;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const int across = taps[min(x + i, to.cols - 1)];
    const auto blend = [](int a, int b, int tap) { return 256 * a + (b - a) * (tap & 511); };
    const auto along = [&](const uint8_t* row) {
      const int a = row[across >> 9];
      const int b = row[min((across >> 9) + 1, from.cols - 1)];
      return isMask ? blend(a != 0 ? 255 : 0, b != 0 ? 255 : 0, across) : blend(a, b, across);
    };
    const unsigned value = (blend(along(upper), along(lower), down) + (1 << 15)) >> 16;
    four |= (isMask && isReduced && value < 255 ? 0 : value) << 8 * i;
  }
  *reinterpret_cast<unsigned*>(const_cast<uint8_t*>(to.row(y)) + x) = four;
}

// A block per tile, which adds its corners to the level's list in one piece.
__global__ void __launch_bounds__(kFastThreads) findKernel(const __grid_constant__ OrbJob job) {
  __shared__ CornerKey found[kFastTileWidth * kFastTileHeight / 4];
  __shared__ int count;
  __shared__ int first;
  detail::awaitPreviousKernel();
  detail::admitNextKernel();
  const auto frame = static_cast<int>(blockIdx.y);
  int level = job.plan.levelCount - 1;
  while (job.plan.levels[level].tiles > static_cast<int>(blockIdx.x)) --level;
  const ImagePlane image = job.planeOf(frame, level);
  const int tile = static_cast<int>(blockIdx.x) - job.plan.levels[level].tiles;
  const int across = detail::divUp(image.cols, kFastTileWidth);
  const int edge = job.plan.edge;
  LevelCounts& counts = job.countsOf(frame, level);
  if (threadIndex() == 0) count = 0;
  searchFastTile<16>(image, tile % across * kFastTileWidth, tile / across * kFastTileHeight,
                     job.plan.threshold, true, [&](int x, int y, int score) {
                       if (x < edge || y < edge || x >= image.cols - edge || y >= image.rows - edge)
                         return;
                       if (job.frames[frame].mask.data != nullptr &&
                           job.planeOf(frame, level, true).row(y)[x] == 0)
                         return;
                       found[atomicAdd(&count, 1)] = cornerKeyOf(
                           static_cast<float>(score), static_cast<uint32_t>(y) << 16 | x);
                       atomicAdd(&counts.byScore[score], 1);
                     });
  __syncthreads();
  if (threadIndex() == 0 && count > 0) first = atomicAdd(&counts.found, count);
  __syncthreads();
  for (int i = threadIndex(); i < count; i += kFastThreads)
    // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): it takes a thread's index for negative
    job.firstLists[job.listOf(frame, level) + first + i] = found[i];
}

// Over 7 x 7 Sobel gradients.
__device__ float harrisAt(const ImagePlane& image, int x, int y) {
  int cols[9];
#pragma unroll
  for (int i = 0; i < 9; ++i) cols[i] = image.colAt(x + i - 4);
  int patch[9][9];
  int xx = 0;
  int yy = 0;
  int xy = 0;
#pragma unroll
  for (int r = 0; r < 9; ++r) {
    const uint8_t* row = image.rowAt(y + r - 4);
#pragma unroll
    for (int c = 0; c < 9; ++c) patch[r][c] = row[cols[c]];
  }
#pragma unroll
  for (int r = 1; r < 8; ++r) {
#pragma unroll
    for (int c = 1; c < 8; ++c) {
      const int falling = patch[r + 1][c + 1] - patch[r - 1][c - 1];
      const int rising = patch[r - 1][c + 1] - patch[r + 1][c - 1];
      const int dx = 2 * (patch[r][c + 1] - patch[r][c - 1]) + falling + rising;
      const int dy = 2 * (patch[r + 1][c] - patch[r - 1][c]) + falling - rising;
      xx += dx * dx;
      yy += dy * dy;
      xy += dx * dy;
    }
  }
  constexpr float kUnit = 1 / (4 * 7 * 255.0F);
  const auto a = static_cast<float>(xx);
  const auto b = static_cast<float>(yy);
  const auto c = static_cast<float>(xy);
  return (a * b - c * c - 0.04F * (a + b) * (a + b)) * (kUnit * kUnit * kUnit * kUnit);
}

// Each block finds, from the level's histogram, the score that a corner needs. It then goes through
// its share of them.
__global__ void __launch_bounds__(kScoreThreads) scoreKernel(const __grid_constant__ OrbJob job) {
  __shared__ int leastScore;
  detail::awaitPreviousKernel();
  detail::admitNextKernel();
  const auto level = static_cast<int>(blockIdx.y);
  const auto frame = static_cast<int>(blockIdx.z);
  LevelCounts& counts = job.countsOf(frame, level);
  const int wanted =
      min(job.plan.levels[level].quota * (job.plan.usesHarris ? 2 : 1), counts.found);
  if (wanted == 0) return;
  const int own = counts.byScore[255 - threadIndex()];
  const int better = detail::blockSums(own).before;
  if (better < wanted && wanted <= better + own) leastScore = 255 - threadIndex();
  __syncthreads();
  const size_t list = job.listOf(frame, level);
  for (auto i = static_cast<int>(detail::globalIndex()); i < counts.found;
       i += static_cast<int>(gridDim.x) * kScoreThreads) {
    CornerKey key = job.firstLists[list + i];
    if (responseOf(key) < static_cast<float>(leastScore)) continue;
    const auto place = static_cast<uint32_t>(key);
    if (job.plan.usesHarris)
      key = cornerKeyOf(harrisAt(job.planeOf(frame, level), static_cast<int>(place & 0xffff),
                                 static_cast<int>(place >> 16)),
                        place);
    job.scoredLists[list + atomicAdd(&counts.scored, 1)] = key;
  }
}

// A block per level.
__global__ void __launch_bounds__(kChoiceThreads) chooseKernel(const __grid_constant__ OrbJob job) {
  __shared__ int count;
  detail::awaitPreviousKernel();
  detail::admitNextKernel();
  const auto level = static_cast<int>(blockIdx.x);
  const auto frame = static_cast<int>(blockIdx.y);
  LevelCounts& counts = job.countsOf(frame, level);
  const int scored = counts.scored;
  if (scored == 0) return;
  const CornerKey* keys = job.scoredLists + job.listOf(frame, level);
  if (threadIndex() == 0) count = 0;
  CornerKey bound = detail::blockSelect<kChoiceThreads, CornerKey>(
      scored, job.plan.levels[level].quota, [&](int i) { return keys[i]; });
  if (job.work == OrbWork::DetectWithTies) bound |= 0xffffffffU;
  for (int i = threadIndex(); i < scored; i += kChoiceThreads) {
    if (keys[i] <= bound) job.firstLists[job.listOf(frame, level) + atomicAdd(&count, 1)] = keys[i];
  }
  __syncthreads();
  if (threadIndex() == 0) counts.chosen = count;
}

}  // namespace

void runOrb(detail::Context& context, const OrbPlan& plan, const OrbFrame* frames, int count,
            OrbWork work) {
  const detail::DeviceScope scope(context.device());
  cudaStream_t stream = detail::cudaStreamOf(context);
  const bool detects = work != OrbWork::Describe;
  const bool hasMasks = std::any_of(
      frames, frames + count, [](const OrbFrame& frame) { return frame.mask.data != nullptr; });
  const size_t pixels = detail::offsetOf(count, plan.pixels);
  const size_t corners = detects ? detail::offsetOf(count, plan.corners) : 0;
  const size_t levels = detail::offsetOf(count, plan.levelCount);
  detail::BufferLayout layout;
  const size_t offsets[] = {layout.add<uint8_t>(pixels), layout.add<uint8_t>(hasMasks ? pixels : 0),
                            layout.add<LevelCounts>(levels), layout.add<CornerKey>(corners),
                            layout.add<CornerKey>(corners)};
  const detail::Buffer memory(context, layout.bytes());
  OrbJob job{plan,
             {},
             work,
             memory.data(offsets[0]),
             memory.data(offsets[1]),
             memory.data<LevelCounts>(offsets[2]),
             memory.data<CornerKey>(offsets[3]),
             memory.data<CornerKey>(offsets[4])};
  std::copy_n(frames, count, job.frames);
  if (detects) detail::fillBytes(job.counts, 0, levels * sizeof(LevelCounts), stream);

  const int layers = hasMasks ? 2 : 1;
  for (int level = 0; level < plan.levelCount; ++level) {
    const dim3 blocks(detail::divUp(plan.levels[level].cols, kResizeWidth),
                      detail::divUp(plan.levels[level].rows, kResizeHeight), count * layers);
    if (level != plan.firstLevel)
      detail::launch(resizeKernel, {blocks, 256}, stream, job, level, layers);
  }
  if (detects) {
    detail::launch(findKernel, {dim3(plan.tiles, count), kFastThreads}, stream, job);
    // About one thread for each corner that a photograph's largest level has.
    detail::launch(scoreKernel,
                   {dim3(detail::divUp(plan.tiles, 32), plan.levelCount, count), kScoreThreads},
                   stream, job);
    detail::launch(chooseKernel, {dim3(plan.levelCount, count), kChoiceThreads}, stream, job);
  }
  describeOrb(job, count, stream);
}

}  // namespace annex::corners
