#include "pattern.hpp"

#include <map>
#include <stdexcept>

#include <annex/detail/error.hpp>

namespace annex::search {
namespace {

Run runWith(std::vector<Bytes> options) {
  Run run{options[0], {}};
  if (options.size() == 1) return run;
  for (const Bytes& option : options) {
    for (int i = 0; i < run.size(); ++i) {
      run.masks[i] =
          static_cast<char>(run.mask(i) & option.mask(i) & ~(run.value(i) ^ option.value(i)));
      run.values[i] = static_cast<char>(run.value(i) & run.mask(i));
    }
  }
  run.choices.push_back({0, false, std::move(options)});
  return run;
}

void extend(Pattern& pattern, const Run& run) {
  if (run.mostGap > 0 && pattern.back().size() > 0) pattern.emplace_back();
  Run& last = pattern.back();
  last.leastGap += run.leastGap;
  last.mostGap += run.mostGap;
  if (last.mostGap > kMaxGap)
    throw std::invalid_argument(detail::concat("has a gap above the limit of ", kMaxGap, " bytes"));
  for (const Choice& choice : run.choices) last.choices.emplace_back(choice).offset += last.size();
  last.values += run.values;
  last.masks += run.masks;
}

size_t weightOf(const std::vector<Pattern>& patterns) {
  size_t bytes = 0;
  for (const Pattern& pattern : patterns) {
    for (const Run& run : pattern) {
      bytes += 1 + run.size();
      for (const Choice& choice : run.choices)
        bytes += choice.options.size() * choice.options[0].size();
    }
  }
  return bytes;
}

}  // namespace

void Bytes::append(unsigned value, unsigned mask, bool ignoreCase) {
  if (ignoreCase && mask == 0xff && (value | 0x20) >= 'a' && (value | 0x20) <= 'z') mask = 0xdf;
  values += static_cast<char>(value & mask);
  masks += static_cast<char>(mask);
}

void Variants::addWeight(size_t bytes) {
  weight_ += bytes;
  if (weight_ > kMaxMatchLength)
    throw std::invalid_argument("is too long for so many alternatives");
}

void Variants::appendByte(unsigned value, unsigned mask, bool ignoreCase) {
  for (Pattern& pattern : all_) pattern.back().append(value, mask, ignoreCase);
  addWeight(all_.size());
}

void Variants::appendGap(uint32_t least, uint32_t most) {
  // Wildcards leave the bytes on both sides in one window.
  constexpr uint32_t kMostWildcards = 16;
  if (least == most && most <= kMostWildcards && all_[0].back().size() > 0) {
    for (uint32_t i = 0; i < most; ++i) appendByte(0, 0, false);
    return;
  }
  append({{Run{{}, {}, least, most}}});
}

void Variants::appendNegation(const Bytes& byte) {
  Run run{{}, {{0, true, {byte}}}};
  run.append(0, 0);
  append({{run}});
}

void Variants::appendAlternatives(std::vector<Pattern> options) {
  std::map<int, std::vector<Bytes>> plain;
  std::vector<Pattern> tails;
  for (Pattern& option : options) {
    if (option.size() == 1 && option[0].mostGap == 0 && option[0].choices.empty()) {
      plain[option[0].size()].push_back(static_cast<const Bytes&>(option[0]));
    } else {
      tails.push_back(std::move(option));
    }
  }
  for (auto& [length, equals] : plain) tails.push_back({runWith(std::move(equals))});
  append(tails);
}

void Variants::append(const std::vector<Pattern>& tails) {
  const size_t heads = all_.size();
  if (heads * tails.size() > kMaxVariants)
    throw std::invalid_argument(detail::concat(
        "has over ", kMaxVariants, " combinations of alternatives that differ in length"));
  addWeight(heads * weightOf(tails) + (tails.size() - 1) * weight_);
  all_.reserve(heads * tails.size());
  for (size_t i = heads; i < heads * tails.size(); ++i) all_.push_back(all_[i % heads]);
  for (size_t i = 0; i < all_.size(); ++i) {
    for (const Run& run : tails[i / heads]) extend(all_[i], run);
  }
}

}  // namespace annex::search
