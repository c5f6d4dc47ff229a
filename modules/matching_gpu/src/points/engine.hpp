// What each back end does to match point sets. Both are built from driver.hpp.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "types.hpp"

namespace annex::tensor {

// The public techniques, and a baseline for the benchmarks.
enum class Storage {
  Exact,
  Replicated,
  ReferenceBinned,
  BothBinned,
  EqualClusters,
  Capped,
  Scatter
};

struct PointProblem {
  std::vector<Point> reference;  // no more than the query points
  std::vector<Point> query;
  Storage storage;
  bool powerIteration;
  bool mirror;
  uint32_t seed;
  int trianglesPerPoint;
  int triples;     // of the query points
  int neighbours;  // no more than the triples
  // A row of descriptors per point, first the reference's and then the query's; or empty.
  std::vector<float> descriptors;
};

// X has an extra row and column of zeros, which the corners of absent triangles and triples index;
// see PointSet::absent(). Y has no such padding.
struct Tensor {
  std::function<void(const float* x, float* y)> contract;
  std::function<std::vector<uint32_t>()> loads;  // products per unit of GPU work
  size_t bytes = 0;
  std::function<Tensor(const float* x)> capped;  // set if the tensor shrinks after a few iterations
};

// Of the affinity from which supports are made, in radians.
constexpr float kSupportWidth = 0.15F;

struct PointResult {
  std::vector<int> partners;  // of the reference points
  std::vector<float> supports;
};

struct Engine {
  Tensor (*buildTensor)(Context& context, const PointProblem& problem);
  PointResult (*matchPoints)(Context& context, const PointProblem& problem);
};

Engine cpuEngine();
Engine cudaEngine();

inline Engine engineOf([[maybe_unused]] const Context& context) {
#ifdef ANNEX_WITH_CUDA
  if (context.isCuda()) return cudaEngine();
#endif
  return cpuEngine();
}

// Solves the linear assignment problem for a row-major matrix with rows <= cols. Returns each row's
// column in the assignment with the highest total score.
std::vector<int> bestAssignment(const std::vector<float>& scores, int rows, int cols, int stride);

}  // namespace annex::tensor
