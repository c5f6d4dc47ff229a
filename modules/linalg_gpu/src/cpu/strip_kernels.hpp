// The bodies of StripKernels, which each strip_*.cpp compiles with its own instruction set. They
// call no inline function from another header, because the linker could then pick this copy for all
// callers.
#pragma once

#include "cpu/strip.hpp"

namespace annex::linalg::cpu {
namespace {

// A product keeps kRows x kVectors sums in registers.
#if defined(__AVX512F__)
constexpr int kVectorBytes = 64;
constexpr int kRows = 8;
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32;
constexpr int kRows = 4;
#else
constexpr int kVectorBytes = 16;
constexpr int kRows = 3;
#endif
constexpr int kVectors = 3;

template <typename T>
struct Strip {
  using Vector [[gnu::vector_size(kVectorBytes)]] = T;
  static constexpr ptrdiff_t kLanes = kVectorBytes / sizeof(T);
  static constexpr ptrdiff_t kWidth = kVectors * kLanes;

  // The rows of a matrix have any alignment.
  static Vector at(const T* values) {
    Vector vector;
    __builtin_memcpy(&vector, values, sizeof vector);
    return vector;
  }
  static void put(T* values, Vector vector) { __builtin_memcpy(values, &vector, sizeof vector); }

  template <int Rows>
  [[gnu::always_inline]] static void multiply(const Operand<T>& left, const T* strip, int depth,
                                              Vector (&sums)[Rows][kVectors]) {
    const T* column = left.data;
#pragma GCC unroll 2
    for (int k = 0; k < depth; ++k, column += left.colStep, strip += kWidth) {
#pragma GCC unroll 8
      for (int i = 0; i < Rows; ++i) {
        const T factor = column[i * left.rowStep];
#pragma GCC unroll 3
        for (int v = 0; v < kVectors; ++v) sums[i][v] += factor * at(strip + v * kLanes);
      }
    }
  }

  // Of one line: line -= factor * other.
  static void subtractLine(T* line, T factor, const T* other) {
#pragma GCC unroll 3
    for (int v = 0; v < kVectors; ++v)
      put(line + v * kLanes, at(line + v * kLanes) - factor * at(other + v * kLanes));
  }
  static void scaleLine(T* line, T factor) {
#pragma GCC unroll 3
    for (int v = 0; v < kVectors; ++v) put(line + v * kLanes, at(line + v * kLanes) * factor);
  }

  template <int Rows>
  static void subtractRows(T* target, ptrdiff_t step, const Operand<T>& left, const T* strip,
                           int depth) {
    for (int i = 0; i < Rows; ++i) {
      for (int v = 0; v < kVectors; ++v) __builtin_prefetch(target + i * step + v * kLanes, 1);
    }
    Vector sums[Rows][kVectors] = {};
    multiply(left, strip, depth, sums);
#pragma GCC unroll 8
    for (int i = 0; i < Rows; ++i) {
#pragma GCC unroll 3
      for (int v = 0; v < kVectors; ++v)
        put(target + i * step + v * kLanes, at(target + i * step + v * kLanes) - sums[i][v]);
    }
  }

  template <int Rows>
  static void subtractAt(int y, const Target<T>& target, const Operand<T>& left, const T* strip,
                         int depth) {
    const Operand<T> rows{left.data + y * left.rowStep, left.rowStep, left.colStep};
    T* corner = target.data + y * target.rowStep;
    if (target.cols == kWidth)
      return subtractRows<Rows>(corner, target.rowStep, rows, strip, depth);
    T whole[Rows * kWidth] = {};
    subtractRows<Rows>(whole, kWidth, rows, strip, depth);
    for (int i = 0; i < Rows; ++i) {
      for (int x = 0; x < target.cols; ++x) corner[i * target.rowStep + x] += whole[i * kWidth + x];
    }
  }

  static void subtract(const Target<T>& target, const Operand<T>& left, const T* strip, int depth) {
    int y = 0;
    for (; y + kRows <= target.rows; y += kRows) subtractAt<kRows>(y, target, left, strip, depth);
    for (; y < target.rows; ++y) subtractAt<1>(y, target, left, strip, depth);
  }

  static void substitute(const Operand<T>& lower, T* strip, int depth) {
    for (int top = 0; top < depth; top += kRows) {
      const int rows = depth - top < kRows ? depth - top : kRows;
      const T* first = lower.data + top * lower.rowStep;
      subtract({strip + top * kWidth, kWidth, rows, kWidth}, {first, lower.rowStep, lower.colStep},
               strip, top);
      for (int y = top; y < top + rows; ++y) {
        const T* row = lower.data + y * lower.rowStep;
        for (int x = top; x < y; ++x)
          subtractLine(strip + y * kWidth, row[x * lower.colStep], strip + x * kWidth);
        scaleLine(strip + y * kWidth, 1 / row[y * lower.colStep]);
      }
    }
  }

  static int factor(T* strip, int depth) {
    for (int k = 0; k < depth; ++k) {
      T* line = strip + k * kWidth;
      subtractRows<1>(line, 0, {strip + k, 0, kWidth}, strip, k);
      const auto root = static_cast<T>(__builtin_sqrt(line[k]));
      if (!(root > 0) || __builtin_isinf(root) != 0) {
        line[k] = __builtin_nanf("");
        return k + 1;
      }
      scaleLine(line, 1 / root);
      line[k] = root;
    }
    return 0;
  }

  static T dot(const T* a, const T* b, int count) {
    Vector sums[2] = {};
    int i = 0;
    for (; i + 2 * kLanes <= count; i += 2 * kLanes) {
      sums[0] += at(a + i) * at(b + i);
      sums[1] += at(a + i + kLanes) * at(b + i + kLanes);
    }
    T sum = 0;
    for (int lane = 0; lane < kLanes && i > 0; ++lane) sum += sums[0][lane] + sums[1][lane];
    for (; i < count; ++i) sum += a[i] * b[i];
    return sum;
  }

  static void forward(const Operand<T>& lower, T* x, int order) {
    for (int y = 0; y < order; ++y) {
      const T* row = lower.data + y * lower.rowStep;
      x[y] = (x[y] - dot(row, x, y)) / row[y];
    }
  }

  static void backward(const Operand<T>& lower, T* x, int order) {
    for (int y = order - 1; y >= 0; --y) {
      const T* row = lower.data + y * lower.rowStep;
      const T solved = x[y] /= row[y];
      int i = 0;
      for (; i + kLanes <= y; i += kLanes) put(x + i, at(x + i) - solved * at(row + i));
      for (; i < y; ++i) x[i] -= solved * row[i];
    }
  }

  static constexpr StripKernels<T> kKernels{kWidth, subtract, substitute,
                                            factor, forward,  backward};
};

constexpr InstructionSet kThisSet{Strip<float>::kKernels, Strip<double>::kKernels};

}  // namespace
}  // namespace annex::linalg::cpu
