#include <annex/detail/cuda/executor.cuh>

#include "engine.hpp"

namespace annex::bundle {

std::unique_ptr<Engine> makeCudaEngine(detail::Context& context, const Input& input) {
  return makeEngine(detail::CudaExecutor{context}, input);
}

}  // namespace annex::bundle
