// A worker is one GPU, or one machine's CPU, in this process or another. What it returns depends
// only on the request, so a database does not depend on how the work was shared.
#pragma once

#include <functional>
#include <memory>

#include <annex/detail/ranks.hpp>

#include "plan.hpp"
#include "types.hpp"

namespace annex::collection {

// Reads an image's features from the database.
using FeatureSource = std::function<Features(const Image&)>;

struct Capacity {
  Backend backend;
  // How many threads should call extract() or match(). Each passes its number.
  int extractingThreads;
  int matchingThreads;
  int pairsPerTask;
  int cachedImages;
};

// All calls of extract() end before the first of match().
class Worker {
 public:
  Worker() = default;
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  virtual ~Worker() = default;

  virtual Capacity capacity() const = 0;
  // `jpegBytes` is this worker's share of all JPEG files to be read.
  virtual Extraction extract(int thread, const Photo& photo, uint64_t jpegBytes) = 0;
  virtual std::vector<PairResult> match(int thread, const MatchTask& task,
                                        const FeatureSource& source) = 0;
};

// `device` is -1 for the CPU. `sharing` workers of this process share the host's memory and cores.
std::unique_ptr<Worker> makeLocalWorker(const CollectionOptions& options, int device, int sharing);

// On rank 0, stands for the worker that another rank passes to serve().
std::unique_ptr<Worker> makeRemoteWorker(detail::Ranks& ranks, int rank);
// Returns when rank 0 has destroyed its stand-in.
void serve(detail::Ranks& ranks, Worker& worker);

inline Stream streamOn(int device) {
  return Stream(device < 0 ? Backend::CPU : Backend::CUDA, device);
}

}  // namespace annex::collection
