// The CUDA back end: one launch for each kind of model, and one for the verdicts.
#include "cuda/fit_kernel.cuh"
#include "models/transfer.hpp"
#include "verdict.hpp"

namespace annex::geometry {
namespace {

// A block per pair.
__global__ void __launch_bounds__(kThreads) verdictKernel(const __grid_constant__ VerdictJob job) {
  detail::awaitPreviousKernel();
  ModelSelector(job, static_cast<int>(blockIdx.x)).run();
}

}  // namespace

void runOnGpu(detail::Context& context, const FitJob& job) {
  const detail::DeviceScope scope(context.device());
  cudaStream_t stream = detail::cudaStreamOf(context);
  if (job.kind == Kind::Homography) launchFit<Homography, 3>(job, stream);
  if (job.kind == Kind::Affine) launchFit<Affine, 4>(job, stream);
  if (job.kind == Kind::Similarity) launchFit<Similarity, 4>(job, stream);
  if (job.kind == Kind::Fundamental) fitFundamental(job, stream);
  if (job.kind == Kind::Essential) fitEssential(job, stream);
}

void runOnGpu(detail::Context& context, const VerdictJob& job) {
  const detail::DeviceScope scope(context.device());
  detail::launch(verdictKernel, {dim3(job.batch.pairs.rows), kThreads},
                 detail::cudaStreamOf(context), job);
}

}  // namespace annex::geometry
