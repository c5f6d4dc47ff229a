// The mixed-precision solve.
#include <cfloat>

#include <annex/detail/device_array.hpp>
#include <annex/detail/error.hpp>

#include "arguments.hpp"

namespace annex {
namespace linalg {
namespace {

using detail::viewOf;

// The worst column's |residual| / (|matrix| |solution|).
double backwardError(const std::vector<Peaks>& columns, double norm) {
  double worst = 0;
  for (const Peaks& peaks : columns) {
    if (!std::isfinite(peaks.residual) || !std::isfinite(peaks.solution)) return HUGE_VAL;
    if (peaks.residual > 0) worst = std::max(worst, peaks.residual / (norm * peaks.solution));
  }
  return worst;
}

// Solves a x = b by iterative refinement. The result is empty if it does not reach double
// precision.
GpuMat refine(const GpuMat& a, const GpuMat& b, int& iterations, Stream& stream) {
  Context& context = detail::contextOf(stream);
  const Refiner& refiner = enginesOf(context).refiner;
  const detail::Array<double> scales(context, a.rows);
  const detail::Array<double> rowSums(context, a.rows);
  // cuBLAS reads the rows of a triangular matrix up to a multiple of 32 columns, so they are
  // padded.
  const GpuMat padded(a.rows, detail::roundUp(a.cols, 32), CV_32F, stream);
  if (padded.cols > a.cols) padded.colRange(a.cols, padded.cols).setTo(0, stream);
  GpuMat factor = padded.colRange(0, a.cols);
  refiner.narrow(context,
                 {viewOf<const double>(a), viewOf<float>(factor), scales.data(), rowSums.data()});
  std::vector<int> status;
  cholesky(factor, factor, status, {}, stream);
  if (status[0] != 0) return {};
  // A singular system can have a small residual too. The diagonal was scaled to 1.
  std::vector<float> roots;
  GpuMat(a.rows, 1, CV_32F, factor.data, factor.step + sizeof(float)).download(roots, stream);
  for (int y = 0; y < a.rows; ++y) {
    if (detail::isNoise(roots[y] * roots[y], 1.0F, y)) return {};
  }
  const std::vector<double> sums = rowSums.download();
  const double norm = *std::max_element(sums.begin(), sums.end());

  GpuMat x(b.size(), CV_64F, stream);
  x.setTo(0, stream);
  GpuMat residual = b.clone(stream);
  GpuMat step(b.size(), CV_32F, stream);
  const detail::Array<Peaks> peaks(context, b.cols);
  const Correction job{scales.data(), viewOf<const double>(residual), viewOf<double>(x),
                       viewOf<float>(step), peaks.data()};
  refiner.measure(context, job);
  // Each round must gain a digit, so there are at most 17.
  for (double previous = 1;;) {
    choleskySolve(factor, step, step, stream);
    refiner.correct(context, job);
    ++iterations;
    b.copyTo(residual, stream);
    refiner.subtractProduct(context, viewOf<const double>(a), viewOf<const double>(x),
                            viewOf<double>(residual));
    refiner.measure(context, job);
    const double error = backwardError(peaks.download(), norm);
    if (error <= 2 * DBL_EPSILON) return x;
    // Progress has stalled, perhaps at the rounding error of the residual itself. The solution is
    // then accepted if it meets the bound that LAPACK's dsposv uses.
    if (error > previous / 10) return error <= std::sqrt(a.rows) * DBL_EPSILON / 2 ? x : GpuMat();
    previous = error;
  }
}

}  // namespace
}  // namespace linalg

Refinement solveMixed(cv::InputArray src, cv::InputArray rhs, cv::OutputArray x, Stream& stream) {
  const linalg::Input matrix(src, stream, "solveMixed: src");
  const linalg::Input sides(rhs, stream, "solveMixed: rhs");
  matrix.requireSquare();
  sides.requireRightSideOf(matrix);
  Refinement outcome{true, false, 0};
  if (matrix.mat().empty()) {
    detail::releaseOutput(x);
    return outcome;
  }
  detail::require(src.type() == CV_64F, "solveMixed: src is CV_32FC1 but must be CV_64FC1");
  const GpuMat solution = linalg::refine(matrix.mat(), sides.mat(), outcome.iterations, stream);
  if (solution.empty()) {
    outcome.fellBack = true;
    outcome.solved = solve(matrix.mat(), sides.mat(), x, cv::DECOMP_CHOLESKY, stream);
    return outcome;
  }
  linalg::Result result(x, solution.size(), CV_64F, stream, "solveMixed: x");
  solution.copyTo(result.mat(), stream);
  result.finish();
  stream.waitForCompletion();
  return outcome;
}

}  // namespace annex
