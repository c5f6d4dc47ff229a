#pragma once

#include <functional>
#include <memory>

#include <annex/detail/cuda/runtime.hpp>
#include <annex/export.hpp>

namespace annex::detail {

// Replays a fixed sequence of launches as a CUDA graph. The graph is built on the second run, so
// that work which never repeats does not pay for one.
class ANNEX_API ReplayedGraph {
 public:
  // `enqueue` must make the same launches every time, until reset().
  void run(cudaStream_t stream, const std::function<void(cudaStream_t)>& enqueue);
  void reset();

 private:
  std::unique_ptr<CUgraphExec_st, CudaDeleter<cudaGraphExecDestroy>> executable_;
  bool ranBefore_ = false;
};

}  // namespace annex::detail
