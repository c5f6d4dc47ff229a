// Reads photographs and their masks as a collection does, for what comes after it.
#pragma once

#include <string>

#include <annex/core.hpp>

namespace annex::detail {

// A folder with this file holds a reconstruction, so it is not searched for photographs.
constexpr const char* kListOfOwnFiles = ".annex-files";

// In the stored frame.
struct Photograph {
  cv::Mat pixels;  // BGR with 8 bits
  cv::Mat mask;    // 0 where it is masked or transparent; empty if it has neither
};

// `masks` is CollectionOptions'. Errors start with the path.
ANNEX_API Photograph readPhotograph(const std::string& folder, const std::string& name,
                                    const std::string& masks);

// How often its stored pixels must be turned clockwise to stand upright; 0 if it cannot be read.
ANNEX_API int quarterTurnsOf(const std::string& path);

// Names the libheif to load in place of the system's. Call it before the first HEIC file is read.
ANNEX_API void useHeifLibrary(const std::string& path);

}  // namespace annex::detail
