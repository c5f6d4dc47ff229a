// Hashing, filtering and verification of one window, for both back ends. Words are little-endian.
#pragma once

#include <annex/detail/view.hpp>

namespace annex::search {

// Eight bytes of a pattern. A byte matches if it equals `value` in the bits of `mask`.
struct alignas(16) Word {
  uint64_t value;
  uint64_t mask;
};

// One window of one form of a signature.
struct alignas(16) Entry {
  uint32_t hash;
  uint32_t signature;
  uint32_t firstWord;  // the word before holds the form's period
  uint16_t anchor;     // where in the form the window is
  uint16_t lastByte;
};

// Data in a back end's memory. Only matches that start from `from` and before `to` count.
struct Span {
  const uint8_t* data;
  uint32_t size;
  uint32_t from;
  uint32_t to;

  // Zeros stand for what is outside.
  ANNEX_HD uint64_t eightAt(int64_t position) const {
    uint64_t bytes = 0;
    if (position >= 8 && position + 16 <= size) {
#ifdef __CUDA_ARCH__
      const auto skew = static_cast<int>(reinterpret_cast<uintptr_t>(data + position) % 8);
      const auto* words = reinterpret_cast<const uint64_t*>(data + position - skew);
      bytes = __ldg(words) >> 8 * skew | __ldg(words + 1) << 1 << (63 - 8 * skew);
#else
      std::memcpy(&bytes, data + position, sizeof bytes);
#endif
      return bytes;
    }
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
    for (int i = 0; i < 8; ++i) {
      if (position + i >= 0 && position + i < size) bytes |= uint64_t{data[position + i]} << 8 * i;
    }
    return bytes;
  }
};

// The hash of the first `width` bytes of eight. Shifting the factors drops the other bytes.
struct WindowHash {
  uint32_t lowFactor;
  uint32_t highFactor;
  uint32_t fold;  // may clear the bit of letter case

  static WindowHash ofWidth(int width, uint32_t fold) {
    return {width >= 4 ? 0x9e3779b1U : 0x9e3779b1U << (32 - 8 * width),
            width > 4 ? 0x85ebca77U << (64 - 8 * width) : 0, fold};
  }
  ANNEX_HD uint32_t ofFolded(uint32_t low, uint32_t high) const {
    return low * lowFactor + high * highFactor;
  }
  ANNEX_HD uint32_t operator()(uint64_t bytes) const {
    return ofFolded(static_cast<uint32_t>(bytes) & fold, static_cast<uint32_t>(bytes >> 32) & fold);
  }
};

// A Bloom filter with both bits of a hash in one word.
struct Filter {
  const uint32_t* words;
  int shift;  // 32 less the logarithm of the number of words

  ANNEX_HD uint32_t bitsOf(uint32_t hash) const {
    return 1U << hash % 32 | 1U << (hash >> (shift - 5)) % 32;
  }
  // The answer is the lowest bit.
  ANNEX_HD uint32_t probe(uint32_t hash) const {
    const uint32_t word = words[hash >> shift];
    return word >> hash % 32 & word >> (hash >> (shift - 5)) % 32;
  }
};

// The windows of one width, in a back end's memory. A scan is one pass per group.
struct Group {
  WindowHash hash;
  int stride;  // 4 if each form has windows at four neighbouring anchors, else 1
  bool hasZeroWindow;
  Filter filter;
  int bucketShift;
  const uint32_t* buckets;  // the first entry of each, and the end
  const Entry* entries;
  const Word* words;
};

// Where the form starts if its window is at `position`, or -1 if that is not in the span.
ANNEX_HD int64_t startOf(const Entry& entry, uint32_t position, const Span& span) {
  const int64_t start = int64_t{position} - entry.anchor;
  const bool inside = start >= span.from && start < span.to && start + entry.lastByte < span.size;
  return inside ? start : -1;
}

// Compares the form's words from `first` on.
ANNEX_HD bool matchesAt(const Entry& entry, const Word* words, const Span& span, int64_t start,
                        int first = 0) {
  for (int i = first; i <= entry.lastByte / 8; ++i) {
    const Word word = words[entry.firstWord + i];
    if ((span.eightAt(start + int64_t{8} * i) & word.mask) != word.value) return false;
  }
  return true;
}

// A match as a number that sorts in the order of delivery.
struct KeyFormat {
  int signatureBits;

  ANNEX_HD uint64_t keyOf(uint64_t start, uint32_t signature) const {
    return start << signatureBits | signature;
  }
  ANNEX_HD uint64_t startOf(uint64_t key) const { return key >> signatureBits; }
  ANNEX_HD int signatureOf(uint64_t key) const {
    return static_cast<int>(key & ((1U << signatureBits) - 1));
  }
};

inline int bitsFor(uint64_t count) {
  int bits = 0;
  while (uint64_t{1} << bits < count) ++bits;
  return bits;
}

}  // namespace annex::search
