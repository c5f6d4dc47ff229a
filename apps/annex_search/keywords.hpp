// What the user looks for.
#pragma once

#include <annex/search_gpu.hpp>

#include "annex_search/options.hpp"

namespace annex::apps {

// The searcher has a signature for each encoding of a keyword, so that a match tells which it is
// in.
struct Keywords {
  struct Keyword {
    std::string text;
    std::string name;
  };
  struct Origin {
    int keyword;
    int encoding;  // Signature::Utf16Le, Utf16Be or 0
    int length;    // of a match, roughly
    int twin;      // the signature with the other byte order, or -1
  };

  // Prints the lists' warnings.
  explicit Keywords(const SearchOptions& options);

  std::vector<Keyword> all;
  std::vector<Origin> origins;  // of each signature
  cv::Ptr<SignatureSearcher> searcher;
};

}  // namespace annex::apps
