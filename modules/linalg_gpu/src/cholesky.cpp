#include <annex/detail/error.hpp>

#include "arguments.hpp"

namespace annex {
namespace {

using detail::require;
using detail::viewOf;
using linalg::Input;
using linalg::Result;
using linalg::withEngine;

// The first matrix that failed and its status, or two zeros.
std::pair<int, int> firstFailure(const GpuMat& status, Stream& stream) {
  std::vector<int> host;
  status.download(host, stream);
  const auto found = std::find_if(host.begin(), host.end(), [](int pivot) { return pivot != 0; });
  if (found == host.end()) return {0, 0};
  return {static_cast<int>(found - host.begin()), *found};
}

// Empty if the matrix is not positive definite.
GpuMat factorOf(const GpuMat& matrix, Stream& stream) {
  GpuMat factor;
  GpuMat status;
  cholesky(matrix, factor, status, {}, stream);
  return firstFailure(status, stream).second == 0 ? factor : GpuMat();
}

GpuMat crossProduct(const GpuMat& a, const GpuMat& b, Stream& stream) {
  GpuMat product(a.cols, b.cols, a.type(), stream);
  withEngine(a.type(), stream, [&](const auto& engine, auto& context, auto zero) {
    using T = decltype(zero);
    engine.crossProduct(context, viewOf<const T>(a), viewOf<const T>(b), viewOf<T>(product));
  });
  return product;
}

void setToZero(cv::OutputArray array, const GpuMat& like, int rows, Stream& stream) {
  Result result(array, {like.cols, rows}, like.type(), stream, "dst");
  result.mat().setTo(0, stream);
  result.finish();
}

GpuMat apartFrom(const GpuMat& output, const GpuMat& input, Stream& stream) {
  return output.data == input.data ? input.clone(stream) : input;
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
  GpuMat ownStatus;
  Result pivots(status.needed() ? status : cv::_OutputArray(ownStatus), {1, count}, CV_32S, stream,
                "cholesky: status");
  Result result(factor, matrices.size(), matrices.type(), stream, "cholesky: factor");
  withEngine(matrices.type(), stream, [&](const auto& engine, auto& context, auto zero) {
    using T = decltype(zero);
    engine.factor(context, viewOf<const T>(matrices), viewOf<T>(result.mat()),
                  viewOf<int>(pivots.mat()), options);
  });
  result.finish();
  pivots.finish();
  if (status.needed()) return;
  const auto [matrix, pivot] = firstFailure(ownStatus, stream);
  require(pivot == 0, "cholesky: matrix ", matrix, " is not positive definite: pivot ", pivot,
          " (in row ", pivot - 1, ") is not a positive finite number");
}

void choleskySolve(cv::InputArray factor, cv::InputArray rhs, cv::OutputArray x, Stream& stream) {
  const Input factors(factor, stream, "choleskySolve: factor");
  const Input sides(rhs, stream, "choleskySolve: rhs");
  sides.requireRightSideOf(factors);
  if (factors.batch() == 0) return detail::releaseOutput(x);
  Result result(x, sides.mat().size(), sides.mat().type(), stream, "choleskySolve: x");
  const GpuMat lower = apartFrom(result.mat(), factors.mat(), stream);
  if (result.mat().data != sides.mat().data) sides.mat().copyTo(result.mat(), stream);
  withEngine(lower.type(), stream, [&](const auto& engine, auto& context, auto zero) {
    using T = decltype(zero);
    engine.solve(context, viewOf<const T>(lower), viewOf<T>(result.mat()));
  });
  result.finish();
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

bool solve(cv::InputArray src1, cv::InputArray src2, cv::OutputArray dst, int flags,
           Stream& stream) {
  require((flags & ~cv::DECOMP_NORMAL) == cv::DECOMP_CHOLESKY, "solve: flags is ", flags,
          " but must be DECOMP_CHOLESKY, alone or with DECOMP_NORMAL");
  const Input matrix(src1, stream, "solve: src1");
  const Input sides(src2, stream, "solve: src2");
  const GpuMat& a = matrix.mat();
  const bool normal = (flags & cv::DECOMP_NORMAL) != 0;
  sides.requireRightSideOf(matrix);
  if (!normal) matrix.requireSquare();
  require(a.rows >= a.cols, "solve: src1 has ", a.rows, " equations but ", a.cols, " unknowns");
  if (a.empty()) {
    detail::releaseOutput(dst);
    return true;
  }
  const GpuMat factor = factorOf(normal ? crossProduct(a, a, stream) : a, stream);
  if (factor.empty()) {
    setToZero(dst, sides.mat(), a.cols, stream);
  } else {
    choleskySolve(factor, normal ? crossProduct(a, sides.mat(), stream) : sides.mat(), dst, stream);
  }
  stream.waitForCompletion();
  return !factor.empty();
}

double invert(cv::InputArray src, cv::OutputArray dst, int flags, Stream& stream) {
  require(flags == cv::DECOMP_CHOLESKY, "invert: flags is ", flags, " but must be DECOMP_CHOLESKY");
  const Input matrix(src, stream, "invert: src");
  matrix.requireSquare();
  const GpuMat factor = factorOf(matrix.mat(), stream);
  const bool failed = factor.empty() && !matrix.mat().empty();
  if (failed) {
    setToZero(dst, matrix.mat(), matrix.mat().rows, stream);
  } else {
    choleskyInvert(factor, dst, stream);
  }
  stream.waitForCompletion();
  return failed ? 0 : 1;
}

}  // namespace annex
