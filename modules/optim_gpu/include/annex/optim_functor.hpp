/// @file
/// Runs your own objective on the GPU, among the optimisers' kernels. Include this in a .cu file;
/// under a plain C++ compiler the objective serves the CPU back end only. Compile it anew for each
/// release.
///
/// A functor is copied by value, and may point to its own data in the back end's memory. It has one
/// of these two operators, where T is float or double:
///
///     ANNEX_HD T operator()(const T* x, int dims) const;                    // a thread each
///     ANNEX_HD T operator()(const T* x, int dims, annex::Team team) const;  // a team each
#pragma once

#include <annex/detail/optim/fused_function.hpp>
#include <annex/optim_gpu.hpp>

// One functor may be used in both .cu and .cpp files, and the linker must keep the two apart.
#ifdef __CUDACC__
#include <annex/detail/optim/kernel.cuh>
#define ANNEX_HAS_KERNELS true
#else
#define ANNEX_HAS_KERNELS false
#endif

namespace annex {
namespace detail::optim {

template <typename T, typename Functor, bool OnHost, bool HasKernels>
class FunctorFunction final : public cv::MinProblemSolver::Function, public Fused<T> {
 public:
  FunctorFunction(int dims, const Functor& functor) : dims_(dims), functor_(functor) {}

  int getDims() const override { return dims_; }
  double calc(const double* x) const override {
    return evaluate(std::vector<T>(x, x + dims_).data());
  }

  T evaluate([[maybe_unused]] const T* x) const override {
    if constexpr (!OnHost) {
      CV_Error(cv::Error::StsBadArg,
               "an objective from makeDeviceFunction needs the CUDA back end");
    } else if constexpr (kTakesTeam<T, Functor>) {
      return functor_(x, dims_, Team());
    } else {
      return functor_(x, dims_);
    }
  }

  std::unique_ptr<Launcher<T>> launcher(Stream&) const override {
#ifdef __CUDACC__
    return std::make_unique<KernelLauncher<T, Functor, kTakesTeam<T, Functor>>>(functor_);
#else
    CV_Error(cv::Error::StsBadArg, "on the CUDA back end, makeFunction must be compiled by nvcc");
#endif
  }

 private:
  int dims_;
  Functor functor_;
};

}  // namespace detail::optim

/// An objective for both back ends. The CPU calls it from several threads at once.
template <typename T, typename Functor, bool HasKernels = ANNEX_HAS_KERNELS>
cv::Ptr<cv::MinProblemSolver::Function> makeFunction(int dims, const Functor& functor) {
  return cv::makePtr<detail::optim::FunctorFunction<T, Functor, true, HasKernels>>(dims, functor);
}

#ifdef __CUDACC__
/// The same for a functor whose operator is only `__device__`.
template <typename T, typename Functor>
cv::Ptr<cv::MinProblemSolver::Function> makeDeviceFunction(int dims, const Functor& functor) {
  return cv::makePtr<detail::optim::FunctorFunction<T, Functor, false, true>>(dims, functor);
}
#endif

}  // namespace annex

#undef ANNEX_HAS_KERNELS
