#include "core/sums.hpp"

#include <annex/detail/cuda/executor.cuh>

namespace annex::test {

std::vector<double> harmonicSumsOnGpu(detail::Context& context, int count,
                                      const std::vector<uint32_t>& starts) {
  const detail::CudaExecutor exec{context};
  return count == 1 ? harmonicSums<1>(exec, starts) : harmonicSums<kManySums>(exec, starts);
}

}  // namespace annex::test
