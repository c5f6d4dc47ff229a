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

// For any function that is not fused. The result refers to it.
BatchFunction::Callback callbackOf(const Function& function);

// A host or device array of one row or column.
std::vector<double> valuesOf(cv::InputArray array, const char* name);

}  // namespace annex::optim
