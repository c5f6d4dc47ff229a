#include <annex/linalg_gpu.hpp>

#include "arrays.hpp"
#include "module.hpp"

namespace annex::python {
namespace {

// The result, and the status of each matrix.
using Checked = std::pair<Array, Array>;

// `room` is where the factors go, or is empty.
Checked factor(const Array& matrices, const Array& room, CholeskyOptions::Method method,
               Queue& queue) {
  Checked result{queue.output(), queue.output()};
  result.first.device = room.device;
  cholesky(matrices.in(), result.first.out(), result.second.out(), {method}, queue.stream());
  return result;
}

// With a `count`, the matrices are Jacobians.
Checked solveSystems(const Array& matrices, const Array& rhs, int count, const Array& damping,
                     bool isRelative, Queue& queue) {
  Checked result{queue.output(), queue.output()};
  auto& [x, status] = result;
  const Damping kind = isRelative ? Damping::Diagonal : Damping::Identity;
  if (count == 0) {
    solveBatch(matrices.in(), rhs.in(), x.out(), status.out(), damping.in(), kind, queue.stream());
  } else {
    leastSquaresBatch(matrices.in(), rhs.in(), count, x.out(), status.out(), damping.in(), kind,
                      queue.stream());
  }
  return result;
}

Array structureOf(const Array& matrices, Queue& queue) {
  return queue.result([&](cv::OutputArray x) { findStructure(matrices.in(), x, queue.stream()); });
}

Array solveFactored(const Array& factors, const Array& rhs, Queue& queue) {
  return queue.result(
      [&](cv::OutputArray x) { choleskySolve(factors.in(), rhs.in(), x, queue.stream()); });
}

Array substitute(const Array& factors, const Array& rhs, bool transposed, Queue& queue) {
  return queue.result([&](cv::OutputArray x) {
    solveTriangular(factors.in(), rhs.in(), x, transposed, queue.stream());
  });
}

Array invertFactored(const Array& factors, Queue& queue) {
  return queue.result([&](cv::OutputArray x) { choleskyInvert(factors.in(), x, queue.stream()); });
}

Array logDet(const Array& factors, Queue& queue) {
  return queue.result([&](cv::OutputArray x) { choleskyLogDet(factors.in(), x, queue.stream()); });
}

std::pair<bool, Array> solveOne(const Array& matrix, const Array& rhs, int flags, Queue& queue) {
  Array x = queue.output();
  const bool solved = annex::solve(matrix.in(), rhs.in(), x.out(), flags, queue.stream());
  return {solved, x};
}

std::pair<double, Array> invertOne(const Array& matrix, int flags, Queue& queue) {
  Array inverse = queue.output();
  const double inverted = annex::invert(matrix.in(), inverse.out(), flags, queue.stream());
  return {inverted, inverse};
}

std::pair<bool, Array> solveRefined(const Array& matrix, const Array& rhs, Queue& queue) {
  Array x = queue.output();
  const bool solved = solveMixed(matrix.in(), rhs.in(), x.out(), queue.stream()).solved;
  return {solved, x};
}

}  // namespace

void bindLinalg(nb::module_& module) {
  nb::enum_<CholeskyOptions::Method>(module, "CholeskyMethod")
      .value("AUTO", CholeskyOptions::Method::Auto)
      .value("OWN", CholeskyOptions::Method::Own)
      .value("CUSOLVER", CholeskyOptions::Method::CuSolver)
      .value("PLAIN_FLOAT", CholeskyOptions::Method::PlainFloat);
  module.attr("HAS_LOWER") = int{MatrixStructure::HasLower};
  module.attr("HAS_UPPER") = int{MatrixStructure::HasUpper};
  module.attr("ASYMMETRIC") = int{MatrixStructure::Asymmetric};
  module.def("find_structure", &structureOf, WithoutGil());
  module.def("cholesky", &factor, WithoutGil());
  module.def("solve_systems", &solveSystems, WithoutGil());
  module.def("solve_factored", &solveFactored, WithoutGil());
  module.def("solve_triangular", &substitute, WithoutGil());
  module.def("invert_factored", &invertFactored, WithoutGil());
  module.def("log_det", &logDet, WithoutGil());
  module.def("solve", &solveOne, WithoutGil());
  module.def("invert", &invertOne, WithoutGil());
  module.def("solve_mixed", &solveRefined, WithoutGil());
}

}  // namespace annex::python
