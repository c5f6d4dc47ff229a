// What each back end gives to the rest of core.
#pragma once

#include <memory>
#include <string>

#include <annex/core.hpp>
#include <annex/detail/context.hpp>

namespace annex::detail {

std::shared_ptr<Context> makeCpuContext();

// Throws, naming the cause, if CUDA cannot be used.
void requireCuda();

struct CudaProbe {
  int devices = 0;
  std::string problem;  // why there are none
};

#ifdef ANNEX_WITH_CUDA
CudaProbe probeCuda();
int currentCudaDevice();
DeviceInfo describeCudaDevice(int device);
std::shared_ptr<Context> makeCudaContext(int device);
std::shared_ptr<Context> wrapCudaStream(void* stream);
#else
// requireCuda() throws before any of the others is reached.
inline CudaProbe probeCuda() { return {0, "cvannex was built without CUDA (ANNEX_WITH_CUDA=OFF)"}; }
inline int currentCudaDevice() { return -1; }
inline DeviceInfo describeCudaDevice(int /*device*/) { return {}; }
inline std::shared_ptr<Context> makeCudaContext(int /*device*/) { return nullptr; }
inline std::shared_ptr<Context> wrapCudaStream(void* /*stream*/) { return nullptr; }
#endif

}  // namespace annex::detail
