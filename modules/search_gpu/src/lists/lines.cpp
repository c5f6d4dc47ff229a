// A signature on each line.
#include <algorithm>
#include <optional>

#include <annex/detail/error.hpp>

#include "forms.hpp"
#include "lists/lists.hpp"

namespace annex::search {
namespace {

bool takePrefix(std::string_view& text, std::string_view prefix) {
  const bool found = cv::toLowerCase(std::string(text.substr(0, prefix.size()))) == prefix;
  if (found) text.remove_prefix(prefix.size());
  return found;
}

// Nothing unless it has an escape such as \xff.
std::optional<std::string> unescaped(std::string_view text) {
  std::string bytes;
  bool hasHex = false;
  while (!text.empty()) {
    const char letter = text[0];
    text.remove_prefix(1);
    const bool isHex = text.substr(0, 1) == "x";
    const int escape = letter == '\\' ? takeEscape(text) : -1;
    hasHex = hasHex || (isHex && escape >= 0);
    bytes += escape < 0 ? letter : static_cast<char>(escape);
  }
  return hasHex ? std::optional(bytes) : std::nullopt;
}

// Such as "FF D8 FF" or "{ 4D 5A [2] }".
bool looksLikeHex(std::string_view text) {
  return text.size() >= 8 && std::count(text.begin(), text.end(), ' ') >= 2 &&
         text.find_first_of("0123456789") != std::string_view::npos &&
         text.find_first_of("abcdefABCDEF") != std::string_view::npos &&
         text.find_first_not_of("0123456789abcdefABCDEF ?{}[]()|~-") == std::string_view::npos;
}

// Says something once, of the first line that it holds for.
struct Remark {
  void add(size_t line) { first = count++ == 0 ? line : first; }
  void addTo(SignatureList& list, const char* text) const {
    if (count > 0)
      list.warnings.push_back(
          detail::concat("line ", first,
                         count > 1 ? detail::concat(" and ", count - 1, " more") : "", ": ", text));
  }

  size_t first = 0;
  size_t count = 0;
};

}  // namespace

SignatureList readLines(std::string_view text, int textFlags, bool guesses) {
  SignatureList list;
  Remark escapes;
  Remark digits;
  for (Lines lines(text); lines.next();) {
    std::string_view line =
        lines.line.substr(std::min(lines.line.find_first_not_of(" \t"), lines.line.size()));
    const bool exact = takePrefix(line, "text:");
    if (!exact) line = trimmed(line);
    if (!exact && (line.empty() || line == "#" || line.substr(0, 2) == "# ")) continue;
    const bool hex = !exact && takePrefix(line, "hex:");
    if (hex) line = trimmed(line);
    detail::require(list.signatures.size() < kMaxSignatures, "line ", lines.number,
                    ": there are more signatures than the limit of ", kMaxSignatures);
    const Signature& added = list.signatures.emplace_back(
        Signature{std::string(line), hex ? Signature::Hex : textFlags});
    const size_t comment = hex ? line.find('#') : std::string_view::npos;
    list.names.emplace_back(comment == std::string_view::npos ? ""
                                                              : trimmed(line.substr(comment + 1)));
    formsOf(added, "line", lines.number);
    warnOfOpenGap(list, lines.number);
    detail::require(hex || isUtf8(added.text), "line ", lines.number,
                    ": is not UTF-8; save the list as UTF-8, or write such bytes with hex:");
    if (!guesses || exact || hex) continue;
    if (looksLikeHex(line)) digits.add(lines.number);
    if (const std::optional<std::string> bytes = unescaped(line)) {
      escapes.add(lines.number);
      addOrWarn(list, {hexOf(*bytes), Signature::Hex | (textFlags & Signature::IgnoreCase)},
                std::string(line), lines.number);
    }
  }
  escapes.addTo(list,
                "has escapes, and is searched for both as those bytes and as written; text: would "
                "keep it as written");
  digits.addTo(list,
               "looks like hex but is searched for as text; put hex: before it, without braces, if "
               "it is bytes");
  return list;
}

}  // namespace annex::search
