// Objectives as users write them.
#pragma once

#include <annex/optim_gpu.hpp>

namespace annex::test {

using Function = cv::MinProblemSolver::Function;

class HostFunction final : public Function {
 public:
  HostFunction(int dims, std::function<double(const double*)> body)
      : dims_(dims), body_(std::move(body)) {}
  int getDims() const override { return dims_; }
  double calc(const double* x) const override { return body_(x); }

 private:
  int dims_;
  std::function<double(const double*)> body_;
};

// The largest distance from `centre` in any dimension, by a thread each, in double.
cv::Ptr<Function> farthestFrom(const GpuMat& centre);
// The same in float, for the GPU alone and by a team each; null without CUDA.
cv::Ptr<Function> farthestFromOnDevice(const GpuMat& centre);

}  // namespace annex::test
