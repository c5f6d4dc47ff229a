// The CPU back end of poses and points: a thread per image, or per range of points.
#include <annex/detail/instruction_set.hpp>
#include <annex/detail/parallel_for.hpp>

#include "pose/pose_search.hpp"
#include "pose/triangulation.hpp"

namespace annex::geometry {
namespace {

void findPose(const PoseJob& job, int image) {
  PoseWorkspace space;
  PoseSearch(job, image, space).run();
}

#ifdef __x86_64__
// The same operations in the same order, and so the same result.
[[gnu::target("avx2"), gnu::flatten]] void findPoseWithAvx2(const PoseJob& job, int image) {
  findPose(job, image);
}
#endif

}  // namespace

void runOnCpu(const PoseJob& job) {
  auto* find = findPose;
#ifdef __x86_64__
  if (detail::cpuHas(detail::InstructionSet::Avx2)) find = findPoseWithAvx2;
#endif
  detail::parallelFor(job.poses.rows, [&](int image) { find(job, image); });
}

void runOnCpu(const TrackJob& job) {
  for (int image = 0; image < job.poses.rows; ++image) prepareViewpoint(job, image);
  detail::parallelFor(job.points.rows, [&](int track) { TrackTriangulator(job, track).run(); });
}

void runOnCpu(const PointPairJob& job) {
  constexpr int kLeastPerThread = 512;
  detail::parallelFor(divUp(job.points.count, kLeastPerThread), [&](int part) {
    for (int i = 0; i < lesser(kLeastPerThread, job.points.count - part * kLeastPerThread); ++i)
      triangulatePair(job, part * kLeastPerThread + i);
  });
}

}  // namespace annex::geometry
