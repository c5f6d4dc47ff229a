#include "lists/lists.hpp"

#include <algorithm>
#include <charconv>
#include <set>

#include <annex/detail/error.hpp>
#include <annex/detail/files.hpp>

#include "forms.hpp"

namespace annex {
namespace search {

Lines::Lines(std::string_view text) : rest_(text) {
  detail::require(text.substr(0, 2) != "\xff\xfe" && text.substr(0, 2) != "\xfe\xff",
                  "line 1: the list is in UTF-16 but must be in UTF-8");
}

bool Lines::next() {
  if (rest_.empty()) return false;
  ++number;
  line = rest_.substr(0, rest_.find_first_of("\r\n"));
  rest_.remove_prefix(line.size());
  for (const char end : {'\r', '\n'})
    rest_.remove_prefix(!rest_.empty() && rest_[0] == end ? 1 : 0);
  detail::require(line.find('\0') == std::string_view::npos, "line ", number,
                  ": there is a zero byte; save the list as UTF-8, and write such bytes with hex:");
  // Lists that were joined have a byte order mark each.
  line = detail::withoutBom(line);
  return true;
}

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

std::string hexOf(std::string_view bytes) {
  std::string text;
  for (const char byte : bytes)
    text += cv::format(text.empty() ? "%02X" : " %02X", static_cast<uint8_t>(byte));
  return text;
}

int takeEscape(std::string_view& text, std::string_view letters) {
  constexpr std::string_view kLetters = "anrtvs\"\\";
  constexpr std::string_view kMeanings = "\a\n\r\t\v \"\\";
  if (text.empty()) return -1;
  if (letters.find(text[0]) != std::string_view::npos) {
    const size_t place = kLetters.find(text[0]);
    text.remove_prefix(1);
    return kMeanings[place];
  }
  const bool isHex = text[0] == 'x';
  unsigned value = 0;
  if (text.size() < 3 ||
      std::from_chars(text.data() + (isHex ? 1 : 0), text.data() + 3, value, isHex ? 16 : 8).ptr !=
          text.data() + 3 ||
      value > 255)
    return -1;
  text.remove_prefix(3);
  return static_cast<int>(value);
}

void addOrWarn(SignatureList& list, const Signature& signature, const std::string& name,
               size_t line) {
  detail::require(list.signatures.size() < kMaxSignatures, "line ", line,
                  ": there are more signatures than the limit of ", kMaxSignatures);
  try {
    formsOf(signature, "line", line);
  } catch (const cv::Exception& error) {
    if (error.code != cv::Error::StsBadArg) throw;
    list.warnings.push_back(error.err + ", so " + name + " is left out");
    return;
  }
  list.signatures.push_back(signature);
  list.names.push_back(name);
  warnOfOpenGap(list, line);
}

void warnOfOpenGap(SignatureList& list, size_t line) {
  const Signature& signature = list.signatures.back();
  if ((signature.flags & Signature::Hex) == 0) return;
  std::string digits = signature.text.substr(0, signature.text.find('#'));
  digits.erase(std::remove_if(digits.begin(), digits.end(), [](char c) { return c <= ' '; }),
               digits.end());
  if (digits.find("-]") == std::string::npos) return;
  list.warnings.push_back(detail::concat(
      "line ", line, ": ", list.names.back().empty() ? signature.text : list.names.back(),
      " has a gap without an end, which is taken to span up to ", kOpenGap, " bytes more"));
}

namespace {

namespace fs = std::filesystem;

// Reads a list and, once each, the files that it includes.
class ListFiles {
 public:
  explicit ListFiles(int textFlags) : textFlags_(textFlags) {}

  SignatureList read(const fs::path& path, int depth) {
    constexpr size_t kMostBytes = size_t{1} << 30;
    constexpr int kDeepest = 16;  // as in YARA
    std::error_code ignored;
    if (!seen_.insert(fs::weakly_canonical(path, ignored)).second) return {};
    detail::require(depth <= kDeepest, path.string(), ": includes are over ", kDeepest, " deep");
    detail::require(depth == 0 || fs::is_regular_file(path, ignored), "the included ",
                    path.string(), " is not a file");
    const std::string text = detail::readFile(path, kMostBytes);
    const Include include = [&](const std::string& name) {
      return read(path.parent_path() / name, depth + 1);
    };
    try {
      SignatureList list = depth > 0 || isYara(text)
                               ? readYara(text, textFlags_, include)
                               : SignatureSearcher::parseList(text, textFlags_);
      if (depth > 0) list.warnings.erase(list.warnings.begin());  // the one about all YARA rules
      for (std::string& warning : list.warnings) warning.insert(0, path.string() + ": ");
      return list;
    } catch (const cv::Exception& error) {
      if (error.code != cv::Error::StsBadArg) throw;
      detail::reject(path.string(), ": ", error.err);
    }
  }

 private:
  int textFlags_;
  std::set<fs::path> seen_;
};

}  // namespace

}  // namespace search

std::vector<Signature> SignatureSearcher::parse(std::string_view list, int textFlags) {
  return search::readLines(list, textFlags, false).signatures;
}

SignatureList SignatureSearcher::parseList(std::string_view list, int textFlags) {
  if (search::isYara(list)) return search::readYara(list, textFlags);
  if (search::isScalpel(list)) return search::readScalpel(list);
  return search::readLines(list, textFlags, true);
}

SignatureList SignatureSearcher::readList(const std::string& path, int textFlags) {
  return search::ListFiles(textFlags).read(path, 0);
}

}  // namespace annex
