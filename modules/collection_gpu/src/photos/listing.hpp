// Finds the photographs of a folder, and their masks.
#pragma once

#include "types.hpp"

namespace annex::collection {

// The order of names in which frame9 comes before frame10.
bool comesBefore(const std::string& a, const std::string& b);

// Lists `folder` and its subfolders in that order. `masks` may be empty. The files of `database`
// are passed over without a warning.
std::vector<Photo> listPhotos(const std::string& folder, const std::string& masks,
                              const std::string& database, Warnings& warnings);

// Of the photograph of this name; empty if it has none.
std::string maskPathOf(const std::string& masks, const std::string& name);

// What is left of `visible` under the mask at `path`. Either may be empty.
cv::Mat withMask(const cv::Mat& visible, const std::string& path, cv::Size size);

Fingerprint fingerprintOf(const Photo& photo);

}  // namespace annex::collection
