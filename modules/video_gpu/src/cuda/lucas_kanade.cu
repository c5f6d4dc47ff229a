// Bouguet's pyramidal Lucas-Kanade, with a warp per point for all levels. The slowest point decides
// the time, so an iteration reads only shared memory and needs no barrier.
#include <annex/detail/cuda/launch.cuh>
#include <annex/detail/device_array.hpp>

#include "cuda/flow_window.cuh"

namespace annex::video {
namespace {

using detail::warpSum;

// Gradients and values both have 32 steps to a grey level, and OpenCV scales their products by
// this.
constexpr float kProductScale = 0x1p-20F;

class PointSearch {
 public:
  __device__ PointSearch(const Flow& flow, const WindowShape& shape, uint8_t* memory)
      : flow_(flow), window_(shape, memory) {}

  __device__ void run(int point) {
    const Place start = flow_.starts[point];
    const float coarsest = ldexpf(1, 1 - flow_.levels);
    Place end{flow_.guesses[point].x * coarsest, flow_.guesses[point].y * coarsest};
    bool isFound = false;
    float error = 0;
    for (int level = flow_.levels - 1; level >= 0; --level) {
      const float scale = ldexpf(1, -level);
      isFound = searchLevel(level, cornerOf({start.x * scale, start.y * scale}), end, error);
      if (level > 0) end = {2 * end.x, 2 * end.y};
    }
    if (isFound && flow_.errors.data != nullptr && !flow_.givesEigenvalues) {
      isFound = touches(flow_.next[0], cornerOf(end));
      if (isFound) error = meanDifferenceAt(cornerOf(end));
    }
    __syncwarp();  // the guess may be where the end goes
    if (detail::laneIndex() != 0) return;
    flow_.ends[point] = end;
    flow_.status[point] = isFound ? 1 : 0;
    if (flow_.errors.data != nullptr) flow_.errors[point] = error;
  }

 private:
  __device__ Place half() const {
    return {0.5F * static_cast<float>(flow_.width - 1),
            0.5F * static_cast<float>(flow_.height - 1)};
  }
  __device__ Place cornerOf(Place centre) const {
    return {centre.x - half().x, centre.y - half().y};
  }

  __device__ bool touches(const ImagePlane& image, Place corner) const {
    return corner.x >= static_cast<float>(-flow_.width) &&
           corner.x < static_cast<float>(image.cols) &&
           corner.y >= static_cast<float>(-flow_.height) &&
           corner.y < static_cast<float>(image.rows);
  }

  __device__ float meanDifferenceAt(Place corner) {
    float sum = 0;
    window_.compare(
        flow_.next[0], Subpixel(corner),
        [&](int x, int difference, int /*dx*/, int /*dy*/) {
          if (x < flow_.width) sum += static_cast<float>(abs(difference));
        },
        [] {});
    return warpSum(sum) / static_cast<float>(32 * flow_.width * flow_.channels * flow_.height);
  }

  // The sum of each difference times its gradient.
  __device__ Place pullAt(const ImagePlane& image, Place corner) {
    Place pull{};
    int alongX = 0;
    int alongY = 0;
    window_.compare(
        image, Subpixel(corner),
        [&](int /*x*/, int difference, int dx, int dy) {
          alongX += difference * dx;
          alongY += difference * dy;
        },
        [&] {
          pull = {pull.x + static_cast<float>(alongX), pull.y + static_cast<float>(alongY)};
          alongX = alongY = 0;
        });
    return {warpSum(pull.x), warpSum(pull.y)};
  }

  // Moves `end`. Returns false if the point is lost at this level.
  __device__ bool searchLevel(int level, Place start, Place& end, float& error) {
    error = 0;
    if (!touches(flow_.previous[level], start)) return false;
    float moments[3] = {};
    window_.take(flow_.previous[level], Subpixel(start), moments);
    for (float& moment : moments) moment = warpSum(moment) * kProductScale;
    const auto [xx, xy, yy] = moments;
    const float determinant = xx * yy - xy * xy;
    const float eigenvalue = (xx + yy - sqrtf((xx - yy) * (xx - yy) + 4 * xy * xy)) /
                             static_cast<float>(2 * flow_.width * flow_.height);
    if (flow_.givesEigenvalues) error = eigenvalue;
    if (eigenvalue < flow_.leastEigenvalue || determinant < 0x1p-23F) return false;

    const ImagePlane next = flow_.next[level];
    const float factor = kProductScale / determinant;
    Place corner = cornerOf(end);
    Place last{};
    for (int iteration = 0; iteration < flow_.iterations; ++iteration) {
      if (!touches(next, corner)) return false;
      const Place pull = pullAt(next, corner);
      const Place step{(xy * pull.y - yy * pull.x) * factor, (xy * pull.x - xx * pull.y) * factor};
      corner = {corner.x + step.x, corner.y + step.y};
      end = {corner.x + half().x, corner.y + half().y};
      if (step.x * step.x + step.y * step.y <= flow_.squaredEpsilon) break;
      // A point that swings between two places ends in the middle.
      if (iteration > 0 && fabsf(step.x + last.x) < 0.01F && fabsf(step.y + last.y) < 0.01F) {
        end = {end.x - 0.5F * step.x, end.y - 0.5F * step.y};
        break;
      }
      last = step;
    }
    return true;
  }

  const Flow& flow_;
  FlowWindow window_;
};

// A window that shared memory cannot hold has its bytes in `spill`.
template <bool Spills>
__global__ void __launch_bounds__(detail::kWarpSize, 16)
    flowKernel(const __grid_constant__ Flow flow, const __grid_constant__ WindowShape shape,
               uint8_t* spill) {
  extern __shared__ int4 windowMemory[];
  detail::awaitPreviousKernel();
  PointSearch search(
      flow, shape,
      Spills ? spill + shape.bytes() * blockIdx.x : reinterpret_cast<uint8_t*>(windowMemory));
  const int count = flow.used == nullptr ? flow.count : *flow.used;
  for (auto point = static_cast<int>(blockIdx.x); point < count;
       point += static_cast<int>(gridDim.x))
    search.run(point);
}

}  // namespace

void findFlow(detail::Context& context, const Flow& flow) {
  constexpr size_t kMostShared = 47 << 10;
  constexpr size_t kMostSpilled = 128 << 20;
  const detail::DeviceScope scope(context.device());
  cudaStream_t stream = detail::cudaStreamOf(context);
  const WindowShape shape(flow.width, flow.height, flow.channels);
  if (shape.bytes() <= kMostShared) {
    return detail::launch(flowKernel<false>, {dim3(flow.count), detail::kWarpSize, shape.bytes()},
                          stream, flow, shape, nullptr);
  }
  const size_t blocks = std::min<size_t>(flow.count, kMostSpilled / shape.bytes());
  const detail::Array<uint8_t> spill(context, blocks * shape.bytes());
  detail::launch(flowKernel<true>, {dim3(blocks), detail::kWarpSize}, stream, flow, shape,
                 spill.data());
}

}  // namespace annex::video
