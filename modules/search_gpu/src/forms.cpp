#include "forms.hpp"

#include <bitset>
#include <stdexcept>

#include <annex/detail/error.hpp>

#include "gaps.hpp"

namespace annex::search {
namespace {

constexpr size_t kMaxTotal = size_t{1} << 29;
// So that one offset's matches always fit a scan's buffer.
constexpr size_t kMaxRepeating = 500000;

// About the bits of information in the best eight bytes.
int rarityOf(const Bytes& bytes) {
  const auto bitsOf = [&](int i) {
    const bool isCommon = bytes.value(i) == 0 || bytes.value(i) == 0xff ||
                          (i > 0 && bytes.value(i) == bytes.value(i - 1));
    return static_cast<int>(std::bitset<8>(bytes.mask(i)).count()) / (isCommon ? 4 : 1);
  };
  int best = 0;
  for (int i = 0, sum = 0; i < bytes.size(); ++i) {
    sum += bitsOf(i) - (i >= 8 ? bitsOf(i - 8) : 0);
    best = std::max(best, sum);
  }
  // A run that erased space matches is everywhere on a disk, however long it is.
  constexpr int kOfErased = 3;
  const bool matchesErased =
      bytes.values == bytes.masks || bytes.values.find_first_not_of('\0') == std::string::npos;
  return matchesErased ? std::min(best, kOfErased) : best;
}

Form formOf(Pattern pattern, WordBounds bounds) {
  const auto varies = [](const Run& run) { return run.leastGap < run.mostGap; };
  if (bounds != WordBounds::None && std::any_of(pattern.begin(), pattern.end(), varies))
    throw std::invalid_argument("has a gap that varies, and so cannot be FullWord");
  if (pattern.size() == 1 && pattern[0].choices.empty() && bounds == WordBounds::None)
    return {std::move(static_cast<Bytes&>(pattern[0]))};
  int best = 0;
  bool slides = false;
  for (int i = 1, most = rarityOf(pattern[0]); i < static_cast<int>(pattern.size()); ++i) {
    if (rarityOf(pattern[i]) > most) most = rarityOf(pattern[best = i]);
  }
  for (int i = 1; i <= best; ++i) slides = slides || pattern[i].mostGap > pattern[i].leastGap;
  Form form{static_cast<const Bytes&>(pattern[best]), 0, {}, best, slides, bounds};
  form.whole = std::move(pattern);
  return form;
}

// The options of a choice can have little in common. If the pattern has nothing better to be found
// by, each option of its longest choice gets a pattern of its own.
std::vector<Pattern> splitIfCommon(Pattern pattern) {
  constexpr int kRareEnough = 24;
  constexpr size_t kMostBytes = 1 << 12;
  std::vector<Pattern> parts;
  Run* owner = nullptr;
  size_t place = 0;
  int best = 0;
  size_t bytes = 0;
  for (const Run& run : pattern) {
    best = std::max(best, pattern.size() == 1 && run.choices.empty() ? kRareEnough : rarityOf(run));
    bytes += run.size();
  }
  const bool isCommon = best < kRareEnough && bytes < kMostBytes;
  for (Run& run : pattern) {
    for (size_t i = 0; isCommon && i < run.choices.size(); ++i) {
      const Choice& choice = run.choices[i];
      if (choice.isNegated || choice.options.size() > 256 || rarityOf(choice.options[0]) <= best)
        continue;
      best = rarityOf(choice.options[0]);
      owner = &run;
      place = i;
    }
  }
  if (owner == nullptr) {
    parts.push_back(std::move(pattern));
    return parts;
  }
  const Choice choice = owner->choices[place];
  owner->choices.erase(owner->choices.begin() + static_cast<ptrdiff_t>(place));
  for (const Bytes& option : choice.options) {
    owner->values.replace(choice.offset, option.size(), option.values);
    owner->masks.replace(choice.offset, option.size(), option.masks);
    parts.push_back(pattern);
  }
  return parts;
}

void check(const Pattern& pattern) {
  if (pattern[0].mostGap > 0 || (pattern.size() > 1 && pattern.back().size() == 0))
    throw std::invalid_argument("starts or ends with a gap");
  if (pattern[0].size() == 0) throw std::invalid_argument("is empty");
  if (pattern.size() > kMaxRuns)
    throw std::invalid_argument(detail::concat("has more gaps than the limit of ", kMaxRuns - 1));
  size_t longest = 0;
  bool isWild = true;
  for (const Run& run : pattern) {
    if (run.values.size() > kMaxRunLength)
      throw std::invalid_argument("is longer than the limit of 65536 bytes");
    longest += run.mostGap + run.size();
    isWild =
        isWild && run.choices.empty() && run.masks.find_first_not_of('\0') == std::string::npos;
  }
  if (isWild) throw std::invalid_argument("has only wildcards");
  if (longest > kMaxMatchLength)
    throw std::invalid_argument(
        detail::concat("can match more than the limit of ", kMaxMatchLength, " bytes"));
}

// Whether one offset can start a match of both. It looks only at their first runs.
bool startsLike(const Form& first, const Form& second) {
  const Bytes& a = first.whole.empty() ? static_cast<const Bytes&>(first) : first.whole[0];
  const Bytes& b = second.whole.empty() ? static_cast<const Bytes&>(second) : second.whole[0];
  for (int i = 0; i < std::min(a.size(), b.size()); ++i) {
    if (((a.value(i) ^ b.value(i)) & a.mask(i) & b.mask(i)) != 0) return false;
  }
  return true;
}

std::vector<Form> checkedForms(const Signature& signature) {
  constexpr int kUtf16Flags = Signature::Utf16 | Signature::Utf16Le | Signature::Utf16Be;
  constexpr size_t kMostCompared = 8;
  const auto has = [&](int flags) { return (signature.flags & flags) != 0; };
  constexpr int kWordFlags = Signature::FullWord | Signature::FullWordUtf16Le;
  if (has(~(Signature::Hex | Signature::IgnoreCase | kUtf16Flags | kWordFlags)) ||
      (has(Signature::Hex) && has(kUtf16Flags)))
    throw std::invalid_argument("has unknown flags, or Utf16 with Hex");
  if (signature.text.size() > 16 * kMaxRunLength)
    throw std::invalid_argument("is longer than the limit of 65536 bytes");
  std::vector<Form> forms;
  const auto add = [&](std::vector<Pattern> patterns, WordBounds encoding) {
    const WordBounds bounds = has(kWordFlags) ? encoding : WordBounds::None;
    for (Pattern& pattern : patterns) {
      check(pattern);
      if (patterns.size() > kMostCompared) {
        forms.push_back(formOf(std::move(pattern), bounds));
        continue;
      }
      for (Pattern& part : splitIfCommon(std::move(pattern)))
        forms.push_back(formOf(std::move(part), bounds));
    }
  };
  const bool ignoreCase = has(Signature::IgnoreCase);
  if (has(Signature::Hex)) {
    add(hexPatterns(signature.text, ignoreCase),
        has(Signature::FullWordUtf16Le) ? WordBounds::Utf16Le : WordBounds::Bytes);
  } else if (has(Signature::Utf16) || !has(kUtf16Flags)) {
    add(textPatterns(signature.text, Encoding::AsGiven, ignoreCase), WordBounds::Bytes);
  }
  if (has(Signature::Utf16 | Signature::Utf16Le))
    add(textPatterns(signature.text, Encoding::Utf16Le, ignoreCase), WordBounds::Utf16Le);
  if (has(Signature::Utf16 | Signature::Utf16Be))
    add(textPatterns(signature.text, Encoding::Utf16Be, ignoreCase), WordBounds::Utf16Be);
  for (size_t i = 1; i < forms.size(); ++i) {
    const auto isTwin = [&](const Form& other) { return startsLike(forms[i], other); };
    if (i >= kMostCompared ||
        std::any_of(forms.begin(), forms.begin() + static_cast<ptrdiff_t>(i), isTwin))
      forms[i].mayRepeat = true;
  }
  return forms;
}

}  // namespace

uint32_t longestOf(const Form& form) {
  uint32_t bytes = form.whole.empty() ? form.size() : 0;
  for (const Run& run : form.whole) bytes += run.mostGap + run.size();
  return bytes + (form.bounds != WordBounds::None ? kWordContext : 0);
}

std::vector<Form> formsOf(const Signature& signature, const char* place, size_t number) {
  try {
    return checkedForms(signature);
  } catch (const std::invalid_argument& error) {
    const std::string shown =
        signature.text.substr(0, std::min<size_t>(40, signature.text.find('\0')));
    detail::reject(place, " ", number, ": the pattern '", shown,
                   shown.size() < signature.text.size() ? "...' " : "' ", error.what());
  }
}

std::vector<Form> formsOf(const std::vector<Signature>& signatures) {
  detail::require(!signatures.empty() && signatures.size() <= kMaxSignatures,
                  "SignatureSearcher: there are ", signatures.size(),
                  " signatures but must be from 1 to ", kMaxSignatures);
  std::vector<Form> all;
  size_t total = 0;
  size_t repeating = 0;
  for (size_t i = 0; i < signatures.size(); ++i) {
    for (Form& form : formsOf(signatures[i], "SignatureSearcher: signature", i)) {
      form.signature = static_cast<int>(i);
      total += form.values.size();
      for (const Run& run : form.whole)
        total += sizeof run + run.size() + sizeof(Choice) * run.choices.size();
      repeating += form.mayRepeat ? 1 : 0;
      all.push_back(std::move(form));
    }
    detail::require(total <= kMaxTotal, "SignatureSearcher: at signature ", i,
                    " the patterns pass the limit of ", kMaxTotal, " bytes in all");
    detail::require(repeating <= kMaxRepeating, "SignatureSearcher: at signature ", i,
                    " the alternatives pass the limit of ", kMaxRepeating, " combinations in all");
  }
  return all;
}

}  // namespace annex::search
