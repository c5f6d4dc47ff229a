#include "cpu/dense.hpp"

#include <algorithm>

#include <opencv2/core.hpp>

#include "cpu/strip.hpp"

#include <annex/detail/instruction_set.hpp>
#include <annex/detail/parallel_for.hpp>

namespace annex::linalg::cpu {
namespace {

using detail::divUp;
using detail::offsetOf;

// The inner dimension of the products, and the rows of one task, so that a strip stays in the L1
// cache and a task's rows in L2. Both are multiples of every width.
constexpr int kDepth = 192;
constexpr int kTaskRows = 96;

const InstructionSet& bestSet() {
#ifdef __x86_64__
  if (detail::cpuHas(detail::InstructionSet::Avx512)) return kAvx512;
  if (detail::cpuHas(detail::InstructionSet::Avx2)) return kAvx2;
#endif
  return kBaseline;
}

template <typename T>
const StripKernels<T>& bestKernels() {
  if constexpr (std::is_same_v<T, float>) {
    return bestSet().floats;
  } else {
    return bestSet().doubles;
  }
}

template <typename T>
class Scratch {
 public:
  explicit Scratch(size_t count) : buffer_(count + kAlignment) {}
  T* data() { return cv::alignPtr(buffer_.data(), kAlignment); }

 private:
  static constexpr int kAlignment = 64;
  cv::AutoBuffer<T, 2048> buffer_;
};

// Calls body(first, count) for parts of `total` items, on all threads if so many multiplications
// are worth waking them.
template <typename Body>
void forParts(int total, int part, double multiplications, Body body) {
  const auto run = [&](int first, int end) {
    for (int i = first; i < end; ++i) body(i * part, std::min(part, total - i * part));
  };
  const int parts = divUp(total, part);
  multiplications < 1e6 ? run(0, parts) : detail::parallelForRanges(parts, run, parts);
}

template <typename T>
ptrdiff_t strideOf(View<T> view) {
  return static_cast<ptrdiff_t>(view.step / sizeof(T));
}

// A blocked, right-looking factorisation. The rows of a panel are solved as strips, which then are
// the packed operand of the update too.
template <typename T>
class Factorization {
 public:
  explicit Factorization(View<T> matrix)
      : kernels_(bestKernels<T>()),
        a_(matrix),
        width_(kernels_.width),
        strips_(a_.rows <= kDepth ? offsetOf(a_.rows, width_)
                                  : offsetOf(detail::roundUp(a_.rows - kDepth, width_), kDepth)) {}

  int run() {
    for (int left = 0;; left += kDepth) {
      const int right = std::min(left + kDepth, a_.rows);
      for (int top = left; top < right; top += width_) {
        if (const int bad = factorRows(top, left); bad != 0) return top + bad;
      }
      const int below = a_.rows - right;
      if (below == 0) return 0;
      forParts(below, width_, 0.5 * below * kDepth * kDepth, [&](int first, int /*count*/) {
        divideRows(right + first, left, right, strips_.data() + offsetOf(first, kDepth));
      });
      // From the bottom, where the rows are longest.
      const int tasks = divUp(below, kTaskRows);
      forParts(tasks, 1, 0.5 * below * below * kDepth, [&](int task, int /*count*/) {
        const int fromEnd = task % 2 == 0 ? task / 2 : tasks - 1 - task / 2;
        update(right + (tasks - 1 - fromEnd) * kTaskRows, left);
      });
    }
  }

 private:
  Operand<T> operandAt(int y, int x) const { return {&a_(y, x), strideOf(a_), 1}; }
  int rowsFrom(int top) const { return std::min(width_, a_.rows - top); }

  void pack(int top, int left, int right, T* strip) const {
    const int rows = rowsFrom(top);
    if (rows < width_) std::fill_n(strip, offsetOf(right - left, width_), T{0});
    const T* corner = &a_(top, left);
    const ptrdiff_t stride = strideOf(a_);
    for (int lane = 0; lane < rows; ++lane) {
      for (int k = 0; k < right - left; ++k)
        strip[offsetOf(k, width_) + lane] = corner[lane * stride + k];
    }
  }

  void divideRows(int top, int left, int right, T* strip) const {
    pack(top, left, right, strip);
    kernels_.substitute(operandAt(left, left), strip, right - left);
    for (int lane = 0; lane < rowsFrom(top); ++lane) {
      T* row = &a_(top + lane, left);
      for (int k = 0; k < right - left; ++k) row[k] = strip[offsetOf(k, width_) + lane];
    }
  }

  // One strip of rows within the panel's diagonal block.
  int factorRows(int top, int left) {
    const int rows = rowsFrom(top);
    T* strip = strips_.data();
    T* corner = strip + offsetOf(top - left, width_);
    pack(top, top, top + rows, corner);
    if (top > left) {
      divideRows(top, left, top, strip);
      kernels_.subtract({corner, width_, rows, width_}, operandAt(top, left), strip, top - left);
    }
    const int bad = kernels_.factor(corner, rows);
    for (int lane = 0; lane < rows; ++lane) {
      T* row = &a_(top + lane, top);
      for (int k = 0; k < rows; ++k) row[k] = k <= lane ? corner[offsetOf(k, width_) + lane] : 0;
    }
    return bad;
  }

  // It also writes above the diagonal within each square that factorRows() later clears.
  void update(int top, int left) {
    const int bottom = std::min(top + kTaskRows, a_.rows);
    const T* strip = strips_.data();
    for (int x = left + kDepth; x < bottom; x += width_, strip += offsetOf(kDepth, width_)) {
      const int y = std::max(top, x);
      kernels_.subtract({&a_(y, x), strideOf(a_), bottom - y, rowsFrom(x)}, operandAt(y, left),
                        strip, kDepth);
    }
  }

  const StripKernels<T>& kernels_;
  View<T> a_;
  int width_;
  Scratch<T> strips_;
};

// Solves up to a strip's width of columns.
template <typename T>
void solveStrip(const StripKernels<T>& kernels, View<const T> factor, View<T> x, Passes passes) {
  const int order = factor.cols;
  const int width = kernels.width;
  Scratch<T> scratch(offsetOf(order, width));
  const auto lineOf = [&](int y) { return scratch.data() + offsetOf(y, width); };
  for (int y = 0; y < order; ++y)
    std::fill(std::copy_n(x.row(y), x.cols, lineOf(y)), lineOf(y + 1), T{0});
  if (passes.forward) kernels.substitute({factor.data, strideOf(factor), 1}, lineOf(0), order);
  // With rows and columns reversed, the transposed factor is a lower triangle too.
  if (passes.backward) {
    for (int y = 0; y < order / 2; ++y)
      std::swap_ranges(lineOf(y), lineOf(y + 1), lineOf(order - 1 - y));
    kernels.substitute({&factor(order - 1, order - 1), -1, -strideOf(factor)}, lineOf(0), order);
  }
  for (int y = 0; y < order; ++y)
    std::copy_n(lineOf(passes.backward ? order - 1 - y : y), x.cols, x.row(y));
}

}  // namespace

template <typename T>
int Dense<T>::factor(View<T> matrix) {
  return Factorization<T>(matrix).run();
}

template <typename T>
void Dense<T>::solve(View<const T> factor, View<T> x, Passes passes) {
  const StripKernels<T>& kernels = bestKernels<T>();
  const int order = factor.cols;
  if (x.cols > 2) {
    return forParts(x.cols, kernels.width, 1.0 * order * order * x.cols, [&](int first, int cols) {
      solveStrip<T>(kernels, factor, {x.data + first, x.step, order, cols}, passes);
    });
  }
  Scratch<T> scratch(order);
  T* column = scratch.data();
  for (int col = 0; col < x.cols; ++col) {
    for (int y = 0; y < order; ++y) column[y] = x(y, col);
    if (passes.forward) kernels.forward({factor.data, strideOf(factor), 1}, column, order);
    if (passes.backward) kernels.backward({factor.data, strideOf(factor), 1}, column, order);
    for (int y = 0; y < order; ++y) x(y, col) = column[y];
  }
}

// The lower triangle's columns from `first` on depend only on the factor's corner from there.
template <typename T>
void Dense<T>::invert(View<const T> factor, View<T> inverse) {
  const StripKernels<T>& kernels = bestKernels<T>();
  const int order = factor.cols;
  forParts(order, kernels.width, 1.0 * order * order * order / 3, [&](int first, int cols) {
    const int rest = order - first;
    const View<T> x{&inverse(first, first), inverse.step, rest, cols};
    for (int y = 0; y < rest; ++y) {
      for (int col = 0; col < cols; ++col) x(y, col) = y == col ? 1 : 0;
    }
    solveStrip<T>(kernels, {&factor(first, first), factor.step, rest, rest}, x, {});
    for (int y = 1; y < rest; ++y) {
      for (int col = 0; col < std::min(y, cols); ++col) inverse(first + col, first + y) = x(y, col);
    }
  });
}

template <typename T>
void Dense<T>::crossProduct(View<const T> a, View<const T> b, View<T> out) {
  const StripKernels<T>& kernels = bestKernels<T>();
  const int width = kernels.width;
  forParts(b.cols, width, 1.0 * a.rows * a.cols * b.cols, [&](int first, int cols) {
    Scratch<T> scratch(offsetOf(std::min(kDepth, a.rows), width));
    for (int y = 0; y < out.rows; ++y) std::fill_n(&out(y, first), cols, T{0});
    for (int top = 0; top < a.rows; top += kDepth) {
      const int depth = std::min(kDepth, a.rows - top);
      for (int k = 0; k < depth; ++k) {
        const T* row = &b(top + k, first);
        T* line = scratch.data() + offsetOf(k, width);
        std::fill(std::transform(row, row + cols, line, std::negate()), line + width, T{0});
      }
      kernels.subtract({&out(0, first), strideOf(out), out.rows, cols},
                       {a.row(top), 1, strideOf(a)}, scratch.data(), depth);
    }
  });
}

template struct Dense<float>;
template struct Dense<double>;

}  // namespace annex::linalg::cpu
