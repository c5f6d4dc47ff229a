#pragma once

#include "pairs/schedule.hpp"
#include "types.hpp"

namespace annex::collection {

// Reads a list with two names on each line, as indices into `photos`.
Pairs readPairFile(const std::string& path, const std::vector<Photo>& photos, Warnings& warnings);

}  // namespace annex::collection
