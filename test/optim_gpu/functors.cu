#include "optim_gpu/functors.hpp"

#include <annex/optim_functor.hpp>

namespace annex::test {
namespace {

struct Farthest {
  const double* centre;

  ANNEX_HD double operator()(const double* x, int dims) const {
    double most = 0;
    for (int d = 0; d < dims; ++d) most = fmax(most, fabs(x[d] - centre[d]));
    return most;
  }
};

#ifdef __CUDACC__
struct FarthestOnDevice {
  const double* centre;

  __device__ float operator()(const float* x, int dims, Team team) const {
    float most = 0;
    for (int d = team.rank(); d < dims; d += team.size())
      most = fmaxf(most, fabsf(x[d] - static_cast<float>(centre[d])));
    return team.reduce(most, [](float a, float b) { return fmaxf(a, b); });
  }
};
#endif

}  // namespace

cv::Ptr<Function> farthestFrom(const GpuMat& centre) {
  return makeFunction<double>(centre.cols, Farthest{centre.ptr<double>()});
}

cv::Ptr<Function> farthestFromOnDevice([[maybe_unused]] const GpuMat& centre) {
#ifdef __CUDACC__
  return makeDeviceFunction<float>(centre.cols, FarthestOnDevice{centre.ptr<double>()});
#else
  return nullptr;
#endif
}

}  // namespace annex::test
