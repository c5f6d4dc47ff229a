// Data and patterns for the search benchmarks.
#pragma once

#include <annex/search_gpu.hpp>

namespace annex::perf {

struct Haystack {
  cv::Mat data;  // one row
  std::vector<Signature> signatures;
  std::vector<SignatureMatch> planted;
};

// Random bytes, with copies of random patterns of 8 to 32 bytes planted evenly.
Haystack randomHaystack(int bytes, int patterns, int copies);

// Words of 2 to 10 letters from a vocabulary of 50,000, with Zipf's law. The patterns are distinct
// phrases of at least two words drawn in the same way, of 8 to 32 bytes.
Haystack textHaystack(int bytes, int patterns);

// Random bytes, with one copy of each pattern: three runs of 2 to 4 bytes, with gaps of up to 32.
Haystack gappedHaystack(int bytes, int patterns);

// Zeros, with patterns that are zeros up to their last one to four bytes.
Haystack zeroHaystack(int bytes, int patterns, int copies);

}  // namespace annex::perf
