// Checks the options, and starts the workers.
#include <annex/detail/error.hpp>

#include "job.hpp"

namespace annex {

using namespace collection;

CollectionMatcher::CollectionMatcher(CollectionOptions options) : options_(std::move(options)) {
  const char* owner = "CollectionMatcher";
  detail::requireRange(owner, "maxImageSize", options_.maxImageSize, 64, 16384);
  detail::requireRange(owner, "maxFeatures", options_.maxFeatures, 16, 131072);
  detail::requireRange(owner, "sequential", options_.sequential, 0, INT_MAX);
  detail::requireRange(owner, "neighbours", options_.neighbours, 0, INT_MAX);
  detail::requireRange(owner, "memory", options_.memory, 256, INT_MAX);
  detail::requireRange(owner, "the number of devices", static_cast<double>(options_.devices.size()),
                       0, 64);
  for (const int device : options_.devices)
    detail::requireRange(owner, "a device", device, 0, INT_MAX);
  const bool isSingle = options_.singleCamera || CameraChoice(options_.camera).hasParameters();
  detail::require(
      int{isSingle} + int{options_.cameraPerFolder} + int{options_.cameraPerImage} <= 1, owner,
      ": choose only one of a single camera, a camera per folder and a camera per image");
  options_.camera = CameraChoice(options_.camera).text();
}

CollectionSummary CollectionMatcher::run(const std::string& folder, const std::string& database,
                                         const ProgressCallback& progress) const {
  std::vector<int> devices = options_.devices;
  if (devices.empty()) devices.push_back(Stream::Null().device());
  Workers workers;
  for (const int device : devices)
    workers.push_back(makeLocalWorker(options_, device, static_cast<int>(devices.size())));
  return runJob(options_, workers, devices[0], folder, database, progress);
}

CollectionSummary detail::runOnRanks(const CollectionMatcher& matcher, Ranks& ranks,
                                     const std::string& folder, const std::string& database,
                                     const ProgressCallback& progress) {
  const CollectionOptions& options = matcher.options();
  int device = -1;
  if (!options.devices.empty()) {
    device = options.devices[ranks.localRank() % options.devices.size()];
  } else if (getDefaultBackend() == Backend::CUDA) {
    device = ranks.localRank() % getCudaEnabledDeviceCount();
  }
  Workers workers;
  workers.push_back(makeLocalWorker(options, device, 1));
  if (ranks.rank() > 0) {
    serve(ranks, *workers[0]);
    return {};
  }
  for (int rank = 1; rank < ranks.count(); ++rank) {
    workers.push_back(makeRemoteWorker(ranks, rank));
    require(workers[rank]->capacity().backend == workers[0]->capacity().backend, "of ranks 0 and ",
            rank, " only one has a GPU; all must use the same back end");
  }
  return runJob(options, workers, device, folder, database, progress);
}

}  // namespace annex
