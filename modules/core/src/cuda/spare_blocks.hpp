#pragma once

#include <cstddef>
#include <map>
#include <mutex>
#include <vector>

#include <cuda_runtime_api.h>

namespace annex::detail {

// The last small block that each stream of a GPU has freed. A short call that is repeated asks for
// the same size again, and the driver's pool takes as long to answer as a kernel takes to launch.
// Work on the stream may still use the block, so only that stream can have it back. Whoever gets a
// block from here must use it or free it.
class SpareBlocks {
 public:
  static constexpr size_t kMostBytes = size_t{4} << 20;

  // Null unless the stream's spare has this size.
  void* take(cudaStream_t stream, size_t bytes);
  // Returns the spare that it replaces, or null.
  void* keep(cudaStream_t stream, void* memory, size_t bytes);
  // Call this before the stream is destroyed. Returns its spare, or null.
  void* forget(cudaStream_t stream);
  // The spares of the streams that have finished their work, which any stream may free.
  std::vector<void*> takeUnused();

 private:
  struct Spare {
    void* memory = nullptr;
    size_t bytes = 0;
  };

  std::mutex mutex_;
  std::map<cudaStream_t, Spare> spares_;
};

}  // namespace annex::detail
