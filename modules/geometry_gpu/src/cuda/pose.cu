// The CUDA back end of poses and points.
#include <annex/detail/cuda/executor.cuh>

#include "pose/pose_search.hpp"
#include "pose/triangulation.hpp"

namespace annex::geometry {
namespace {

// A block per image, with its points in shared memory. A lane solves and scores one sample, so all
// lanes read the same point at once and the read is a broadcast.
__global__ void __launch_bounds__(kThreads, 3) poseKernel(const __grid_constant__ PoseJob job) {
  __shared__ PoseWorkspace space;
  detail::awaitPreviousKernel();
  PoseSearch(job, static_cast<int>(blockIdx.x), space).run();
}

}  // namespace

void runOnGpu(detail::Context& context, const PoseJob& job) {
  const detail::DeviceScope scope(context.device());
  detail::launch(poseKernel, {dim3(job.poses.rows), kThreads}, detail::cudaStreamOf(context), job);
}

void runOnGpu(detail::Context& context, const TrackJob& job) {
  const detail::DeviceScope scope(context.device());
  const detail::CudaExecutor exec{context};
  exec.forEach(job.poses.rows, ANNEX_TASK(int image) { prepareViewpoint(job, image); });
  exec.forEach(job.points.rows, ANNEX_TASK(int track) { TrackTriangulator(job, track).run(); });
}

void runOnGpu(detail::Context& context, const PointPairJob& job) {
  const detail::DeviceScope scope(context.device());
  detail::CudaExecutor{context}.forEach(
      job.points.count, ANNEX_TASK(int i) { triangulatePair(job, i); });
}

}  // namespace annex::geometry
