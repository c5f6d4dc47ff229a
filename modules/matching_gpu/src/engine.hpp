// What each back end does for TensorMatcher. Both are built from the templates in this folder.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include <annex/detail/device_array.hpp>

namespace annex::tensor {

using detail::Array;
using detail::clamped;
using detail::Context;
using detail::divUp;
using detail::greater;
using detail::Indices;
using detail::lesser;
using detail::roundUp;

struct alignas(8) Point {
  float x;
  float y;
};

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

// X has a row and a column of zeros beyond the points, where absent triangles point. Y does not.
struct Tensor {
  std::function<void(const float* x, float* y)> contract;
  std::function<std::vector<uint32_t>()> loads;  // products per unit of GPU work
  size_t bytes = 0;
  std::function<Tensor(const float* x)> capped;  // set if the tensor shrinks after a few iterations
};

struct PointResult {
  std::vector<int> partners;  // of the reference points
  std::vector<float> supports;
};

struct Feature {
  Point at;
  float size;
  float angle;  // radians
};

// The layout of a match table's element.
struct Neighbour {
  int query;
  int train;
  int image;
  float distance;
};

constexpr int kCandidates = 16;

struct ImageProblem {
  std::vector<Feature> query;
  std::vector<Feature> train;
  detail::View<const Neighbour> nearest;  // kCandidates per query, in the back end's memory
  uint32_t seed;
};

struct Partner {
  int train;  // or -1
  float support;
};

struct Engine {
  Tensor (*buildTensor)(Context& context, const PointProblem& problem);
  PointResult (*matchPoints)(Context& context, const PointProblem& problem);
  std::vector<Partner> (*matchImages)(Context& context, const ImageProblem& problem);
};

Engine cpuEngine();
Engine cudaEngine();
std::vector<Partner> matchImagesOnGpu(Context& context, const ImageProblem& problem);

inline Engine engineOf([[maybe_unused]] const Context& context) {
#ifdef ANNEX_WITH_CUDA
  if (context.isCuda()) return cudaEngine();
#endif
  return cpuEngine();
}

// For each row of a row-major matrix that is no higher than wide, the column that it takes in the
// assignment of highest sum.
std::vector<int> bestAssignment(const std::vector<float>& scores, int rows, int cols, int stride);

}  // namespace annex::tensor
