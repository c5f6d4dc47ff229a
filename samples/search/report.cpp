#include "search/report.hpp"

#include <iostream>

#include "common/terminal.hpp"

namespace annex::samples {
namespace {

std::string jsonString(const std::string& text) {
  return '"' + printable(text, Escapes::Json) + '"';
}

}  // namespace

Report::Report(const std::vector<Signature>& signatures, bool json, bool withPaths)
    : json_(json), withPaths_(withPaths) {
  for (const Signature& signature : signatures) {
    lineEnds_.push_back(json ? ", \"pattern\": " + jsonString(signature.text) + "}\n"
                             : ":" + printable(signature.text) + "\n");
  }
}

std::string Report::lineStart(const std::string& path) const {
  if (json_) return "{\"path\": " + jsonString(path) + ", ";
  return withPaths_ ? printable(path) + ":" : "";
}

void Report::matches(const std::string& path, const std::vector<SignatureMatch>& batch) const {
  constexpr size_t kWrittenAtOnce = 1 << 16;
  const std::string start = lineStart(path) + (json_ ? "\"offset\": " : "");
  std::string text;
  for (const SignatureMatch& match : batch) {
    text.append(start).append(std::to_string(match.offset)).append(lineEnds_[match.signature]);
    if (text.size() < kWrittenAtOnce) continue;
    std::cout << text;
    text.clear();
  }
  std::cout << text;
}

void Report::count(const std::string& path, uint64_t total) const {
  std::cout << lineStart(path) << (json_ ? "\"count\": " : "") << total << (json_ ? "}\n" : "\n");
}

}  // namespace annex::samples
