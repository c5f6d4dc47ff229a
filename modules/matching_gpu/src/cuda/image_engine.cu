#include "cuda/cuda_executor.cuh"
#include "image_driver.hpp"

namespace annex::tensor {

std::vector<Partner> matchImagesOnGpu(Context& context, const ImageProblem& problem) {
  const detail::DeviceScope scope(context.device());
  return matchImageFeatures(cuda::CudaExecutor{context}, problem);
}

}  // namespace annex::tensor
