// The functions that go from a matrix to a solution in one call.
#include "cpu/systems.hpp"

#include <optional>

#include <annex/detail/error.hpp>

#include "arguments.hpp"
#include "structure.hpp"

namespace annex {
namespace {

using detail::require;
using detail::viewOf;
using linalg::Input;
using linalg::Result;
using linalg::Systems;
using linalg::withEngine;

// Below so many multiplications, the CPU has the answer before a GPU could have had the arrays and
// returned it.
constexpr double kLeastWorkForGpu = 2e6;

// A cv::Mat or cv::Matx argument; for any other, `type` is -1. The drop-ins are called in loops on
// tiny matrices, where getMat() would take as long as the solve.
struct HostArray {
  explicit HostArray(cv::InputArray array) {
    const int kind = array.getFlags() & cv::_InputArray::KIND_MASK;
    if (kind == cv::_InputArray::MATX) {
      const cv::Size size = array.getSz();
      type = CV_MAT_TYPE(array.getFlags());
      bytes = {static_cast<uchar*>(array.getObj()),
               detail::offsetOf(size.width, CV_ELEM_SIZE(type)), size.height, size.width};
    } else if (kind == cv::_InputArray::MAT) {
      const auto& mat = *static_cast<const cv::Mat*>(array.getObj());
      if (mat.dims == 2 && mat.rows > 0 && mat.cols > 0) {
        type = mat.type();
        bytes = {mat.data, mat.step[0], mat.rows, mat.cols};
      }
    }
  }

  template <typename T>
  linalg::View<T> as() const {
    return {reinterpret_cast<T*>(bytes.data), bytes.step, bytes.rows, bytes.cols};
  }
  bool is(int rows, int cols, int wanted) const {
    return type == wanted && bytes.rows == rows && bytes.cols == cols;
  }

  int type = -1;
  linalg::View<uchar> bytes;
};

template <typename T>
bool solveAs(const HostArray& a, const HostArray* b, const HostArray& x, bool normal) {
  if (b == nullptr) return linalg::cpu::invertMatrix(a.as<const T>(), x.as<T>()) == 0;
  const Systems<T> system{a.as<const T>(), b->as<const T>(), x.as<T>(), {}, a.bytes.rows, normal};
  return linalg::cpu::solveSystem(system, 0) == 0;
}

// Up to order 3 OpenCV ignores the flag and uses Cramer's rule, which reads both triangles. Returns
// the matrix if that matters.
cv::Mat smallAndAsymmetric(cv::InputArray src, const HostArray& host, Stream& stream) {
  const auto differs = [](const HostArray& a) {
    const int found = a.type == CV_32F   ? linalg::cpu::structureOf(a.as<const float>())
                      : a.type == CV_64F ? linalg::cpu::structureOf(a.as<const double>())
                                         : 0;
    return (found & MatrixStructure::Asymmetric) != 0;
  };
  const cv::Size size = host.type >= 0 ? cv::Size(host.bytes.cols, host.bytes.rows) : src.size();
  if (size.width != size.height || size.width > 3 || (host.type >= 0 && !differs(host))) return {};
  const cv::Mat matrix = detail::onHost(src, stream);
  return differs(HostArray(matrix)) ? matrix : cv::Mat();
}

bool overlaps(const GpuMat& a, const GpuMat& b) {
  return a.data < b.data + b.step * b.rows && b.data < a.data + a.step * a.rows;
}

// Solves for `b`, or if that is null, inverts. Returns nothing if the call must take the general
// way, which also names errors.
std::optional<bool> solveOnHost(const HostArray& a, const HostArray* b, cv::OutputArray dst,
                                bool normal, const Stream& stream) {
  const int rows = a.bytes.rows;
  const int order = a.bytes.cols;
  const int sides = b != nullptr ? b->bytes.cols : order;
  if ((a.type != CV_32F && a.type != CV_64F) || (normal ? rows < order : rows != order) ||
      (b != nullptr && !b->is(rows, sides, a.type)))
    return std::nullopt;
  if (1.0 * rows * order * (order + 6.0 * sides) > 6 * kLeastWorkForGpu &&
      stream.backend() != Backend::CPU)
    return std::nullopt;
  // Least squares may read its input again after it has written a solution.
  if (const HostArray x(dst); normal && x.bytes.data != nullptr &&
                              (x.bytes.data == a.bytes.data || x.bytes.data == b->bytes.data))
    return std::nullopt;
  const auto solveInto = [&](const HostArray& x) {
    return a.type == CV_32F ? solveAs<float>(a, b, x, normal) : solveAs<double>(a, b, x, normal);
  };
  if (const HostArray x(dst); x.is(order, sides, a.type)) return solveInto(x);
  if (!dst.isMat() || dst.fixedSize() || (dst.fixedType() && dst.type() != a.type))
    return std::nullopt;
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): it may be an input too
  const cv::Mat kept = dst.getMatRef();
  dst.create(order, sides, a.type);
  return solveInto(HostArray(dst));
}

// A column of the matrices' type, with one value for all or one for each.
GpuMat dampingFor(cv::InputArray damping, int count, int type, Stream& stream, const char* owner) {
  if (damping.empty()) return {};
  const std::string name = std::string(owner) + ": damping";
  cv::Mat converted;
  if (!detail::onDevice(damping)) {
    damping.getMat().convertTo(converted, type);
    converted = converted.reshape(0, static_cast<int>(converted.total()));
  }
  const Input input(converted.empty() ? damping : cv::_InputArray(converted), stream, name);
  const GpuMat& values = input.mat();
  require(values.type() == type, name, " is on the device, so it must have the matrices' type");
  require(values.cols == 1 && (values.rows == 1 || values.rows == count), name, " is ",
          detail::sizeText(values.size()), " but must be one value, or a column of ", count);
  // On the CPU the input shares `converted`, which ends here.
  return converted.empty() || stream.backend() == Backend::CUDA ? values : values.clone(stream);
}

struct Batch {
  const char* owner;
  const GpuMat& matrices;
  const GpuMat& sides;
  int count;
  bool isLeastSquares;
};

void solveAll(const Batch& batch, cv::OutputArray x, cv::OutputArray status, cv::InputArray damping,
              Damping kind, Stream& stream) {
  detail::requireRange(batch.owner, "kind", static_cast<int>(kind), 0, 1);
  const GpuMat& matrices = batch.matrices;
  if (matrices.empty()) {
    detail::releaseOutput(x);
    detail::releaseOutput(status);
    return;
  }
  const GpuMat lambdas = dampingFor(damping, batch.count, matrices.type(), stream, batch.owner);
  linalg::Status pivots(status, batch.count, stream, batch.owner);
  Result result(x, {batch.sides.cols, batch.count * matrices.cols}, matrices.type(), stream,
                (std::string(batch.owner) + ": x").c_str());
  const auto apart = [&](const GpuMat& input) {
    return batch.isLeastSquares && overlaps(input, result.mat()) ? input.clone(stream) : input;
  };
  const GpuMat left = apart(matrices);
  const GpuMat right = apart(batch.sides);
  withEngine(matrices.type(), stream, [&](const auto& engine, auto& context, auto zero) {
    using T = decltype(zero);
    engine.solveSystems(context,
                        {viewOf<const T>(left), viewOf<const T>(right), viewOf<T>(result.mat()),
                         pivots.view(), matrices.rows / batch.count, batch.isLeastSquares,
                         viewOf<const T>(lambdas), kind == Damping::Diagonal});
  });
  result.finish();
  pivots.finish("is not positive, or is only rounding noise");
}

}  // namespace

void findStructure(cv::InputArray src, cv::OutputArray structure, Stream& stream) {
  static_assert(linalg::kHasLower == MatrixStructure::HasLower &&
                linalg::kHasUpper == MatrixStructure::HasUpper &&
                linalg::kAsymmetric == MatrixStructure::Asymmetric);
  const Input matrices(src, stream, "findStructure: src");
  if (matrices.mat().empty()) return detail::releaseOutput(structure);
  Result result(structure, {1, matrices.batch()}, CV_32S, stream, "findStructure: structure");
  result.mat().setTo(0, stream);
  withEngine(matrices.mat().type(), stream, [&](const auto& engine, auto& context, auto zero) {
    engine.findStructure(context, viewOf<const decltype(zero)>(matrices.mat()),
                         viewOf<int>(result.mat()));
  });
  result.finish();
}

void solveBatch(cv::InputArray src, cv::InputArray rhs, cv::OutputArray x, cv::OutputArray status,
                cv::InputArray damping, Damping kind, Stream& stream) {
  const Input matrices(src, stream, "solveBatch: src");
  const Input sides(rhs, stream, "solveBatch: rhs");
  sides.requireRightSideOf(matrices);
  solveAll({"solveBatch", matrices.mat(), sides.mat(), matrices.batch(), false}, x, status, damping,
           kind, stream);
}

void leastSquaresBatch(cv::InputArray jacobians, cv::InputArray residuals, int count,
                       cv::OutputArray x, cv::OutputArray status, cv::InputArray damping,
                       Damping kind, Stream& stream) {
  const Input matrices(jacobians, stream, "leastSquaresBatch: jacobians");
  const Input sides(residuals, stream, "leastSquaresBatch: residuals");
  const GpuMat& all = matrices.mat();
  sides.requireRightSideOf(matrices);
  require(all.empty() || (count > 0 && all.rows % count == 0), "leastSquaresBatch: jacobians has ",
          all.rows, " rows, which do not make ", count, " matrices of one size");
  require(int64_t{count} * all.cols <= INT_MAX,
          "leastSquaresBatch: x would have 2^31 rows or more");
  solveAll({"leastSquaresBatch", all, sides.mat(), count, true}, x, status, damping, kind, stream);
}

bool solve(cv::InputArray src1, cv::InputArray src2, cv::OutputArray dst, int flags,
           Stream& stream) {
  require((flags & ~cv::DECOMP_NORMAL) == cv::DECOMP_CHOLESKY, "solve: flags is ", flags,
          " but must be DECOMP_CHOLESKY, alone or with DECOMP_NORMAL");
  const bool normal = (flags & cv::DECOMP_NORMAL) != 0;
  const HostArray rhs(src2);
  const HostArray host(src1);
  if (const cv::Mat small = normal ? cv::Mat() : smallAndAsymmetric(src1, host, stream);
      !small.empty() && src2.size() == cv::Size(1, small.rows) && src2.type() == small.type()) {
    cv::Mat x;
    const bool solved = cv::solve(small, detail::onHost(src2, stream), x, flags);
    detail::deliver(solved ? x : cv::Mat::zeros(small.rows, 1, small.type()), dst, stream,
                    "solve: dst");
    return solved;
  }
  if (const auto solved = solveOnHost(host, &rhs, dst, normal, stream)) return *solved;
  const Input matrix(src1, stream, "solve: src1");
  const Input sides(src2, stream, "solve: src2");
  const GpuMat& a = matrix.mat();
  sides.requireRightSideOf(matrix);
  if (!normal) matrix.requireSquare();
  require(a.rows >= a.cols, "solve: src1 has ", a.rows, " equations but ", a.cols, " unknowns");
  std::vector<int> status;
  solveAll({"solve", a, sides.mat(), 1, normal}, dst, status, cv::noArray(), {}, stream);
  return status.empty() || status[0] == 0;
}

double invert(cv::InputArray src, cv::OutputArray dst, int flags, Stream& stream) {
  require(flags == cv::DECOMP_CHOLESKY, "invert: flags is ", flags, " but must be DECOMP_CHOLESKY");
  const HostArray host(src);
  if (const cv::Mat small = smallAndAsymmetric(src, host, stream); !small.empty()) {
    cv::Mat inverse;
    const double result = cv::invert(small, inverse, flags);
    detail::deliver(inverse, dst, stream, "invert: dst");
    return result;
  }
  if (const auto solved = solveOnHost(host, nullptr, dst, false, stream)) return *solved ? 1 : 0;
  const Input matrix(src, stream, "invert: src");
  matrix.requireSquare();
  const GpuMat& a = matrix.mat();
  if (a.empty()) {
    detail::releaseOutput(dst);
    return 1;
  }
  std::vector<int> status;
  linalg::Status pivot(status, 1, stream, "invert");
  Result result(dst, a.size(), a.type(), stream, "invert: dst");
  withEngine(a.type(), stream, [&](const auto& engine, auto& context, auto zero) {
    using T = decltype(zero);
    engine.invertMatrix(context, viewOf<const T>(a), viewOf<T>(result.mat()), pivot.view());
  });
  result.finish();
  pivot.finish("");
  return status[0] == 0 ? 1 : 0;
}

}  // namespace annex
