// The CPU back end. Threads work on different matrices of a batch, or on different blocks of a
// single matrix.
#include "engine.hpp"

#include <Eigen/Core>

#include "cpu/dense.hpp"
#include "cpu/systems.hpp"

#include <annex/detail/parallel_for.hpp>

namespace annex::linalg {
namespace {

template <typename T>
using RowMajor = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

template <typename T>
auto mapOf(View<T> view) {
  using Plain = RowMajor<std::remove_const_t<T>>;
  return Eigen::Map<std::conditional_t<std::is_const_v<T>, const Plain, Plain>, 0,
                    Eigen::OuterStride<>>(view.data, view.rows, view.cols,
                                          Eigen::OuterStride<>(view.step / sizeof(T)));
}

template <typename T>
class CpuEngine final : public Engine<T> {
 public:
  void factor(Context&, View<const T> src, View<T> dst, View<int> status,
              const CholeskyOptions&) const override {
    const int order = src.cols;
    detail::parallelFor(status.rows, [&](int index) {
      const View<T> out = matrixOf(dst, index, order);
      for (int y = 0; y < order; ++y) {
        std::memmove(out.row(y), src.row(index * order + y), sizeof(T) * (y + 1));
        std::fill(out.row(y) + y + 1, out.row(y) + order, T{0});
      }
      status(index, 0) = cpu::Dense<T>::factor(out);
    });
  }

  void solve(Context&, View<const T> factor, View<T> x, Passes passes) const override {
    const int order = factor.cols;
    detail::parallelFor(factor.rows / order, [&](int index) {
      cpu::Dense<T>::solve(matrixOf(factor, index, order), matrixOf(x, index, order), passes);
    });
  }

  void invert(Context&, View<const T> factor, View<T> inverse) const override {
    const int order = factor.cols;
    detail::parallelFor(factor.rows / order, [&](int index) {
      cpu::Dense<T>::invert(matrixOf(factor, index, order), matrixOf(inverse, index, order));
    });
  }

  void logDet(Context&, View<const T> factor, View<double> out) const override {
    detail::parallelFor(out.rows, [&](int index) {
      const auto lower = mapOf(matrixOf(factor, index, factor.cols));
      double sum = 0;
      for (int i = 0; i < factor.cols; ++i) sum += std::log(double{lower(i, i)});
      out(index, 0) = 2 * sum;
    });
  }

  void findStructure(Context&, View<const T> batch, View<int> structure) const override {
    detail::parallelFor(structure.rows, [&](int index) {
      structure(index, 0) = cpu::structureOf(matrixOf(batch, index, batch.cols));
    });
  }

  void solveSystems(Context&, const Systems<T>& systems) const override {
    detail::parallelFor(systems.count(), [&](int index) {
      systems.status(index, 0) = cpu::solveSystem(systems, index);
    });
  }

  void invertMatrix(Context&, View<const T> matrix, View<T> inverse,
                    View<int> status) const override {
    status(0, 0) = cpu::invertMatrix(matrix, inverse);
  }
};

class CpuRefiner final : public Refiner {
 public:
  void narrow(Context&, const Narrowing& job) const override {
    for (int y = 0; y < job.matrix.rows; ++y) {
      job.setScale(y);
      job.rowSums[y] = 0;
      for (int x = 0; x <= y; ++x) job.rowSums[y] += job.convert(y, x);
    }
  }

  void subtractProduct(Context&, View<const double> a, View<const double> x,
                       View<double> residual) const override {
    mapOf(residual).noalias() -= mapOf(a).selfadjointView<Eigen::Lower>() * mapOf(x);
  }

  void measure(Context&, const Correction& job) const override {
    std::fill_n(job.peaks, job.step.cols, Peaks{});
    forElements(job, [&](int y, int x) { job.include(y, x, job.peaks[x]); });
    forElements(job, [&](int y, int x) { job.setStep(y, x, job.peaks[x].residual); });
  }

  void correct(Context&, const Correction& job) const override {
    forElements(job, [&](int y, int x) { job.apply(y, x); });
  }

 private:
  template <typename Body>
  static void forElements(const Correction& job, Body body) {
    for (int y = 0; y < job.step.rows; ++y) {
      for (int x = 0; x < job.step.cols; ++x) body(y, x);
    }
  }
};

}  // namespace

const Engines& cpuEngines() {
  // Never destroyed, since the destructors of the caller's statics may still use them.
  static const Engines engines{*new CpuEngine<float>, *new CpuEngine<double>, *new CpuRefiner};
  return engines;
}

}  // namespace annex::linalg
