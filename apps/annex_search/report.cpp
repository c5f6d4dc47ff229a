#include "annex_search/report.hpp"

#include <cinttypes>
#include <iostream>

#include "common/terminal.hpp"

namespace annex::apps {
namespace {

std::string jsonString(const std::string& text) {
  return '"' + printable(text, Escapes::Json) + '"';
}

void appendHex(char byte, std::string& text) {
  constexpr const char* kDigits = "0123456789abcdef";
  text += {kDigits[static_cast<uint8_t>(byte) / 16], kDigits[static_cast<uint8_t>(byte) % 16]};
}

}  // namespace

Report::Report(const Keywords& keywords, const SearchOptions& options, bool withPaths)
    : keywords_(keywords),
      options_(options),
      withPaths_(withPaths),
      labels_(keywords.origins.size()),
      counts_(keywords.all.size()) {}

std::string Report::lineStart(const std::string& path) const {
  if (options_.json) return "{\"path\": " + jsonString(path) + ", ";
  return withPaths_ ? printable(path) + ":" : "";
}

std::string Report::labelOf(const Keywords::Keyword& keyword) const {
  const auto& [text, name] = keyword;
  if (options_.json)
    return ", \"pattern\": " + jsonString(text) +
           (name.empty() ? "" : ", \"name\": " + jsonString(name));
  // A name that is a comment in the pattern shows already.
  const bool isShown =
      name.empty() || (text.find('#') != std::string::npos && text.size() > name.size() &&
                       text.compare(text.size() - name.size(), name.size(), name) == 0);
  return ":" + printable(isShown ? text : text + " # " + name);
}

void Report::appendContext(const EvidenceBytes& excerpt, const SignatureMatch& hit, size_t around,
                           std::string& text) const {
  constexpr size_t kPerLine = 16;
  const uint64_t first = hit.offset - std::min<uint64_t>(around, hit.offset - excerpt.offset);
  const std::string_view bytes =
      excerpt.bytes.substr(first - excerpt.offset,
                           hit.offset - first + keywords_.origins[hit.signature].length + around);
  if (options_.json) {
    text.append(", \"context_offset\": ").append(std::to_string(first)).append(", \"context\": \"");
    for (const char byte : bytes) appendHex(byte, text);
    text += '"';
    return;
  }
  for (size_t at = 0; at < bytes.size(); at += kPerLine) {
    const std::string_view row = bytes.substr(at, kPerLine);
    text += cv::format("\n  %08" PRIx64 " ", first + at);
    for (const char byte : row) appendHex(byte, text += ' ');
    text.append(3 * (kPerLine - row.size()), ' ').append("  |");
    for (const char byte : row) text += byte >= ' ' && byte <= '~' ? byte : '.';
    text += '|';
  }
}

void Report::add(const std::string& path, const EvidenceBytes& excerpt,
                 const std::vector<SignatureMatch>& hits) {
  constexpr size_t kWrittenAtOnce = 1 << 16;
  inFile_ += hits.size();
  hasHits_ = hasHits_ || !hits.empty();
  for (const SignatureMatch& hit : hits) ++counts_[keywords_.origins[hit.signature].keyword];
  if (options_.count || options_.summary || hits.empty()) return;
  const std::string start = lineStart(path) + (options_.json ? "\"offset\": " : "");
  std::string text;
  for (const SignatureMatch& hit : hits) {
    std::string& label = labels_[hit.signature];
    if (label.empty()) {
      const Keywords::Origin& origin = keywords_.origins[hit.signature];
      const std::string encoding = origin.encoding == Signature::Utf16Le ? "UTF-16LE" : "UTF-16BE";
      label = labelOf(keywords_.all[origin.keyword]);
      if (origin.encoding != 0)
        label += options_.json ? ", \"encoding\": " + jsonString(encoding) : " (" + encoding + ")";
    }
    text.append(start).append(std::to_string(hit.offset)).append(label);
    if (options_.context) appendContext(excerpt, hit, *options_.context, text);
    text += options_.json ? "}\n" : "\n";
    if (text.size() < kWrittenAtOnce) continue;
    std::cout << text;
    text.clear();
  }
  std::cout << text;
}

void Report::end(const std::string& path) {
  if (options_.count)
    std::cout << lineStart(path) << (options_.json ? "\"count\": " : "") << inFile_
              << (options_.json ? "}\n" : "\n");
  inFile_ = 0;
}

void Report::finish() const {
  for (size_t i = 0; options_.summary && i < counts_.size(); ++i)
    std::cout << (options_.json ? "{\"count\": " : "") << counts_[i] << labelOf(keywords_.all[i])
              << (options_.json ? "}\n" : "\n");
}

}  // namespace annex::apps
