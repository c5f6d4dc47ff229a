#pragma once

#include <cstddef>
#include <utility>

#include <cuda_runtime.h>

#include <annex/detail/cuda/runtime.hpp>

namespace annex::detail {

struct LaunchShape {
  dim3 blocks;
  dim3 threads;
  size_t sharedBytes = 0;
};

constexpr int kFlatThreads = 256;

// A thread per item. The kernel finds its own by globalIndex().
inline LaunchShape threadsFor(size_t count) {
  return {dim3(static_cast<unsigned>(divUp<size_t>(count, kFlatThreads))), kFlatThreads};
}

__device__ __forceinline__ size_t globalIndex() {
  return static_cast<size_t>(blockIdx.x) * blockDim.x + threadIdx.x;
}

// The first call of every kernel that launch() starts. On Hopper and later the blocks are placed
// while the previous kernel drains, which hides the launch latency; here they wait for its results.
__device__ __forceinline__ void awaitPreviousKernel() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// Lets the next kernel's blocks be placed at once instead of as this kernel ends.
__device__ __forceinline__ void admitNextKernel() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

template <typename... Parameters, typename... Arguments>
void launch(void (*kernel)(Parameters...), const LaunchShape& shape, cudaStream_t stream,
            Arguments&&... arguments) {
  const cudaFuncAttributes& compiled = attributesOf(reinterpret_cast<const void*>(kernel));
  if (shape.sharedBytes > static_cast<size_t>(compiled.maxDynamicSharedSizeBytes)) {
    // Always the most, so that no thread lowers what another has just raised.
    const int most = deviceAttribute(cudaDevAttrMaxSharedMemoryPerBlockOptin) -
                     static_cast<int>(compiled.sharedSizeBytes);
    checkCuda(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most),
              "reserving shared memory");
  }
  cudaLaunchAttribute early{};
  early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  early.val.programmaticStreamSerializationAllowed = 1;
  // Code built from older PTX has no wait in it, and graphs hold such launches since CUDA 12.3.
  const unsigned attributes = compiled.ptxVersion >= 90 && CUDART_VERSION >= 12030 ? 1 : 0;
  const cudaLaunchConfig_t config{shape.blocks, shape.threads, shape.sharedBytes,
                                  stream,       &early,        attributes};
  checkCuda(cudaLaunchKernelEx(&config, kernel, std::forward<Arguments>(arguments)...),
            "launching a kernel");
}

}  // namespace annex::detail
