#include <annex/detail/cuda/graph.hpp>

namespace annex::detail {
namespace {

using UniqueGraph = std::unique_ptr<CUgraph_st, CudaDeleter<cudaGraphDestroy>>;

UniqueGraph capture(const std::function<void(cudaStream_t)>& enqueue) {
  // A stream of its own: the caller's may be the legacy stream, which cannot be captured.
  const UniqueStream stream = makeCudaStream();
  checkCuda(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeRelaxed),
            "recording a graph");
  cudaGraph_t graph = nullptr;
  try {
    enqueue(stream.get());
  } catch (...) {
    static_cast<void>(cudaStreamEndCapture(stream.get(), &graph));
    static_cast<void>(cudaGetLastError());
    const UniqueGraph unfinished(graph);
    throw;
  }
  checkCuda(cudaStreamEndCapture(stream.get(), &graph), "recording a graph");
  return UniqueGraph(graph);
}

bool isCapturing(cudaStream_t stream) {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  checkCuda(cudaStreamIsCapturing(stream, &status), "querying a stream");
  return status != cudaStreamCaptureStatusNone;
}

}  // namespace

void ReplayedGraph::run(cudaStream_t stream, const std::function<void(cudaStream_t)>& enqueue) {
  if (!ranBefore_ || isCapturing(stream)) {
    enqueue(stream);
    ranBefore_ = true;
    return;
  }
  if (!executable_) {
    cudaGraphExec_t executable = nullptr;
    checkCuda(cudaGraphInstantiateWithFlags(&executable, capture(enqueue).get(),
                                            cudaGraphInstantiateFlagUseNodePriority),
              "building a graph");
    executable_.reset(executable);
  }
  checkCuda(cudaGraphLaunch(executable_.get(), stream), "launching a graph");
}

void ReplayedGraph::reset() {
  executable_.reset();
  ranBefore_ = false;
}

}  // namespace annex::detail
