// Factors, and what follows from them.
#include "arguments.hpp"

namespace annex {
namespace {

using detail::viewOf;
using linalg::Input;
using linalg::Result;
using linalg::withEngine;

GpuMat apartFrom(const GpuMat& output, const GpuMat& input, Stream& stream) {
  return output.data == input.data ? input.clone(stream) : input;
}

void substitute(const std::string& owner, cv::InputArray factor, cv::InputArray rhs,
                cv::OutputArray x, linalg::Passes passes, Stream& stream) {
  const Input factors(factor, stream, owner + ": factor");
  const Input sides(rhs, stream, owner + ": rhs");
  sides.requireRightSideOf(factors);
  if (factors.batch() == 0) return detail::releaseOutput(x);
  Result result(x, sides.mat().size(), sides.mat().type(), stream, (owner + ": x").c_str());
  const GpuMat lower = apartFrom(result.mat(), factors.mat(), stream);
  if (result.mat().data != sides.mat().data) sides.mat().copyTo(result.mat(), stream);
  withEngine(lower.type(), stream, [&](const auto& engine, auto& context, auto zero) {
    using T = decltype(zero);
    engine.solve(context, viewOf<const T>(lower), viewOf<T>(result.mat()), passes);
  });
  result.finish();
}

}  // namespace

void cholesky(cv::InputArray src, cv::OutputArray factor, cv::OutputArray status,
              const CholeskyOptions& options, Stream& stream) {
  linalg::requireValid(options);
  const Input input(src, stream, "cholesky: src");
  const GpuMat& matrices = input.mat();
  const int count = input.batch();
  if (count == 0) {
    detail::releaseOutput(factor);
    detail::releaseOutput(status);
    return;
  }
  linalg::Status pivots(status, count, stream, "cholesky");
  Result result(factor, matrices.size(), matrices.type(), stream, "cholesky: factor");
  withEngine(matrices.type(), stream, [&](const auto& engine, auto& context, auto zero) {
    using T = decltype(zero);
    engine.factor(context, viewOf<const T>(matrices), viewOf<T>(result.mat()), pivots.view(),
                  options);
  });
  result.finish();
  pivots.finish("is not a positive finite number");
}

void choleskySolve(cv::InputArray factor, cv::InputArray rhs, cv::OutputArray x, Stream& stream) {
  substitute("choleskySolve", factor, rhs, x, {}, stream);
}

void solveTriangular(cv::InputArray factor, cv::InputArray rhs, cv::OutputArray x, bool transposed,
                     Stream& stream) {
  substitute("solveTriangular", factor, rhs, x, {!transposed, transposed}, stream);
}

void choleskyInvert(cv::InputArray factor, cv::OutputArray inverse, Stream& stream) {
  const Input factors(factor, stream, "choleskyInvert: factor");
  if (factors.batch() == 0) return detail::releaseOutput(inverse);
  Result result(inverse, factors.mat().size(), factors.mat().type(), stream,
                "choleskyInvert: inverse");
  const GpuMat lower = apartFrom(result.mat(), factors.mat(), stream);
  withEngine(lower.type(), stream, [&](const auto& engine, auto& context, auto zero) {
    using T = decltype(zero);
    engine.invert(context, viewOf<const T>(lower), viewOf<T>(result.mat()));
  });
  result.finish();
}

void choleskyLogDet(cv::InputArray factor, cv::OutputArray logDet, Stream& stream) {
  const Input factors(factor, stream, "choleskyLogDet: factor");
  if (factors.batch() == 0) return detail::releaseOutput(logDet);
  Result result(logDet, {1, factors.batch()}, CV_64F, stream, "choleskyLogDet: logDet");
  withEngine(factors.mat().type(), stream, [&](const auto& engine, auto& context, auto zero) {
    using T = decltype(zero);
    engine.logDet(context, viewOf<const T>(factors.mat()), viewOf<double>(result.mat()));
  });
  result.finish();
}

}  // namespace annex
