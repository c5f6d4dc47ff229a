// Prints hits and counts, as grep's lines or as a JSON object per line.
#pragma once

#include "annex_search/keywords.hpp"

namespace annex::apps {

class Report {
 public:
  Report(const Keywords& keywords, const SearchOptions& options, bool withPaths);

  // The excerpt has the hits' context.
  void add(const std::string& path, const EvidenceBytes& excerpt,
           const std::vector<SignatureMatch>& hits);
  // After the last hit in a file or a disk.
  void end(const std::string& path);
  void finish() const;

  bool hasHits() const { return hasHits_; }

 private:
  std::string lineStart(const std::string& path) const;
  std::string labelOf(const Keywords::Keyword& keyword) const;
  void appendContext(const EvidenceBytes& excerpt, const SignatureMatch& hit, size_t around,
                     std::string& text) const;

  const Keywords& keywords_;
  const SearchOptions& options_;
  bool withPaths_;
  std::vector<std::string> labels_;  // of the signatures that have had a hit
  std::vector<uint64_t> counts_;     // by keyword
  uint64_t inFile_ = 0;
  bool hasHits_ = false;
};

}  // namespace annex::apps
