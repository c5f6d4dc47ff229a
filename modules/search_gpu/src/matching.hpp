// Hashing, filtering and verification of one window, for both back ends. Words are little-endian.
//
// A form is one byte string by which a signature is found; see forms.hpp. A window is up to eight
// consecutive bytes of a form, and its anchor is its offset in the form. A scan hashes the data,
// probes a Bloom filter of the windows' hashes, and compares the whole form where a hash matches.
#pragma once

#include <annex/detail/view.hpp>

namespace annex::search {

// Eight bytes of a pattern. A byte matches if it equals `value` in the bits of `mask`.
struct alignas(16) Word {
  uint64_t value;
  uint64_t mask;
};

// Marks a form that is only one run of its pattern; see gaps.hpp.
constexpr uint32_t kHasShape = 1U << 31;

// The encoding in which the characters next to a match must be neither letters nor digits.
enum class WordBounds : uint32_t { None, Bytes, Utf16Le, Utf16Be };
// The most bytes of such a character.
constexpr uint32_t kWordContext = 2;

// One window of one form of a signature.
struct alignas(16) Entry {
  uint32_t hash;
  uint32_t signature;  // or kHasShape and the place of a Shape in Group::shapes
  uint32_t firstWord;  // the word before holds the form's period
  uint16_t anchor;     // where in the form the window is
  uint16_t lastByte;
};

// Data in a back end's memory. Only matches that start in [from, to) count.
struct Span {
  const uint8_t* data;
  uint32_t size;
  uint32_t from;
  uint32_t to;

  // The eight bytes at `position`. Bytes outside the data read as zero.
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

// A multiplicative hash of the first `width` of eight bytes. The factors are shifted left so that
// the other bytes overflow out of the products.
struct WindowHash {
  uint32_t lowFactor;
  uint32_t highFactor;
  uint32_t fold;  // a mask on the data, which may clear the ASCII case bit of every byte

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

// A blocked Bloom filter: both bits of a hash are in the same word, so a probe is one load.
struct Filter {
  const uint32_t* words;
  int shift;  // 32 - log2(number of words)

  ANNEX_HD uint32_t bitsOf(uint32_t hash) const {
    return 1U << hash % 32 | 1U << (hash >> (shift - 5)) % 32;
  }
  // Bit 0 of the result says whether the hash may be in the set. The other bits mean nothing.
  ANNEX_HD uint32_t probe(uint32_t hash) const {
    const uint32_t word = words[hash >> shift];
    return word >> hash % 32 & word >> (hash >> (shift - 5)) % 32;
  }
};

// The windows of one width, in a back end's memory. A scan is one pass per group.
struct Group {
  WindowHash hash;
  int stride;  // 4 if each form has windows at four consecutive anchors, else 1
  bool hasZeroWindow;
  Filter filter;
  int bucketShift;
  const uint32_t* buckets;  // the index of each bucket's first entry, then the number of entries
  const Entry* entries;
  const Word* words;
  const uint32_t* shapes;
  uint32_t longestTile;  // of its shapes, or 0 if it has none
};

// Where the form starts if its window is at `position`, or -1 if that is not in the span. A form
// with a shape may start after its match does.
ANNEX_HD int64_t startOf(const Entry& entry, uint32_t position, const Span& span) {
  const int64_t start = int64_t{position} - entry.anchor;
  const bool isEarly = start < span.to || entry.signature >= kHasShape;
  const bool inside = start >= span.from && isEarly && start + entry.lastByte < span.size;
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

// Packs a match into a key, so that sorting the keys orders matches by offset and then by
// signature.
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
