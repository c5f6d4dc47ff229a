// The library's own kernels in float. Each precision has a file, so that they compile side by side.
#include <annex/detail/optim/kernel.cuh>

#include "test_functions.hpp"

namespace annex::optim {

std::unique_ptr<Launcher<float>> launcherFor(const TestFunctor<float>& functor) {
  return std::make_unique<KernelLauncher<float, TestFunctor<float>, true>>(functor);
}

template <>
std::unique_ptr<Launcher<float>> batchLauncher() {
  return std::make_unique<KernelLauncher<float, Batched, true>>(Batched());
}

}  // namespace annex::optim
