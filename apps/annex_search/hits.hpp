// From the matches in the evidence to the hits that the user sees.
#pragma once

#include <set>

#include "annex_search/keywords.hpp"

namespace annex::apps {

// One occurrence of a keyword is one hit, even if it matches in several encodings.
class HitFilter {
 public:
  HitFilter(const Keywords& keywords, const SearchOptions& options);

  // The bytes that it and the report need on both sides of a match.
  size_t context() const { return context_; }

  std::vector<SignatureMatch> hitsAmong(const std::vector<SignatureMatch>& matches,
                                        const EvidenceBytes& around);
  // Call it between two inputs.
  void startAnew() { atTheEnd_.clear(); }

 private:
  bool isShadowed(const SignatureMatch& match, const EvidenceBytes& around) const;

  const Keywords& keywords_;
  uint64_t alignment_;
  size_t context_;
  // The hits in UTF-16 that ended at the last byte that a pipe had given, so that their twins could
  // not yet match.
  std::set<std::pair<uint64_t, int>> atTheEnd_;
};

}  // namespace annex::apps
