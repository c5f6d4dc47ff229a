#include "dataset/pixel_tasks.hpp"

namespace annex::sfm {

std::unique_ptr<PixelWork> pixelWorkOnCpu(detail::Context& context) {
  return std::make_unique<PixelTasks<detail::CpuExecutor, detail::Context&>>(context);
}

}  // namespace annex::sfm
