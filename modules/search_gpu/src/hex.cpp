#include <charconv>
#include <optional>
#include <stdexcept>

#include <annex/detail/error.hpp>

#include "pattern.hpp"

namespace annex::search {
namespace {

class HexReader {
 public:
  HexReader(std::string_view text, bool ignoreCase)
      : text_(text.substr(0, text.find('#'))), ignoreCase_(ignoreCase) {}

  std::vector<Pattern> readAll() {
    std::vector<Pattern> patterns = readSequence(0);
    if (at_ < text_.size()) fail("has no hex digit or ?");
    return patterns;
  }

 private:
  [[noreturn]] void fail(const char* problem) const {
    throw std::invalid_argument(detail::concat(problem, " at character ", at_ + 1));
  }

  // The next character that is no space, or 0 at the end.
  char peek() {
    at_ = std::min(text_.find_first_not_of(" \t\r\n", at_), text_.size());
    return at_ < text_.size() ? text_[at_] : '\0';
  }
  bool take(char letter) {
    const bool found = peek() == letter;
    at_ += found ? 1 : 0;
    return found;
  }

  Bytes readByte() {
    constexpr std::string_view kDigits = "0123456789abcdefABCDEF";
    unsigned value = 0;
    unsigned mask = 0;
    for (int half = 0; half < 2; ++half, ++at_) {
      if (half == 1 && (at_ == text_.size() || std::string_view(" \t\r\n[(|)~").find(text_[at_]) !=
                                                   std::string_view::npos))
        throw std::invalid_argument("has a byte of one hex digit");
      const char letter = at_ < text_.size() ? text_[at_] : ' ';
      const size_t digit = kDigits.find(letter);
      if (digit == std::string_view::npos && letter != '?') fail("has no hex digit or ?");
      value = 16 * value + (letter == '?' ? 0 : digit < 16 ? digit : digit - 6);
      mask = 16 * mask + (letter == '?' ? 0 : 15);
    }
    Bytes byte;
    byte.append(value, mask, ignoreCase_);
    return byte;
  }

  std::optional<uint32_t> readNumber() {
    peek();
    uint32_t value = 0;
    const auto [end, error] =
        std::from_chars(text_.data() + at_, text_.data() + text_.size(), value);
    if (error == std::errc::invalid_argument) return std::nullopt;
    if (error != std::errc() || value > kMaxGap)
      throw std::invalid_argument(
          detail::concat("has a gap above the limit of ", kMaxGap, " bytes"));
    at_ = end - text_.data();
    return value;
  }

  void readGap(Variants& variants) {
    const std::optional<uint32_t> first = readNumber();
    const bool isRange = take('-');
    const uint32_t least = first.value_or(0);
    const uint32_t most =
        isRange ? readNumber().value_or(std::min(least + kOpenGap, kMaxGap)) : least;
    if ((!first && !isRange) || most < least || !take(']'))
      fail("has no gap such as [4] or [2-64]");
    variants.appendGap(least, most);
  }

  std::vector<Pattern> readAlternatives(int depth) {
    constexpr int kDeepest = 32;
    if (depth == kDeepest) fail("has over 32 brackets within each other");
    std::vector<Pattern> options;
    do {
      if (peek() == '|' || peek() == ')') fail("has an empty alternative");
      for (Pattern& option : readSequence(depth + 1)) options.push_back(std::move(option));
      if (options.size() > 16 * kMaxVariants) fail("has too many alternatives");
    } while (take('|'));
    if (!take(')')) fail("lacks a )");
    return options;
  }

  std::vector<Pattern> readSequence(int depth) {
    Variants variants;
    while (peek() != '\0' && peek() != '|' && peek() != ')') {
      if (take('[')) {
        readGap(variants);
        if (depth == 0 && peek() == '\0') throw std::invalid_argument("starts or ends with a gap");
      } else if (take('(')) {
        variants.appendAlternatives(readAlternatives(depth));
      } else if (take('~')) {
        const Bytes byte = readByte();
        if (byte.mask(0) == 0) throw std::invalid_argument("has ~?? which nothing matches");
        variants.appendNegation(byte);
      } else {
        const Bytes byte = readByte();
        variants.appendByte(byte.value(0), byte.mask(0), false);
      }
    }
    return variants.take();
  }

  std::string_view text_;
  bool ignoreCase_;
  size_t at_ = 0;
};

}  // namespace

std::vector<Pattern> hexPatterns(std::string_view text, bool ignoreCase) {
  return HexReader(text, ignoreCase).readAll();
}

}  // namespace annex::search
