#include "delivery.hpp"

#include <climits>
#include <cstring>
#include <utility>

#include <annex/detail/error.hpp>
#include <annex/detail/parallel_for.hpp>

namespace annex::search {
namespace {

constexpr size_t kBatch = 1 << 20;
// At least the most that a scan can report at one offset.
constexpr size_t kLeastCapacity = 1 << 21;
// Keeping room for one match per this many bytes of data makes the keys smaller than the data.
constexpr size_t kBytesPerMatch = 32;

}  // namespace

Delivery::Delivery(const Tables& tables, SignatureSearcher::Sink sink, ProgressCallback progress,
                   uint64_t total)
    : tables_(tables), sink_(std::move(sink)), progress_(std::move(progress)), total_(total) {}

size_t Delivery::capacityFor(const Span& span) const {
  if (!sink_ && !keeps() && !tables_.mayRepeat) return 0;
  return std::min((span.to - span.from) * tables_.mostPerOffset,
                  std::max(kLeastCapacity, span.size / kBytesPerMatch));
}

void Delivery::start(Scanner& scanner, const Span& span) const {
  scanner.start(span, capacityFor(span));
}

void Delivery::collect(Scanner& scanner, const Span& span, uint64_t base) {
  if (ended_) return;
  take(scanner, span, base);
  done_ = base + span.to;
  report();
}

void Delivery::report() {
  if (ended_ || !progress_) return;
  reported_ = std::chrono::steady_clock::now();
  ended_ = !progress_(
      {static_cast<int64_t>(done_), static_cast<int64_t>(total_), static_cast<double>(count_)});
}

bool Delivery::reportIfDue() {
  if (std::chrono::steady_clock::now() - reported_ >= std::chrono::milliseconds(100)) report();
  return !ended_;
}

// A span with too many matches is scanned again in parts.
void Delivery::take(Scanner& scanner, const Span& span, uint64_t base) {
  const uint64_t found = scanner.count();
  const size_t capacity = capacityFor(span);
  if (capacity == 0) {
    count_ += found;
    return;
  }
  detail::require(!keeps() || count_ + found <= INT_MAX, "SignatureSearcher: there are more than ",
                  INT_MAX, " matches, which one array cannot hold; use search()");
  if (found <= capacity) return hand(scanner, found, base);
  const auto length =
      static_cast<uint32_t>(std::max<uint64_t>(1, (span.to - span.from) / (2 * found / capacity)));
  for (uint32_t from = span.from; from < span.to && !ended_; from += length) {
    const Span part{span.data, span.size, from, std::min(from + length, span.to)};
    start(scanner, part);
    take(scanner, part, base);
  }
}

void Delivery::hand(Scanner& scanner, size_t count, uint64_t base) {
  if (keeper_ != nullptr && count > 0) {
    scanner.write(base, kept_.emplace_back(static_cast<int>(count), 4, CV_32S, *keeper_).data);
    count_ += count;
    return;
  }
  if (!sink_ && !keepsKeys_) {
    count_ += count;
    return;
  }
  for (size_t first = 0; first < count && !ended_; first += kBatch) {
    std::vector<uint64_t> keys = scanner.keys(first, std::min(kBatch, count - first));
    const uint64_t before = std::exchange(count_, count_ + keys.size());
    if (keepsKeys_) {
      keys_.push_back({std::move(keys), base, before});
      continue;
    }
    batch_.resize(keys.size());
    std::transform(keys.begin(), keys.end(), batch_.begin(),
                   [&](uint64_t key) { return matchOf(key, base); });
    ended_ = !sink_(batch_);
  }
}

// The first touch of the new pages costs more than the writing, so the threads share both.
void Delivery::expandKeys(cv::Mat& rows) const {
  const auto expand = [&](int first, int end) {
    for (int list = first; list < end; ++list) {
      auto row = static_cast<int>(keys_[list].matchesBefore);
      for (const uint64_t key : keys_[list].values) {
        const SignatureMatch match = matchOf(key, keys_[list].base);
        std::memcpy(rows.ptr(row++), &match, sizeof match);
      }
    }
  };
  const auto lists = static_cast<int>(keys_.size());
  detail::parallelForRanges(lists, expand, count_ < kBatch ? 1 : lists);
}

}  // namespace annex::search
