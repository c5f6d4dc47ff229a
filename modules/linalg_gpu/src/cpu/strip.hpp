// The CPU's inner loops. A strip is a few vectors' worth of rows or columns of a matrix, packed so
// that each lane of the vectors has one of them. It is `depth` lines of `width` values.
#pragma once

#include <cstddef>

namespace annex::linalg::cpu {

// A matrix whose steps, in elements, can transpose or reverse it.
template <typename T>
struct Operand {
  const T* data;
  ptrdiff_t rowStep;
  ptrdiff_t colStep;
};

template <typename T>
struct Target {
  T* data;
  ptrdiff_t rowStep;
  int rows;
  int cols;  // at most a strip's width
};

template <typename T>
struct StripKernels {
  int width;
  // target -= left * strip
  void (*subtract)(const Target<T>& target, const Operand<T>& left, const T* strip, int depth);
  // strip = lower^-1 * strip
  void (*substitute)(const Operand<T>& lower, T* strip, int depth);
  // Factors a square strip whose lines are the matrix's columns. Returns 0 or the bad pivot.
  int (*factor)(T* strip, int depth);
  // The two passes for one right-hand side, along the rows of the factor.
  void (*forward)(const Operand<T>& lower, T* x, int order);
  void (*backward)(const Operand<T>& lower, T* x, int order);
};

struct InstructionSet {
  StripKernels<float> floats;
  StripKernels<double> doubles;
};

extern const InstructionSet kBaseline;
extern const InstructionSet kAvx2;
extern const InstructionSet kAvx512;

}  // namespace annex::linalg::cpu
