// What annex_colmap shows of its result.
#pragma once

#include <annex/collection_gpu.hpp>

namespace annex::apps {

void printSummary(const CollectionSummary& summary);

// The match matrix: a row and a column per image, coloured by the verified matches of that pair.
cv::Mat drawMatchMatrix(const CollectionSummary& summary);

}  // namespace annex::apps
