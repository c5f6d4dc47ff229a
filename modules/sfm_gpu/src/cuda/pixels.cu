#include <annex/detail/cuda/executor.cuh>

#include "dataset/pixel_tasks.hpp"

namespace annex::sfm {

struct ScopeOfContext : detail::DeviceScope {
  explicit ScopeOfContext(const detail::Context& context) : DeviceScope(context.device()) {}
};

std::unique_ptr<PixelWork> pixelWorkOnGpu(detail::Context& context) {
  return std::make_unique<PixelTasks<detail::CudaExecutor, ScopeOfContext>>(context);
}

}  // namespace annex::sfm
