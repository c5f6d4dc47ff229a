// Text in its encodings and letter cases.
#include <algorithm>
#include <clocale>
#include <cwctype>
#include <locale>
#include <map>
#include <optional>
#include <stdexcept>

#include "pattern.hpp"

namespace annex::search {
namespace {

using Utf8 = std::codecvt<char32_t, char, std::mbstate_t>;

const Utf8& utf8() { return std::use_facet<Utf8>(std::locale::classic()); }

std::optional<std::u32string> lettersOf(const std::string& text) {
  std::u32string letters(text.size(), 0);
  std::mbstate_t state{};
  const char* read = nullptr;
  char32_t* written = nullptr;
  if (utf8().in(state, text.data(), text.data() + text.size(), read, letters.data(),
                letters.data() + letters.size(), written) != Utf8::ok)
    return std::nullopt;
  letters.resize(written - letters.data());
  const auto isSurrogate = [](char32_t letter) { return letter >= 0xd800 && letter <= 0xdfff; };
  if (std::any_of(letters.begin(), letters.end(), isSurrogate)) return std::nullopt;
  return letters;
}

// Unicode's simple case folding, from the C library's tables.
class Cases {
 public:
  Cases() : locale_(newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr)) {
    constexpr char32_t kLastCased = 0x1ffff;
    if (locale_ == nullptr)
      throw std::invalid_argument("needs the locale C.UTF-8 to ignore its case");
    for (char32_t letter = 0; letter <= kLastCased; ++letter) {
      if (foldOf(letter) != letter && !isRareForm(letter)) others_[foldOf(letter)] += letter;
    }
  }

  std::u32string of(char32_t letter) const {
    std::u32string all{foldOf(letter)};
    if (const auto found = others_.find(all[0]); found != others_.end()) all += found->second;
    if (all.find(letter) == std::u32string::npos) all += letter;
    return all;
  }

 private:
  // The Turkish letters i fold to nothing else.
  char32_t foldOf(char32_t letter) const {
    return letter == 0x130 || letter == 0x131 ? letter
                                              : towlower_l(towupper_l(letter, locale_), locale_);
  }

  // Signs and old forms of common letters. Their UTF-8 is longer, so each would double the patterns
  // of most keywords.
  static bool isRareForm(char32_t letter) {
    return std::u32string_view(U"\u017f\u1fbe\u2126\u212a\u212b").find(letter) !=
               std::u32string_view::npos ||
           (letter >= 0x1c80 && letter <= 0x1c87);
  }

  locale_t locale_;
  std::map<char32_t, std::u32string> others_;
};

Run encoded(char32_t letter, Encoding encoding, bool ignoreCase) {
  Run run;
  const auto appendUnit = [&](unsigned unit) {
    for (const bool isLow : {encoding == Encoding::Utf16Le, encoding != Encoding::Utf16Le})
      run.append(isLow ? unit & 0xff : unit >> 8, 0xff, ignoreCase && letter < 0x80);
  };
  if (encoding == Encoding::AsGiven) {
    char bytes[4];
    std::mbstate_t state{};
    const char32_t* read = nullptr;
    char* end = nullptr;
    utf8().out(state, &letter, &letter + 1, read, bytes, bytes + sizeof bytes, end);
    for (const char* byte = bytes; byte < end; ++byte)
      run.append(static_cast<uint8_t>(*byte), 0xff, ignoreCase);
  } else if (letter < 0x10000) {
    appendUnit(letter);
  } else {
    appendUnit(0xd800 + ((letter - 0x10000) >> 10));
    appendUnit(0xdc00 + (letter & 0x3ff));
  }
  return run;
}

}  // namespace

bool isUtf8(const std::string& text) { return lettersOf(text).has_value(); }

std::vector<Pattern> textPatterns(const std::string& text, Encoding encoding, bool ignoreCase) {
  const std::optional<std::u32string> letters =
      encoding == Encoding::AsGiven && !ignoreCase ? std::nullopt : lettersOf(text);
  if (!letters) {
    if (encoding != Encoding::AsGiven)
      throw std::invalid_argument("is not UTF-8, so it has no UTF-16 form");
    std::vector<Pattern> patterns(1, Pattern(1));
    for (const char byte : text)
      patterns[0][0].append(static_cast<uint8_t>(byte), 0xff, ignoreCase);
    return patterns;
  }
  Variants variants;
  for (const char32_t letter : *letters) {
    if (letter < 0x80 || !ignoreCase) {
      const Run run = encoded(letter, encoding, ignoreCase);
      for (int i = 0; i < run.size(); ++i) variants.appendByte(run.value(i), run.mask(i), false);
      continue;
    }
    static const Cases& kCases = *new Cases;
    std::vector<Pattern> options;
    for (const char32_t other : kCases.of(letter))
      options.push_back({encoded(other, encoding, false)});
    variants.appendAlternatives(std::move(options));
  }
  return variants.take();
}

}  // namespace annex::search
