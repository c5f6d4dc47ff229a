#include "annex_search/hits.hpp"

#include <algorithm>

namespace annex::apps {
namespace {

constexpr size_t kLookedAround = 512;

// UTF-16 text within one alphabet has the same high byte throughout, so it also matches one byte
// off in the other byte order. `big` is where the big-endian match starts, and the little-endian
// one is one byte later. Where the text begins or ends can tell them apart; else the even offset
// wins.
bool isBigEndian(const EvidenceBytes& around, uint64_t big) {
  const std::string_view bytes = around.bytes;
  const size_t at = big - around.offset;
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

HitFilter::HitFilter(const Keywords& keywords, const SearchOptions& options)
    : keywords_(keywords),
      alignment_(options.alignment),
      context_(std::max<size_t>(options.context.value_or(0), kLookedAround + 8)) {}

bool HitFilter::isShadowed(const SignatureMatch& match, const EvidenceBytes& around) const {
  const Keywords::Origin& origin = keywords_.origins[match.signature];
  if (origin.twin < 0) return false;
  const bool isBig = origin.encoding == Signature::Utf16Be;
  // Of a keyword of one letter, the narrow form is a part of both wide ones.
  if (origin.length == 2 && keywords_.all[origin.keyword].text.size() == 1)
    return (match.offset + (isBig ? 1 : 0)) % alignment_ == 0;
  if (!isBig && match.offset == around.offset) return false;
  const uint64_t big = isBig ? match.offset : match.offset - 1;
  const uint64_t twin = isBig ? big + 1 : big;
  if (atTheEnd_.count({twin, origin.twin}) > 0) return true;
  // The twin matches too if the high bytes of both are all the same.
  const std::string_view both = around.bytes.substr(big - around.offset, origin.length + 1);
  bool hasTwin = twin % alignment_ == 0 && both.size() == origin.length + size_t{1};
  for (size_t i = 2; i < both.size(); i += 2) hasTwin = hasTwin && both[i] == both[0];
  return hasTwin && isBigEndian(around, big) != isBig;
}

std::vector<SignatureMatch> HitFilter::hitsAmong(const std::vector<SignatureMatch>& matches,
                                                 const EvidenceBytes& around) {
  atTheEnd_.erase(atTheEnd_.begin(), atTheEnd_.lower_bound({around.offset, 0}));
  std::vector<SignatureMatch> hits;
  for (const SignatureMatch& match : matches) {
    if (match.offset % alignment_ != 0 || isShadowed(match, around)) continue;
    hits.push_back(match);
    const Keywords::Origin& origin = keywords_.origins[match.signature];
    if (origin.twin >= 0 && match.offset + origin.length == around.offset + around.bytes.size())
      atTheEnd_.emplace(match.offset, match.signature);
  }
  return hits;
}

}  // namespace annex::apps
