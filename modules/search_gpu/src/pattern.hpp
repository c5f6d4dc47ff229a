// What the text of a signature means: one or more patterns, each of which is runs of bytes with
// gaps between them. The functions throw std::invalid_argument with what is wrong.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace annex::search {

constexpr size_t kMaxRunLength = 1 << 16;
constexpr uint32_t kMaxGap = 1 << 20;
constexpr uint32_t kOpenGap = 1 << 16;  // what [n-] adds to n
constexpr uint32_t kMaxMatchLength = 1 << 24;
constexpr size_t kMaxVariants = 4096;

// A byte matches if it equals its value in the bits of its mask. The other bits are 0 in both.
struct Bytes {
  std::string values;
  std::string masks;

  int size() const { return static_cast<int>(values.size()); }
  uint8_t value(int i) const { return static_cast<uint8_t>(values[i]); }
  uint8_t mask(int i) const { return static_cast<uint8_t>(masks[i]); }
  // With `ignoreCase`, an ASCII letter gets the mask that takes both cases.
  void append(unsigned value, unsigned mask = 0xff, bool ignoreCase = false);
};

// Bytes that must be one of several options of equal length or, if negated, none.
struct Choice {
  int offset = 0;  // in the run
  bool isNegated = false;
  std::vector<Bytes> options;
};

// Where it has a choice, a run's bytes are the bits that all options share.
struct Run : Bytes {
  std::vector<Choice> choices;
  uint32_t leastGap = 0;  // before it
  uint32_t mostGap = 0;
};

using Pattern = std::vector<Run>;

// Alternatives of different lengths make several patterns. While these are being built, a last run
// without bytes holds a gap.
class Variants {
 public:
  void appendByte(unsigned value, unsigned mask, bool ignoreCase);
  void appendGap(uint32_t least, uint32_t most);
  void appendNegation(const Bytes& byte);
  void appendAlternatives(std::vector<Pattern> options);

  std::vector<Pattern> take() { return std::move(all_); }

 private:
  void addWeight(size_t bytes);
  void append(const std::vector<Pattern>& tails);

  std::vector<Pattern> all_{Pattern(1)};
  size_t weight_ = 0;  // about the bytes in all of them
};

// hex.cpp. YARA's syntax, without the braces.
std::vector<Pattern> hexPatterns(std::string_view text, bool ignoreCase);

// text.cpp
enum class Encoding { AsGiven, Utf16Le, Utf16Be };
bool isUtf8(const std::string& text);
std::vector<Pattern> textPatterns(const std::string& text, Encoding encoding, bool ignoreCase);

}  // namespace annex::search
