#include "search/hits.hpp"

#include <algorithm>

namespace annex::samples {
namespace {

constexpr size_t kLookedAround = 512;

// UTF-16 text within one alphabet has the same high byte throughout, so it also matches one byte
// off in the other byte order. `big` is where the big-endian match starts, and the little-endian
// one is one byte later. Where the text begins or ends can tell them apart; else the even offset
// wins.
bool isBigEndian(const Excerpt& excerpt, uint64_t big) {
  const std::string_view bytes = excerpt.bytes;
  const size_t at = big - excerpt.base;
  const char high = bytes[at];
  const auto isLetter = [&](size_t low) {
    return high != 0 ? bytes[low] != high
                     : (bytes[low] >= ' ' && bytes[low] <= '~') ||
                           (bytes[low] >= '\t' && bytes[low] <= '\r');
  };
  // The high byte before the first letter, and the place after the last.
  size_t first = at;
  while (first >= 2 && at - first < kLookedAround && isLetter(first - 1) &&
         bytes[first - 2] == high)
    first -= 2;
  size_t end = at + 2;
  while (end + 1 < bytes.size() && end - at < kLookedAround && bytes[end] == high &&
         isLetter(end + 1))
    end += 2;
  if (first >= 2 && bytes.substr(first - 2, 2) == "\xfe\xff") return true;
  if (first >= 3 && bytes.substr(first - 3, 2) == "\xff\xfe") return false;
  // A first letter with no high byte before it, or a last one with none after it.
  const bool startsLittle =
      high == 0 && first >= 1 && at - first < kLookedAround && isLetter(first - 1);
  const bool endsBig =
      high == 0 && end - at < kLookedAround && (end == bytes.size() || bytes[end] != high);
  return startsLittle == endsBig ? big % 2 == 0 : endsBig;
}

}  // namespace

HitFinder::HitFinder(const Keywords& keywords, const SearchOptions& options)
    : keywords_(keywords),
      alignment_(options.alignment),
      margin_(std::max<size_t>(options.context.value_or(0), kLookedAround + 8)),
      longest_(keywords.searcher->getLongestMatch()) {}

bool HitFinder::isShadowed(const Excerpt& excerpt, const SignatureMatch& match,
                           const std::vector<SignatureMatch>& all) const {
  const auto has = [&](uint64_t offset, int signature) {
    return offset % alignment_ == 0 &&
           std::binary_search(all.begin(), all.end(), SignatureMatch{offset, signature},
                              [](const auto& a, const auto& b) {
                                return std::pair(a.offset, a.signature) <
                                       std::pair(b.offset, b.signature);
                              });
  };
  const Keywords::Origin& origin = keywords_.origins[match.signature];
  if (origin.twin < 0) return false;
  const bool isBig = origin.encoding == Signature::Utf16Be;
  // Of a keyword of one letter, the narrow form is a part of both wide ones.
  if (origin.length == 2 && keywords_.all[origin.keyword].text.size() == 1)
    return (match.offset + (isBig ? 1 : 0)) % alignment_ == 0;
  if (!isBig && match.offset == 0) return false;
  const uint64_t big = isBig ? match.offset : match.offset - 1;
  return has(isBig ? big + 1 : big, origin.twin) && isBigEndian(excerpt, big) != isBig;
}

void HitFinder::find(const Excerpt& excerpt, const Sink& sink, Stream& stream) const {
  if (excerpt.from >= excerpt.to) return;
  // A hit depends on the matches one byte before and after it.
  const uint64_t first = std::max(excerpt.from, excerpt.base + 1) - 1;
  const std::string_view bytes =
      excerpt.bytes.substr(first - excerpt.base, excerpt.to - first + longest_);
  std::vector<SignatureMatch> near;
  std::vector<SignatureMatch> hits;
  uint64_t done = excerpt.from;
  bool goesOn = true;
  const auto decideBefore = [&](uint64_t end) {
    hits.clear();
    for (const SignatureMatch& match : near) {
      if (match.offset >= done && match.offset < end && match.offset % alignment_ == 0 &&
          !isShadowed(excerpt, match, near))
        hits.push_back(match);
    }
    done = std::max(done, end);
    near.erase(near.begin(), std::find_if(near.begin(), near.end(), [&](const auto& match) {
                 return match.offset + 1 >= done;
               }));
    return goesOn = hits.empty() || sink(hits);
  };
  keywords_.searcher->searchMemory(
      bytes.data(), bytes.size(),
      [&](const std::vector<SignatureMatch>& batch) {
        for (const SignatureMatch& match : batch)
          near.push_back({first + match.offset, match.signature});
        return decideBefore(std::min(std::max<uint64_t>(near.back().offset, 1) - 1, excerpt.to)) &&
               done < excerpt.to;
      },
      stream);
  if (goesOn) decideBefore(excerpt.to);
}

}  // namespace annex::samples
