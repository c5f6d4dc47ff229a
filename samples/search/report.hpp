// Prints matches and counts, as grep's lines or as a JSON object per line.
#pragma once

#include <annex/search_gpu.hpp>

namespace annex::samples {

class Report {
 public:
  Report(const std::vector<Signature>& signatures, bool json, bool withPaths);

  void matches(const std::string& path, const std::vector<SignatureMatch>& batch) const;
  void count(const std::string& path, uint64_t total) const;

 private:
  std::string lineStart(const std::string& path) const;

  bool json_;
  bool withPaths_;
  std::vector<std::string> lineEnds_;
};

}  // namespace annex::samples
