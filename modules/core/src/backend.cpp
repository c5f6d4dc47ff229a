#include <atomic>
#include <cstdlib>
#include <string>

#include <annex/core.hpp>
#include <annex/detail/error.hpp>

#include "backends.hpp"

namespace annex {
namespace {

const detail::CudaProbe& cudaProbe() {
  static const detail::CudaProbe probe = detail::probeCuda();
  return probe;
}

Backend backendFromEnvironment() {
  const char* variable = std::getenv("ANNEX_BACKEND");
  const std::string name = cv::toLowerCase(variable == nullptr ? "" : variable);
  if (name.empty()) return cudaProbe().devices > 0 ? Backend::CUDA : Backend::CPU;
  if (name == "cpu") return Backend::CPU;
  detail::require(name == "cuda", "ANNEX_BACKEND is '", variable, "' but must be 'cuda' or 'cpu'");
  detail::requireCuda();
  return Backend::CUDA;
}

// Not one atomic std::optional, for which Clang needs libatomic.
std::atomic<bool> isChosen = false;
std::atomic<Backend> chosenBackend = Backend::CPU;

}  // namespace

void detail::requireCuda() {
  if (cudaProbe().devices == 0) {
    raise(Failure::NoGpu, "the CUDA back end was asked for, but " + cudaProbe().problem);
  }
}

Backend getDefaultBackend() {
  if (isChosen) return chosenBackend;
  static const Backend fromEnvironment = backendFromEnvironment();
  return fromEnvironment;
}

void setDefaultBackend(Backend backend) {
  if (backend == Backend::CUDA) detail::requireCuda();
  chosenBackend = backend;
  isChosen = true;
}

int getCudaEnabledDeviceCount() { return cudaProbe().devices; }

std::string getCudaUnavailableReason() { return cudaProbe().problem; }

}  // namespace annex
