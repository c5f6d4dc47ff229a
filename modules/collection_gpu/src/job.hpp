#pragma once

#include "workers/worker.hpp"

namespace annex::collection {

using Workers = std::vector<std::unique_ptr<Worker>>;

// CollectionMatcher::run() on the given workers. Retrieval runs on `device`, or on the CPU for -1.
CollectionSummary runJob(const CollectionOptions& options, const Workers& workers, int device,
                         const std::string& folder, const std::string& database,
                         const ProgressCallback& progress);

}  // namespace annex::collection
