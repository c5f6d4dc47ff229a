// One whole system in host memory, from the matrix to the solution.
#pragma once

#include "items.hpp"

namespace annex::linalg::cpu {

// Solves system `index` and returns its status, without writing that.
template <typename T>
int solveSystem(const Systems<T>& systems, int index);

// Returns 0 or the first pivot that is noise; `inverse` is then 0. It may be the matrix.
template <typename T>
int invertMatrix(View<const T> matrix, View<T> inverse);

// The flags of structure.hpp.
template <typename T>
int structureOf(View<const T> a);

}  // namespace annex::linalg::cpu
