// Matching of point sets, from the points to the assignment.
#pragma once

#include "points/binned_tensor.hpp"
#include "points/cluster_tensor.hpp"
#include "points/exact_tensor.hpp"
#include "points/solvers.hpp"
#include "points/stencil_tensor.hpp"

namespace annex::tensor {

template <typename Exec>
Tensor buildTensor(const Exec& exec, const Shapes& shapes, const PointProblem& problem) {
  switch (problem.storage) {
    case Storage::ReferenceBinned:
      return buildReferenceBinned(exec, shapes, problem);
    case Storage::BothBinned:
    case Storage::Capped:
      return buildBothBinned(exec, shapes, problem);
    case Storage::EqualClusters:
      return buildEqualClusters(exec, shapes, problem);
    default:
      return buildExact(exec, shapes, problem);
  }
}

// The similarity exp(-2 d^2 / mean d^2) of each pair's descriptors, at distance d. It is near 1 for
// matching descriptors and near 0.14 for unrelated ones.
template <typename Exec>
Array<float> measureLikeness(const Exec& exec, const PointProblem& problem) {
  const int rows = static_cast<int>(problem.reference.size());
  const int cols = static_cast<int>(problem.query.size());
  const int width = static_cast<int>(problem.descriptors.size()) / (rows + cols);
  const Array<float> descriptors(exec.context, problem.descriptors);
  const float* all = descriptors.data();
  Array<float> likeness = tabulate<float>(
      exec, rows * cols, ANNEX_TASK(int cell) {
        const float* a = all + cell / cols * width;
        const float* b = all + (rows + cell % cols) * width;
        float squares = 0;
        for (int i = 0; i < width; ++i) squares += (a[i] - b[i]) * (a[i] - b[i]);
        return squares;
      });
  float* value = likeness.data();
  exec.once(ANNEX_TASK(WholeGroup group) {
    const float mean = group.sum(rows * cols, [&](int cell) { return value[cell]; }) /
                       static_cast<float>(rows * cols);
    group.forEach(rows * cols,
                  [&](int cell) { value[cell] = expf(-2 * value[cell] / (mean + 1e-30F)); });
  });
  return likeness;
}

// Iterates until X converges, and returns X with its extra row and column of zeros.
template <typename Exec>
std::vector<float> solve(const Exec& exec, Tensor tensor, const PointProblem& problem) {
  constexpr int kMaxIterations = 30;
  constexpr int kIterationsBeforeCapping = 5;  // sooner, it drops triples of undecided points
  const int rows = static_cast<int>(problem.reference.size());
  const int cols = static_cast<int>(problem.query.size());
  const Array<float> likeness =
      problem.descriptors.empty() ? Array<float>() : measureLikeness(exec, problem);
  const Array<float> work(exec.context, 3 * rows * cols + rows + cols);
  const Array<int> converged = tabulate<int>(exec, 1, ANNEX_TASK(int /*i*/) { return 0; });
  const Array<float> x = tabulate<float>(
      exec, (rows + 1) * (cols + 1), ANNEX_TASK(int i) {
        return i / (cols + 1) < rows && i % (cols + 1) < cols ? 1 / static_cast<float>(rows * cols)
                                                              : 0;
      });
  const SolverState state{rows,
                          cols,
                          x.data(),
                          work.data(),
                          likeness.size() > 0 ? likeness.data() : nullptr,
                          work.data() + rows * cols,
                          work.data() + 3 * rows * cols,
                          converged.data()};
  const bool power = problem.powerIteration;

  for (int done = 1; done <= kMaxIterations; ++done) {
    tensor.contract(state.x, state.y);
    exec.once(ANNEX_TASK(WholeGroup group) {
      if (*state.converged != 0) return;
      if (power) {
        powerStep(group, state);
      } else {
        reweightedStep(group, state);
      }
    });
    if (done == kIterationsBeforeCapping && tensor.capped) tensor = tensor.capped(state.x);
    // X stops changing once it has converged, so the result does not depend on how often we look.
    if (done % Exec::kIterationsPerCheck == 0 && converged.back() != 0) break;
  }
  return x.download();
}

// A point's support is the mean affinity between its triangles and the triples that they are
// matched to. Unlike the tensor's, this affinity has a fixed width and no cut-off, so a support
// means the same for every technique and size.
template <typename Exec>
std::vector<float> measureSupports(const Exec& exec, const Shapes& shapes,
                                   const std::vector<int>& partners, bool mirror) {
  const Array<int> uploaded(exec.context, partners);
  const Array<float> supports(exec.context, partners.size());
  const int* partner = uploaded.data();
  float* support = supports.data();
  const uint32_t* triangles = shapes.triangles.data();
  const PointSet reference = shapes.reference;
  const PointSet query = shapes.query;
  const int perPoint = shapes.perPoint;
  exec.forEachTeam(
      reference.size, ANNEX_TASK(Team team, int point) {
        float sum = 0;
        for (int i = team.rank(); i < perPoint; i += team.size()) {
          const uint32_t triangle = triangles[point * perPoint + i];
          if (triangle == reference.absent()) continue;
          const Corners p(triangle);
          const uint32_t image = Corners::pack(partner[p.a], partner[p.b], partner[p.c]);
          if (!mirror && query.turn(partner[p.a], partner[p.b], partner[p.c]) < 0) continue;
          sum += expf(-squaredDistance(reference.shape(triangle), query.shape(image)) /
                      (kSupportWidth * kSupportWidth));
        }
        sum = team.sum(sum);
        if (team.rank() == 0) support[point] = sum / static_cast<float>(perPoint);
      });
  return supports.download();
}

template <typename Exec>
PointResult matchPointSets(const Exec& exec, const PointProblem& problem) {
  const Shapes shapes = drawTriangles(exec, problem);
  const std::vector<float> x = solve(exec, buildTensor(exec, shapes, problem), problem);
  const std::vector<int> partners =
      bestAssignment(x, shapes.reference.size, shapes.query.size, shapes.stride());
  return {partners, measureSupports(exec, shapes, partners, problem.mirror)};
}

}  // namespace annex::tensor
