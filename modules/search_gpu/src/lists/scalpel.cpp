// The configuration of scalpel and foremost. A line has an extension, y or n (or yes or no) for
// whether case matters, a size, a header and perhaps a footer.
#include <algorithm>
#include <sstream>

#include <annex/detail/error.hpp>

#include "lists/lists.hpp"

namespace annex::search {
namespace {

struct FileType {
  explicit FileType(std::string_view content) : line(trimmed(content)) {
    isComment = line.empty() || line[0] == '#';
    std::istringstream(line.substr(isComment && !line.empty() ? 1 : 0)) >> extension >> cases >>
        size >> header;
    cases = cv::toLowerCase(cases);
  }

  bool isType() const {
    return (cases == "y" || cases == "n" || cases == "yes" || cases == "no") && !header.empty() &&
           size.find_first_not_of("0123456789:") == std::string::npos;
  }
  // "Account no 1234 Smith" has the form of a type too, but a long first word and no escape.
  bool isLikelyType() const {
    constexpr size_t kLongestExtension = 4;
    return isType() && (cases != "no" || extension.size() <= kLongestExtension ||
                        header.find('\\') != std::string::npos);
  }
  bool isWildcard() const {
    return cv::toLowerCase(extension) == "wildcard" && !cases.empty() && size.empty();
  }

  std::string line;
  bool isComment;
  std::string extension;
  std::string cases;
  std::string size;
  std::string header;
};

// A line from a web page can have no-break spaces for its blanks. In a line that is a type without
// them, they are bytes of the header.
FileType entryOf(std::string_view line) {
  constexpr std::string_view kNoBreakSpace = "\xc2\xa0";
  FileType entry(line);
  if (entry.isType() || line.find(kNoBreakSpace) == std::string_view::npos) return entry;
  std::string plain(line);
  for (size_t place = 0; (place = plain.find(kNoBreakSpace, place)) != std::string::npos;)
    plain.replace(place, kNoBreakSpace.size(), kNoBreakSpace.size(), ' ');
  return FileType(plain);
}

// -1 for a wildcard, which an escape also gives. Scalpel keeps the backslash of an unknown escape,
// but drops that of a malformed number.
std::vector<int> bytesOf(std::string_view text, int wildcard) {
  std::vector<int> bytes;
  while (!text.empty()) {
    int byte = static_cast<uint8_t>(text[0]);
    text.remove_prefix(1);
    if (byte == '\\' && !text.empty()) {
      const bool isNumber = std::string_view("x0123").find(text[0]) != std::string_view::npos;
      const int escape = takeEscape(text, "anrtvs\\");
      if (escape < 0 && isNumber) continue;
      if (escape >= 0) byte = escape;
    }
    bytes.push_back(byte == wildcard ? -1 : byte);
  }
  return bytes;
}

}  // namespace

// A keyword can look like a type by chance, so most lines must. The configuration that comes with
// scalpel has every type commented out.
bool isScalpel(std::string_view text) {
  size_t types = 0;
  size_t others = 0;
  bool hasCommentedType = false;
  for (Lines lines(text); lines.next();) {
    const FileType entry = entryOf(lines.line);
    if (entry.isComment) {
      hasCommentedType |= entry.isType() && lines.line.substr(0, 2) != "# ";
    } else if (!entry.isWildcard()) {
      ++(entry.isLikelyType() ? types : others);
    }
  }
  return types > others || (hasCommentedType && others == 0);
}

SignatureList readScalpel(std::string_view text) {
  SignatureList list;
  list.warnings.emplace_back("this is a scalpel configuration: only the headers are searched for");
  int wildcard = '?';
  for (Lines lines(text); lines.next();) {
    const FileType entry = entryOf(lines.line);
    if (entry.isComment) continue;
    if (entry.isWildcard()) {
      const std::vector<int> bytes =
          bytesOf(trimmed(std::string_view(entry.line).substr(entry.extension.size())), -1);
      wildcard = bytes.empty() ? wildcard : bytes[0];
      continue;
    }
    detail::require(entry.isType(), "line ", lines.number,
                    ": must have an extension, y or n, a size and a header, as scalpel's lines do");
    if (entry.header.size() > 2 && entry.header.front() == '/' && entry.header.back() == '/') {
      list.warnings.push_back(detail::concat("line ", lines.number, ": ", entry.extension,
                                             " is left out, as it is a regular expression"));
      continue;
    }
    std::string digits;
    for (const int byte : bytesOf(entry.header, wildcard))
      digits += (digits.empty() ? "" : " ") + (byte < 0 ? "??" : cv::format("%02X", byte));
    addOrWarn(list, {digits, Signature::Hex | (entry.cases[0] == 'n' ? Signature::IgnoreCase : 0)},
              entry.extension, lines.number);
  }
  if (list.signatures.empty() && list.warnings.size() == 1)
    list.warnings.emplace_back("every type in this scalpel configuration is commented out");
  return list;
}

}  // namespace annex::search
