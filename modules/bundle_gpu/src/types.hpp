// The equations and the data of bundle adjustment, for both back ends.
//
// Observation i of point X in an image with the rotation R and the centre C has the residual
// r = w (project(R (X - C)) - pixel), where w is the root of the robust loss's weight. Jc (2 x D)
// is its derivative by the image's D local unknowns: a small turn in the camera's frame, a move of
// C, and the intrinsics. Jp (2 x 3) is that by X.
//
// For each point, L L^T = sum of Jp^T Jp + damping. With Q = Jp L^-T and h = sum of Q^T r,
// eliminating the points leaves S x = b for the images:
//
//   S = damping + sum over pairs (i, j) of one point of Jc_i^T (delta_ij I - Q_i Q_j^T) Jc_j
//   b = -sum of Jc_i^T (r_i - Q_i h)
//
// and then each point moves by -L^-T (h + sum of Q_i^T Jc_i x). Q has no singular value above 1,
// however little parallax a point has, so it and Jc can be floats. The state, the cost and the long
// sums are doubles.
//
// Observations are stored in the order of their images. Jc is never stored, but computed from a
// Ray.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include <annex/detail/device_array.hpp>
#include <annex/detail/lens.hpp>
#include <annex/detail/math/rotation.hpp>

namespace annex::bundle {

using detail::Array;
using detail::Indices;
using detail::Lens;
using detail::Mat3;
using detail::Quaternion;
using detail::Vec3;
using detail::View;

constexpr int kPoseUnknowns = 6;
constexpr int kMostLocalUnknowns = 18;

// Which intrinsics have columns in Jc. Each set is compiled separately, and the smallest that
// serves is used.
struct Columns {
  int focalLengths;
  int centres;
  int coefficients;

  ANNEX_HD constexpr int size() const {
    return kPoseUnknowns + focalLengths + centres + coefficients;
  }
  ANNEX_HD static constexpr Columns ofSize(int size) {
    return size == 9 ? Columns{1, 0, 2} : size == 12 ? Columns{2, 0, 4} : Columns{2, 2, 8};
  }
};

// Each image has a copy of its camera, and all copies take the same steps.
struct ImageState {
  Quaternion<double> turn;
  Mat3<double> rotation;
  Vec3<double> centre;
  Lens<double> lens;
};

struct Prior {
  Vec3<double> position;
  Vec3<double> weights;  // 1 / variance, or 0
};

struct alignas(8) Float2 {
  float x, y;
};

struct alignas(16) Float4 {
  float x, y, z, w;
};

// The point in the camera's frame, as x / z, y / z and 1 / z; and w, which is 0 if it is ignored.
struct alignas(16) Ray {
  float x, y, inverseDepth, weight;
};

// Jp, and then Q in its place.
struct alignas(8) PointRows {
  Vec3<float> first, second;
};

// The lower triangle of L^-1, and h. All are 0 for a point that is held.
struct PointFactor {
  double inverse[6];
  Vec3<double> h;
};

// A run of one image's observations, which one team works on.
struct alignas(16) Chunk {
  int image;
  int first;
  int end;
};

// The unknowns of the reduced system. Several local unknowns are one if images share a camera, or
// if a model has one focal length. Those come last, from `firstShared` on.
struct Unknowns {
  int localSize = 0;  // D
  int count = 0;
  int firstShared = 0;
  std::vector<int> ofLocal;  // for image * D + column, or -1 if it is held
  // The local unknowns of each, in rising order.
  std::vector<int> memberStarts;
  std::vector<int> members;
  // The preconditioner has a block for each group: an image's own unknowns, or a camera's shared
  // ones.
  std::vector<int> groupStarts;
};

enum class LossKind : int { None, Huber, Cauchy };

// Factors the matrix in place and replaces the vector by the solution. `status` is not 0 if that
// failed.
using DenseSolver =
    std::function<void(double* matrix, int pitch, double* vector, int order, int* status)>;

// The views are of the back end's memory.
struct Input {
  std::vector<ImageState> images;
  std::vector<Prior> priors;        // may be empty
  std::vector<uint8_t> heldPoints;  // may be empty
  Unknowns unknowns;
  View<const double> points;
  View<const int> observations;
  View<const float> pixels;
  LossKind loss;
  double squaredLossScale;
};

// What one iteration found.
struct Outcome {
  double cost;           // at the trial state
  double predictedGain;  // by the damped linear model
  double ignored;        // observations
  int status;            // not 0 if the system could not be solved
};

// Conjugate gradients take an iteration's gain, times its number, as an estimate of all that is
// left to gain. They end when that is below `share` of their gain so far, or below `negligible`.
struct Forcing {
  double share;
  double negligible;
};

// Holds the present state and a trial one.
class Engine {
 public:
  Engine() = default;
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  virtual ~Engine() = default;

  // The pairs of observations that an explicit reduced system would sum.
  virtual double countPairs() = 0;
  // Steps are found by conjugate gradients until one of them has taken at least `iterations`, and
  // from then on by `solver`. Without this call that never happens.
  virtual void useDenseSolver(DenseSolver solver, double iterations) = 0;
  virtual bool hasUsedDenseSolver() const = 0;

  // Linearises at the present state, and gives its cost.
  virtual Outcome linearize() = 0;
  // Steps from the present state to a trial one, and linearises there.
  virtual Outcome tryStep(double damping, Forcing forcing) = 0;
  virtual void acceptTrial() = 0;

  virtual std::vector<ImageState> images() const = 0;
  // `errors` may be null.
  virtual void writeResults(View<double> points, View<float> errors) = 0;
};

// Null if an observation has a bad index or a number that is not finite.
std::unique_ptr<Engine> makeCpuEngine(detail::Context& context, const Input& input);
std::unique_ptr<Engine> makeCudaEngine(detail::Context& context, const Input& input);

}  // namespace annex::bundle
