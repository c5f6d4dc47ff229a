// The loops are plain, so that the compiler vectorises them. On x86 they are compiled twice.
#include "cpu/sieve.hpp"

#include <annex/detail/instruction_set.hpp>

namespace annex::search {
namespace {

constexpr int kWords = Sieve::kBytes / 4;

[[gnu::always_inline]] inline uint32_t wordAt(const uint8_t* bytes) {
  uint32_t word = 0;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

// Sets the lowest bit of byte `phase` of each mark, if the position with that remainder passes.
// Returns whether any does.
template <typename Test>
[[gnu::always_inline]] inline uint32_t mark(const WindowHash hash, const uint8_t* block, int phase,
                                            uint32_t* marks, Test test) {
  uint32_t any = 0;
  for (int i = 0; i < kWords; ++i) {
    const uint8_t* bytes = block + phase + 4 * i;
    const uint32_t passes =
        test(hash.ofFolded(wordAt(bytes) & hash.fold, wordAt(bytes + 4) & hash.fold));
    marks[i] = (phase == 0 ? 0 : marks[i]) | passes << 8 * phase;
    any |= passes;
  }
  return any;
}

[[gnu::always_inline]] inline bool isZero(const uint8_t* block) {
  if (wordAt(block) != 0) return false;
  uint32_t any = 0;
  for (int i = 0; i < Sieve::kBytesRead; i += 4) any |= wordAt(block + i);
  return any == 0;
}

[[gnu::always_inline]] inline int sift(const Sieve& sieve, const uint8_t* block, uint16_t* passed) {
  constexpr int kCacheLine = 64;
  constexpr int kAhead = 2048;
  for (int i = 0; i < Sieve::kBytes; i += kCacheLine) __builtin_prefetch(block + kAhead + i);
  const Group& group = sieve.group;
  if (!group.hasZeroWindow && isZero(block)) return 0;
  uint32_t marks[kWords];
  uint32_t any = 0;
  const Filter filter = group.filter;
  const auto isListed = [a = sieve.few[0], b = sieve.few[1], c = sieve.few[2],
                         d = sieve.few[3]](uint32_t hash) {
    return static_cast<uint32_t>((hash == a) | (hash == b) | (hash == c) | (hash == d));
  };
  // A signed index lets the compiler use a gather.
  const auto isInFilter = [filter](uint32_t hash) {
    const uint32_t word = filter.words[static_cast<int>(hash >> filter.shift)];
    return word >> hash % 32 & word >> (hash >> (filter.shift - 5)) % 32 & 1;
  };
#pragma GCC unroll 4
  for (int phase = 0; phase < 4; ++phase) {
    any |= sieve.hasFew ? mark(group.hash, block, phase, marks, isListed)
                        : mark(group.hash, block, phase, marks, isInFilter);
    if (group.stride == 4) break;
  }
  int count = 0;
  for (int i = 0; any != 0 && i < kWords; i += 2) {
    for (uint64_t two = uint64_t{marks[i + 1]} << 32 | marks[i]; two != 0; two &= two - 1)
      passed[count++] = static_cast<uint16_t>(4 * i + __builtin_ctzll(two) / 8);
  }
  return count;
}

int siftPlainly(const Sieve& sieve, const uint8_t* block, uint16_t* passed) {
  return sift(sieve, block, passed);
}

#ifdef __x86_64__
[[gnu::target("avx2")]] int siftWithAvx2(const Sieve& sieve, const uint8_t* block,
                                         uint16_t* passed) {
  return sift(sieve, block, passed);
}
#endif

}  // namespace

Sieve::Sieve(const Group& own, const std::vector<Entry>& entries)
    : group(own), hasFew(entries.size() <= kFew), sift_(siftPlainly) {
  for (size_t i = 0; i < kFew; ++i) few[i] = entries[std::min(i, entries.size() - 1)].hash;
#ifdef __x86_64__
  if (detail::cpuHas(detail::InstructionSet::Avx2)) sift_ = siftWithAvx2;
#endif
}

}  // namespace annex::search
