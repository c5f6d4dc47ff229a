#pragma once

#include "cuda/kernels.hpp"
#include "engine.hpp"

namespace annex::linalg::cuda {

// Chooses the kernels for the size, and enqueues them.
template <typename T>
void factorBatch(Context& context, const Batch<T>& batch, const CholeskyOptions& options);

}  // namespace annex::linalg::cuda
