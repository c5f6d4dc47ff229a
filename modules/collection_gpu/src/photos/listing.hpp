// Finds the photographs of a folder.
#pragma once

#include "types.hpp"

namespace annex::collection {

// The order of names in which frame9 comes before frame10.
bool comesBefore(const std::string& a, const std::string& b);

// Lists `folder` and its subfolders in that order. `masks` may be empty. The files of `database`
// are passed over without a warning.
std::vector<Photo> listPhotos(const std::string& folder, const std::string& masks,
                              const std::string& database, Warnings& warnings);

// A hash of the ends of the photograph's file and its mask's. It tells a replaced photograph from a
// copied one or one with edited tags, without reading all of it.
int64_t fingerprintOf(const Photo& photo);

}  // namespace annex::collection
