// The three kinds of objective, as the driver sees them.
#pragma once

#include <annex/detail/optim/fused_function.hpp>
#include <annex/optim_gpu.hpp>

namespace annex::optim {

using namespace detail::optim;
using Function = cv::MinProblemSolver::Function;

constexpr int kMaxDims = 1 << 20;

// CV_32F or CV_64F.
int typeOf(const Function& function);

// Null if it is not fused, or has another precision.
template <typename T>
const Fused<T>* fusedOf(const Function& function) {
  return dynamic_cast<const Fused<T>*>(&function);
}

// Adapts any objective or constraint to batches of T. The callback refers to `function`, which must
// outlive it.
template <typename T>
BatchFunction::Callback callbackOf(const Function& function, Stream& stream,
                                   const std::string& owner);

// The values of a host or device array that has one row or one column.
std::vector<double> valuesOf(cv::InputArray array, const char* name);

// Uses no back end for a host array, so that a search on the CPU never starts CUDA.
cv::Mat onHost(cv::InputArray array);

}  // namespace annex::optim
