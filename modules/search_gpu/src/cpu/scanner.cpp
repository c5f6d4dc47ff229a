// The CPU back end. Each thread takes a range of start offsets, and scans it once for each group.
#include "scanner.hpp"

#include <atomic>

#include <annex/detail/arrays.hpp>
#include <annex/detail/parallel_for.hpp>

#include "cpu/sieve.hpp"
#include "gaps.hpp"

namespace annex::search {
namespace {

// Compares forms with the data, and remembers recent matches of long forms. If a periodic form,
// such as a run of zeros, is tried again a whole number of periods later, only the bytes beyond its
// previous match are compared.
class Verifier {
 public:
  Verifier(const Group& group, const Span& span) : words_(group.words), span_(span) {}

  bool matches(const Entry& entry, int64_t start) {
    if (entry.lastByte < kShortestRemembered) return matchesAt(entry, words_, span_, start);
    Recent& recent = recent_[entry.firstWord % recent_.size()];
    const int64_t shift = start - recent.start;
    const bool continues = recent.firstWord == entry.firstWord && shift > 0 &&
                           shift <= entry.lastByte &&
                           shift % static_cast<int64_t>(words_[entry.firstWord - 1].value) == 0;
    const int first = continues ? static_cast<int>(entry.lastByte + 1 - shift) / 8 : 0;
    if (!matchesAt(entry, words_, span_, start, first)) return false;
    recent = {entry.firstWord, start};
    return true;
  }

 private:
  static constexpr int kShortestRemembered = 64;
  struct Recent {
    uint32_t firstWord;
    int64_t start;
  };

  const Word* words_;
  const Span& span_;
  std::array<Recent, 61> recent_{};
};

// Calls found(start, signature).
template <typename Found>
void scanGroup(const Group& group, const Sieve& sieve, const Span span, uint32_t overlap,
               Found found) {
  Verifier verifier(group, span);
  const auto lookUp = [&](uint32_t position) {
    const uint32_t hash = group.hash(span.eightAt(position));
    const uint32_t* bucket = group.buckets + (hash >> group.bucketShift);
    for (uint32_t i = bucket[0]; i < bucket[1]; ++i) {
      const Entry& entry = group.entries[i];
      const int64_t start = entry.hash == hash ? startOf(entry, position, span) : -1;
      if (start < 0 || !verifier.matches(entry, start)) continue;
      if (entry.signature < kHasShape) found(start, entry.signature);
      if (entry.signature >= kHasShape)
        ShapeMatcher<>(group, entry.signature, span).findAround(static_cast<int>(start), found);
    }
  };
  const uint32_t end = std::min(span.size, span.to + overlap);
  uint32_t first = span.from;
  for (; first < end && first + Sieve::kBytesRead <= span.size; first += Sieve::kBytes) {
    uint16_t passed[Sieve::kBytes];
    const int count = sieve(span.data + first, passed);
    for (int i = 0; i < count; ++i) lookUp(first + passed[i]);
  }
  for (; first < end; first += group.stride) {
    if ((group.filter.probe(group.hash(span.eightAt(first))) & 1) != 0) lookUp(first);
  }
}

class CpuScanner final : public Scanner {
 public:
  CpuScanner(const Tables& tables, const std::vector<Group>& groups, Stream& stream)
      : tables_(tables), groups_(groups), context_(detail::contextOf(stream)) {}

  uint8_t* staging(size_t bytes) override {
    buffer_ = {context_, bytes};
    return buffer_.data();
  }
  const uint8_t* send(size_t) override { return buffer_.data(); }

  void waitFor(detail::Context& /*queue*/) override {}

  void start(const Span& span, size_t capacity) override {
    span_ = span;
    capacity_ = capacity;
  }

  uint64_t count() override {
    // A thread's range must be long compared with the overlap, which is read again for each range.
    const uint32_t length = std::max<uint32_t>(1 << 16, 4 * tables_.overlap);
    std::vector<std::vector<uint64_t>> parts(detail::divUp(span_.to - span_.from, length));
    std::atomic<uint64_t> total = 0;
    const auto scanParts = [&](int first, int end) {
      for (int i = first; i < end; ++i) {
        const uint32_t from = span_.from + i * length;
        scanStretch({span_.data, span_.size, from, std::min(from + length, span_.to)}, parts[i],
                    total);
      }
    };
    const auto count = static_cast<int>(parts.size());
    detail::parallelForRanges(count, scanParts, count);
    keys_.clear();
    for (size_t i = 0; i < parts.size() && total <= capacity_; ++i)
      keys_.insert(keys_.end(), parts[i].begin(), parts[i].end());
    return total <= capacity_ ? keys_.size() : total.load();
  }

  std::vector<uint64_t> keys(size_t first, size_t count) override {
    return {keys_.data() + first, keys_.data() + first + count};
  }

  void write(uint64_t base, void* matches) override {
    std::transform(
        keys_.begin(), keys_.end(), static_cast<SignatureMatch*>(matches), [&](uint64_t key) {
          return SignatureMatch{base + tables_.keys.startOf(key), tables_.keys.signatureOf(key)};
        });
  }

 private:
  // Once all threads together have found more matches than the capacity, this soon stops storing
  // keys and only counts.
  void scanStretch(const Span& span, std::vector<uint64_t>& keys,
                   std::atomic<uint64_t>& total) const {
    constexpr uint64_t kCountedAtOnce = 1 << 12;
    bool keeps = capacity_ > 0 && total <= capacity_;
    uint64_t found = 0;
    for (size_t i = 0; i < groups_.size(); ++i) {
      scanGroup(groups_[i], Sieve(groups_[i], tables_.groups[i].entries), span, tables_.overlap,
                [&](int64_t start, uint32_t signature) {
                  if (keeps) keys.push_back(tables_.keys.keyOf(start, signature));
                  if (++found % kCountedAtOnce == 0) keeps = (total += kCountedAtOnce) <= capacity_;
                });
    }
    total += found % kCountedAtOnce;
    if (keeps && !std::is_sorted(keys.begin(), keys.end())) std::sort(keys.begin(), keys.end());
    if (tables_.mayRepeat) keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
  }

  const Tables& tables_;
  const std::vector<Group>& groups_;
  detail::Context& context_;
  detail::Array<uint8_t> buffer_;
  Span span_{};
  size_t capacity_ = 0;
  std::vector<uint64_t> keys_;
};

class CpuEngine final : public Engine {
 public:
  explicit CpuEngine(const Tables& tables) : tables_(tables) {
    // Small enough for the filter to stay in a core's L2 cache.
    constexpr size_t kMostFilterWords = 1 << 17;
    filters_.reserve(tables.groups.size());
    for (const GroupTables& group : tables.groups) {
      const std::vector<uint32_t>& filter =
          filters_.emplace_back(group.makeFilter(kMostFilterWords));
      groups_.push_back(group.view(filter.data(), filter.size(), group.buckets.data(),
                                   group.entries.data(), tables.words.data(),
                                   tables.shapes.data()));
    }
  }

  std::unique_ptr<Scanner> makeScanner(Stream& stream, bool) const override {
    return std::make_unique<CpuScanner>(tables_, groups_, stream);
  }

 private:
  const Tables& tables_;
  std::vector<std::vector<uint32_t>> filters_;
  std::vector<Group> groups_;
};

}  // namespace

std::unique_ptr<Engine> makeCpuEngine(const Tables& tables) {
  return std::make_unique<CpuEngine>(tables);
}

}  // namespace annex::search
