// The GPU's executor; see ../executor.hpp. Its device must be current.
#pragma once

#include <annex/detail/cuda/launch.cuh>
#include <annex/detail/cuda/warp.cuh>
#include <annex/detail/executor.hpp>

namespace annex::detail {

constexpr int kTaskThreads = 128;

template <typename Body>
__global__ void __launch_bounds__(kTaskThreads) threadsKernel(int count, Body body) {
  awaitPreviousKernel();
  admitNextKernel();
  const int i = static_cast<int>(blockIdx.x) * kTaskThreads + threadIndex();
  if (i < count) body(i);
}

template <typename Body>
__global__ void __launch_bounds__(kTaskThreads) teamsKernel(int count, Body body) {
  awaitPreviousKernel();
  admitNextKernel();
  const int i = static_cast<int>(blockIdx.x) * (kTaskThreads / kWarpSize) + warpIndex();
  if (i < count) body(Team(), i);
}

template <int Threads, typename Body>
__global__ void __launch_bounds__(Threads) groupsKernel(Body body) {
  awaitPreviousKernel();
  admitNextKernel();
  body(ThreadGroup<Threads>(), static_cast<int>(blockIdx.x));
}

template <typename Body>
__global__ void __launch_bounds__(kWholeGroupThreads) groupKernel(Body body) {
  awaitPreviousKernel();
  admitNextKernel();
  body(WholeGroup());
}

struct CudaExecutor {
  template <typename Body>
  void forEach(int count, Body body) const {
    if (count > 0)
      launch(threadsKernel<Body>, {dim3(divUp(count, kTaskThreads)), kTaskThreads}, stream(), count,
             body);
  }

  template <typename Body>
  void forEachTeam(int count, Body body) const {
    if (count > 0)
      launch(teamsKernel<Body>, {dim3(divUp(count, kTaskThreads / kWarpSize)), kTaskThreads},
             stream(), count, body);
  }

  template <int Threads, typename Body>
  void forEachGroup(int count, Body body) const {
    if (count > 0) launch(groupsKernel<Threads, Body>, {dim3(count), Threads}, stream(), body);
  }

  template <typename Body>
  void once(Body body) const {
    launch(groupKernel<Body>, {1, kWholeGroupThreads}, stream(), body);
  }

  __device__ static void addAtomically(float* sum, float term) { atomicAdd(sum, term); }

  cudaStream_t stream() const { return cudaStreamOf(context); }

  Context& context;
};

}  // namespace annex::detail
