// The CUDA back end's operations, in terms of the kernels and the libraries.
#include "engine.hpp"

#include <annex/detail/cuda/runtime.hpp>
#include <annex/detail/device_array.hpp>

#include "cuda/factorization.hpp"
#include "cuda/libraries.hpp"
#include "least_squares.hpp"

namespace annex::linalg {
namespace cuda {
namespace {

using detail::cudaStreamOf;
using detail::DeviceScope;

// cuBLAS reads the rows of a triangular matrix up to a multiple of 32 columns, so they are padded.
template <typename T>
struct Work {
  Work(Context& context, int rows, int cols)
      : stride(cols > kLargestSmallOrder ? detail::roundUp(cols, 32) : cols),
        memory(context, detail::offsetOf(rows, stride)),
        view{memory.data(), stride * sizeof(T), rows, cols} {}

  int stride;
  detail::Array<T> memory;
  View<T> view;
};

template <typename T>
class CudaEngine final : public Engine<T> {
 public:
  void factor(Context& context, View<const T> src, View<T> dst, View<int> status,
              const CholeskyOptions& options) const override {
    const DeviceScope scope(context.device());
    factorBatch<T>(context, {src, dst, status}, options);
  }

  void solve(Context& context, View<const T> factor, View<T> x, Passes passes) const override {
    const DeviceScope scope(context.device());
    const bool manyThin = factor.rows > factor.cols && x.cols < 8;
    if (factor.cols <= (manyThin ? kLargestSubstitution : kLargestSmallOrder)) {
      substitute(factor, x, passes, cudaStreamOf(context));
    } else {
      Libraries<T>::solve(context, factor, x, passes);
    }
  }

  void invert(Context& context, View<const T> factor, View<T> inverse) const override {
    const DeviceScope scope(context.device());
    setIdentities(inverse, cudaStreamOf(context));
    solve(context, factor, inverse, {});
    moveTriangle(Triangle::MirrorLower, readOnly(inverse), inverse, cudaStreamOf(context));
  }

  void logDet(Context& context, View<const T> factor, View<double> out) const override {
    const DeviceScope scope(context.device());
    sumLogDiagonals(factor, out, cudaStreamOf(context));
  }

  void findStructure(Context& context, View<const T> batch, View<int> structure) const override {
    const DeviceScope scope(context.device());
    cuda::findStructure(batch, structure, cudaStreamOf(context));
  }

  void solveSystems(Context& context, const Systems<T>& systems) const override {
    const DeviceScope scope(context.device());
    cudaStream_t stream = cudaStreamOf(context);
    if (systems.isLeastSquares) {
      solveNormalEquations(context, systems);
      return solveFailuresByQr(context, systems);
    }
    if (canSolveInOneLaunch(systems)) return solveInOneLaunch(systems, stream);
    const Work<T> square(context, systems.x.rows, systems.order());
    factorStrictly(context, systems, square.view);
    if (systems.x.data != systems.rhs.data) copySides(systems, stream);
    solve(context, readOnly(square.view), systems.x, {});
    zeroFailures(systems, stream);
  }

  void invertMatrix(Context& context, View<const T> matrix, View<T> inverse,
                    View<int> status) const override {
    const DeviceScope scope(context.device());
    const Systems<T> system{matrix, {}, inverse, status, matrix.rows};
    const Work<T> factor(context, matrix.rows, matrix.cols);
    factorStrictly(context, system, factor.view);
    invert(context, readOnly(factor.view), inverse);
    zeroFailures(system, cudaStreamOf(context));
  }

 private:
  void solveNormalEquations(Context& context, const Systems<T>& systems) const {
    if (canSolveInOneLaunch(systems)) return solveInOneLaunch(systems, cudaStreamOf(context));
    const Work<T> square(context, systems.x.rows, systems.order());
    const Work<T> sides(context, systems.x.rows, systems.x.cols + kProbes);
    const View<T> given{sides.view.data, sides.view.step, systems.x.rows, systems.x.cols};
    for (const auto& [right, product] :
         {std::pair(systems.matrices, square.view), std::pair(systems.rhs, given)})
      Libraries<T>::crossProduct(context, systems.matrices, right, product, systems.count());
    const Systems<T> normal{readOnly(square.view), readOnly(sides.view),     sides.view,
                            systems.status,        systems.order(),          false,
                            systems.damping,       systems.isDampingRelative};
    writeProbes(context, normal, sides.view);
    solveSystems(context, normal);
    takeSolutions(context, normal, systems.x);
  }

  static void factorStrictly(Context& context, const Systems<T>& systems, View<T> factors) {
    cudaStream_t stream = cudaStreamOf(context);
    const bool isDamped = systems.damping.rows > 0;
    if (isDamped) {
      moveTriangle(Triangle::CopyLower, systems.matrices, factors, stream);
      addDamping(systems, factors, stream);
    }
    factorBatch<T>(context,
                   {isDamped ? readOnly(factors) : systems.matrices, factors, systems.status}, {});
    refuseNoise(systems, readOnly(factors), stream);
  }
};

class CudaRefiner final : public Refiner {
 public:
  void narrow(Context& context, const Narrowing& job) const override {
    const DeviceScope scope(context.device());
    cuda::narrow(job, cudaStreamOf(context));
  }

  void subtractProduct(Context& context, View<const double> a, View<const double> x,
                       View<double> residual) const override {
    const DeviceScope scope(context.device());
    Libraries<double>::subtractProduct(context, a, x, residual);
  }

  void measure(Context& context, const Correction& job) const override {
    const DeviceScope scope(context.device());
    cuda::measure(job, cudaStreamOf(context));
  }

  void correct(Context& context, const Correction& job) const override {
    const DeviceScope scope(context.device());
    cuda::correct(job, cudaStreamOf(context));
  }
};

}  // namespace
}  // namespace cuda

const Engines& cudaEngines() {
  // Never destroyed, since the destructors of the caller's statics may still use them.
  static const Engines engines{*new cuda::CudaEngine<float>, *new cuda::CudaEngine<double>,
                               *new cuda::CudaRefiner};
  return engines;
}

}  // namespace annex::linalg
