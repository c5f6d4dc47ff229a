// From the matches in some bytes of the evidence to the hits that the user sees.
#pragma once

#include "search/keywords.hpp"

namespace annex::samples {

struct Excerpt {
  uint64_t end() const { return base + bytes.size(); }

  std::string_view bytes;
  uint64_t base;  // the offset of the first byte
  // Only hits that start in this range count. The bytes around it complete matches and context.
  uint64_t from;
  uint64_t to;
};

class HitFinder {
 public:
  // The hits have offsets in the evidence, and come in order. Returning false ends the search.
  using Sink = SignatureSearcher::Sink;

  HitFinder(const Keywords& keywords, const SearchOptions& options);

  // The bytes that an excerpt should have before and after its range.
  size_t before() const { return margin_; }
  size_t after() const { return margin_ + longest_; }

  // One occurrence of a keyword is one hit, even if it matches in several encodings.
  void find(const Excerpt& excerpt, const Sink& sink, Stream& stream) const;

 private:
  bool isShadowed(const Excerpt& excerpt, const SignatureMatch& match,
                  const std::vector<SignatureMatch>& all) const;

  const Keywords& keywords_;
  uint64_t alignment_;
  size_t margin_;
  size_t longest_;
};

}  // namespace annex::samples
