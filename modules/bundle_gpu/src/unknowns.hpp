// Numbers the unknowns of the images and the cameras.
#pragma once

#include <annex/bundle_gpu.hpp>

#include "types.hpp"

namespace annex::bundle {

// For the lists of BundleOptions that have no entry, one for all, or one for each.
template <typename T>
T flagsOf(const std::vector<T>& list, size_t index) {
  return list.empty() ? 0 : list[list.size() == 1 ? 0 : index];
}

Unknowns numberUnknowns(const std::vector<Camera>& cameras, const std::vector<int>& cameraOf,
                        const BundleOptions& options);

}  // namespace annex::bundle
