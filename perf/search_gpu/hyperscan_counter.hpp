#pragma once

#include <memory>
#include <string_view>
#include <unordered_map>

#include <hs/hs.h>

#include "search_gpu/workloads.hpp"
#include "support/timing.hpp"

namespace annex::perf {

// Hyperscan at its best. It filters by the last eight bytes of each literal, and in text those are
// often a common word, which makes it six times slower. So it gets each pattern's rarest eight
// bytes instead, and the callback compares the rest. It only counts, which is less than we do.
class HyperscanCounter {
 public:
  explicit HyperscanCounter(const Haystack& haystack)
      : data_(haystack.data.ptr<char>(), haystack.data.total()) {
    std::unordered_map<std::string_view, int> frequency;
    for (size_t at = 0; at < kSampleBytes; ++at) ++frequency[data_.substr(at, kPieceBytes)];
    const auto frequencyOf = [&](std::string_view piece) {
      const auto found = frequency.find(piece);
      return found == frequency.end() ? 0 : found->second;
    };
    std::vector<const char*> pieces;
    std::vector<size_t> sizes;
    std::vector<unsigned> ids;
    for (const Signature& signature : haystack.signatures) {
      const std::string_view text = signature.text;
      const size_t size = std::min(text.size(), kPieceBytes);
      size_t rarest = text.size() - size;
      for (size_t at = rarest; at-- > 0;) {
        if (frequencyOf(text.substr(at, size)) < frequencyOf(text.substr(rarest, size)))
          rarest = at;
      }
      ids.push_back(patterns_.size());
      pieces.push_back(&text[rarest]);
      sizes.push_back(size);
      patterns_.push_back({text, rarest + size});
    }
    const std::vector<unsigned> flags(ids.size());
    hs_database_t* database = nullptr;
    hs_compile_error_t* error = nullptr;
    check(hs_compile_lit_multi(pieces.data(), flags.data(), ids.data(), sizes.data(), ids.size(),
                               HS_MODE_BLOCK, nullptr, &database, &error) == HS_SUCCESS,
          "Hyperscan cannot compile the patterns");
    database_.reset(database, hs_free_database);
  }

  // The matches whose piece ends in (first, last].
  int count(size_t first, size_t last) const {
    Scan scan{*this, first - std::min(first, kPieceBytes), first, 0};
    hs_scratch_t* scratch = nullptr;
    hs_alloc_scratch(database_.get(), &scratch);
    hs_scan(database_.get(), &data_[scan.start], last - scan.start, 0, scratch, onPiece, &scan);
    hs_free_scratch(scratch);
    return scan.count;
  }

 private:
  static constexpr size_t kPieceBytes = 8;
  static constexpr size_t kSampleBytes = 1 << 20;

  struct Pattern {
    std::string_view text;
    size_t endOfPiece;
  };
  struct Scan {
    const HyperscanCounter& counter;
    size_t start;
    size_t first;
    int count;
  };

  static int onPiece(unsigned id, unsigned long long /*from*/, unsigned long long to,
                     unsigned /*flags*/, void* context) {
    Scan& scan = *static_cast<Scan*>(context);
    const auto& [text, endOfPiece] = scan.counter.patterns_[id];
    const size_t end = scan.start + to;
    if (end > scan.first && end >= endOfPiece &&
        scan.counter.data_.substr(end - endOfPiece, text.size()) == text)
      ++scan.count;
    return 0;
  }

  std::string_view data_;
  std::vector<Pattern> patterns_;
  std::shared_ptr<hs_database_t> database_;
};

}  // namespace annex::perf
