#include "core/sums.hpp"

#include <annex/detail/cuda/executor.cuh>

namespace annex::test {

std::vector<double> harmonicSumsOnGpu(detail::Context& context,
                                      const std::vector<uint32_t>& starts) {
  return harmonicSums(detail::CudaExecutor{context}, starts);
}

}  // namespace annex::test
