#include "annex_search/keywords.hpp"

#include <algorithm>
#include <iostream>
#include <map>
#include <set>

#include "common/terminal.hpp"

namespace annex::apps {
namespace {

bool hasOpenGap(const std::string& hex) {
  std::string digits = hex.substr(0, hex.find('#'));
  digits.erase(std::remove(digits.begin(), digits.end(), ' '), digits.end());
  return digits.find("-]") != std::string::npos;
}

SignatureList listOf(const SearchOptions& options) {
  const int flags =
      (options.ignoreCase ? Signature::IgnoreCase : 0) | (options.utf16 ? Signature::Utf16 : 0);
  SignatureList all;
  for (const std::string& text : options.texts) {
    all.signatures.push_back({text, flags});
    if (const size_t at = text.find("\\x");
        at + 3 < text.size() && at != std::string::npos &&
        std::isxdigit(static_cast<unsigned char>(text[at + 2])) != 0)
      warn("-e takes " + text + " as written; give bytes in hex with -x");
  }
  all.names.resize(all.signatures.size());
  for (const std::string& hex : options.hexes) {
    all.signatures.push_back({hex, Signature::Hex});
    if (hasOpenGap(hex))
      warn(hex + " has a gap without an end, which is taken to span up to 65536 bytes more");
    all.names.push_back(
        hex.substr(std::min(hex.find_first_not_of("# ", hex.find('#')), hex.size())));
  }
  for (const std::string& path : options.lists) {
    const SignatureList list = SignatureSearcher::readList(path, flags);
    all.signatures.insert(all.signatures.end(), list.signatures.begin(), list.signatures.end());
    all.names.insert(all.names.end(), list.names.begin(), list.names.end());
    for (const std::string& warning : list.warnings) warn(warning);
  }
  if (all.signatures.empty()) throw std::runtime_error("there is no pattern; give -e, -x or -f");
  return all;
}

int roughLengthOf(const Signature& signature, bool isShown) {
  const std::string& text = signature.text;
  if ((signature.flags & Signature::Hex) != 0) {
    // A match does not tell how long its gaps were, so a dump covers what they can be, within
    // reason.
    constexpr size_t kLongestDump = 256;
    const std::string digits = text.substr(0, text.find_first_of("#[("));
    const size_t fixed = (digits.size() - std::count(digits.begin(), digits.end(), ' ')) / 2;
    if (!isShown || digits.size() == std::min(text.find('#'), text.size()))
      return static_cast<int>(fixed);
    const size_t longest = SignatureSearcher::create({signature})->getLongestMatch();
    return static_cast<int>(std::max(fixed, std::min(longest, kLongestDump)));
  }
  if ((signature.flags & (Signature::Utf16Le | Signature::Utf16Be)) == 0)
    return static_cast<int>(text.size());
  // A letter of four bytes in UTF-8 has four in UTF-16 too.
  int length = 0;
  for (const char byte : text) length += (byte & 0xc0) == 0x80 ? 0 : (byte & 0xf8) == 0xf0 ? 4 : 2;
  return length;
}

}  // namespace

Keywords::Keywords(const SearchOptions& options) {
  const SignatureList list = listOf(options);
  std::vector<Signature> signatures;
  std::map<std::pair<std::string_view, std::string_view>, int> places;
  std::map<std::pair<int, int>, int> made;  // by keyword and flags
  for (size_t i = 0; i < list.signatures.size(); ++i) {
    const Signature& given = list.signatures[i];
    const auto [place, isNew] = places.emplace(
        std::pair<std::string_view, std::string_view>(given.text, list.names[i]), all.size());
    if (isNew) all.push_back({given.text, list.names[i]});
    const int keyword = place->second;
    const int common = given.flags & ~(Signature::Utf16 | Signature::Utf16Le | Signature::Utf16Be);
    const auto add = [&](int encoding) {
      const auto [entry, isAdded] =
          made.emplace(std::pair(keyword, common | encoding), signatures.size());
      if (isAdded) {
        signatures.push_back({given.text, common | encoding});
        origins.push_back(
            {keyword, encoding, roughLengthOf(signatures.back(), options.context.has_value()), -1});
      }
      return entry->second;
    };
    add(given.flags & Signature::Utf16Le);
    if ((given.flags & Signature::Utf16) == 0) continue;
    const int little = add(Signature::Utf16Le);
    const int big = add(Signature::Utf16Be);
    origins[little].twin = big;
    origins[big].twin = little;
  }
  searcher = SignatureSearcher::create(signatures);
}

}  // namespace annex::apps
