#include <annex/detail/cuda/runtime.hpp>
#include <annex/detail/error.hpp>

#include "backends.hpp"

namespace annex::detail {

CudaProbe probeCuda() {
  int devices = 0;
  const cudaError_t status = cudaGetDeviceCount(&devices);
  if (status != cudaSuccess) {
    static_cast<void>(cudaGetLastError());
    if (status == cudaErrorInsufficientDriver) {
      return {0, concat("there is no NVIDIA driver for CUDA ", CUDART_VERSION / 1000)};
    }
    return {0, concat("no GPU can be used (", cudaGetErrorString(status), ")")};
  }
  const int major = deviceAttribute(cudaDevAttrComputeCapabilityMajor);
  const int minor = deviceAttribute(cudaDevAttrComputeCapabilityMinor);
  if (major * 10 + minor < 75) {
    return {0, concat("the GPU has compute capability ", major, ".", minor, " and 7.5 is needed")};
  }
  if (deviceAttribute(cudaDevAttrMemoryPoolsSupported) == 0) {
    return {0, "the GPU's driver does not support memory pools"};
  }
  return {devices, ""};
}

int currentCudaDevice() {
  int device = 0;
  checkCuda(cudaGetDevice(&device), "reading the current device");
  return device;
}

DeviceInfo describeCudaDevice(int device) {
  const DeviceScope scope(device);
  cudaDeviceProp properties{};
  checkCuda(cudaGetDeviceProperties(&properties, device), "reading the device's properties");
  DeviceInfo info{properties.name, properties.multiProcessorCount, properties.major,
                  properties.minor};
  checkCuda(cudaMemGetInfo(&info.freeMemory, &info.totalMemory), "reading the free memory");
  return info;
}

}  // namespace annex::detail
