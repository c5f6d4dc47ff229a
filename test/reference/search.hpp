// Tries every pattern at every offset.
#pragma once

#include <cctype>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace annex::reference {

struct Pattern {
  std::string text;  // ASCII if utf16; two digits or ? per byte if hex
  bool hex = false;
  bool ignoreCase = false;
  bool utf16 = false;
};

using Matches = std::vector<std::pair<uint64_t, int>>;

inline bool hexAt(const std::string& data, size_t offset, const std::string& digits) {
  if (offset + digits.size() / 2 > data.size()) return false;
  for (size_t i = 0; i < digits.size(); ++i) {
    const auto byte = static_cast<uint8_t>(data[offset + i / 2]);
    const char digit = "0123456789abcdef"[i % 2 == 0 ? byte / 16 : byte % 16];
    if (digits[i] != '?' && digits[i] != digit) return false;
  }
  return true;
}

// With a width of 2, `side` is the byte of each pair that holds the letter.
inline bool textAt(const std::string& data, size_t offset, const Pattern& pattern, size_t width,
                   size_t side) {
  if (offset + width * pattern.text.size() > data.size()) return false;
  const auto plain = [&](char letter) {
    return pattern.ignoreCase ? std::tolower(static_cast<uint8_t>(letter)) : letter;
  };
  for (size_t i = 0; i < width * pattern.text.size(); ++i) {
    if (plain(data[offset + i]) != (i % width == side ? plain(pattern.text[i / width]) : 0))
      return false;
  }
  return true;
}

inline Matches search(const std::string& data, const std::vector<Pattern>& patterns) {
  Matches matches;
  for (size_t offset = 0; offset < data.size(); ++offset) {
    for (size_t i = 0; i < patterns.size(); ++i) {
      const Pattern& p = patterns[i];
      const bool found =
          p.hex ? hexAt(data, offset, p.text)
                : textAt(data, offset, p, 1, 0) ||
                      (p.utf16 && (textAt(data, offset, p, 2, 0) || textAt(data, offset, p, 2, 1)));
      if (found) matches.emplace_back(offset, i);
    }
  }
  return matches;
}

}  // namespace annex::reference
