#include "search/keywords.hpp"

#include <algorithm>
#include <iostream>
#include <map>
#include <set>

#include "common/files.hpp"
#include "common/program.hpp"

namespace annex::samples {
namespace {

SignatureList listOf(const SearchOptions& options) {
  constexpr size_t kMaxListBytes = size_t{1} << 30;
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
    all.names.push_back(
        hex.substr(std::min(hex.find_first_not_of("# ", hex.find('#')), hex.size())));
  }
  for (const std::string& path : options.lists) {
    const std::string content = readFile(path, kMaxListBytes);
    try {
      const SignatureList list = SignatureSearcher::parseList(content, flags);
      all.signatures.insert(all.signatures.end(), list.signatures.begin(), list.signatures.end());
      all.names.insert(all.names.end(), list.names.begin(), list.names.end());
      const std::string place = path + ": ";
      for (const std::string& warning : list.warnings) warn(place + warning);
    } catch (const cv::Exception& error) {
      throw std::runtime_error(path + ": " + error.err);
    }
  }
  if (all.signatures.empty()) throw std::runtime_error("there is no pattern; give -e, -x or -f");
  return all;
}

bool hasOpenGap(const Signature& signature) {
  if ((signature.flags & Signature::Hex) == 0) return false;
  std::string digits = signature.text.substr(0, signature.text.find('#'));
  digits.erase(std::remove(digits.begin(), digits.end(), ' '), digits.end());
  return digits.find("-]") != std::string::npos;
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
  return 2 * static_cast<int>(std::count_if(text.begin(), text.end(),
                                            [](char byte) { return (byte & 0xc0) != 0x80; }));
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
    if (isNew && hasOpenGap(given))
      warn((list.names[i].empty() ? given.text : list.names[i]) +
           ": a gap without an end is taken to span up to 65536 bytes more");
    const int keyword = place->second;
    const int common = given.flags & (Signature::Hex | Signature::IgnoreCase);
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

}  // namespace annex::samples
