// The library's own kernels in double. Each precision has a file, so that they compile side by
// side.
#include <annex/detail/optim/kernel.cuh>

#include "test_functions.hpp"

namespace annex::optim {

std::unique_ptr<Launcher<double>> launcherFor(const TestFunctor<double>& functor) {
  return std::make_unique<KernelLauncher<double, TestFunctor<double>, true>>(functor);
}

template <>
std::unique_ptr<Launcher<double>> batchLauncher() {
  return std::make_unique<KernelLauncher<double, Batched, true>>(Batched());
}

}  // namespace annex::optim
