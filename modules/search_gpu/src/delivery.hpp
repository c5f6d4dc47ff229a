// Takes the matches of one search from its scanners, in order and in bounded memory.
#pragma once

#include <chrono>

#include "scanner.hpp"

namespace annex::search {

class Delivery {
 public:
  // `total` is the size of the data, or 0 if that is unknown.
  Delivery(const Tables& tables, SignatureSearcher::Sink sink, ProgressCallback progress,
           uint64_t total);

  // Keeps the matches in the memory of the stream's back end, instead of passing them to a sink.
  void keepOn(Stream& stream) { keeper_ = &stream; }
  const std::vector<GpuMat>& kept() const { return kept_; }
  // Keeps them on the host instead, as keys of half the size, until their number is known.
  void keepKeys() { keepsKeys_ = true; }
  // Writes the kept keys as matches to `rows`, which must be count() x 4 CV_32S.
  void expandKeys(cv::Mat& rows) const;

  void start(Scanner& scanner, const Span& span) const;
  // Call it after start(). `base` is the offset of span.data in the whole input.
  void collect(Scanner& scanner, const Span& span, uint64_t base);

  // Repeats the last report, at most ten times a second. Returns whether the search goes on.
  bool reportIfDue();

  bool ended() const { return ended_; }
  uint64_t total() const { return total_; }
  uint64_t count() const { return count_; }

 private:
  struct Keys {
    std::vector<uint64_t> values;
    uint64_t base;
    uint64_t matchesBefore;
  };

  bool keeps() const { return keeper_ != nullptr || keepsKeys_; }
  SignatureMatch matchOf(uint64_t key, uint64_t base) const {
    return {base + tables_.keys.startOf(key), tables_.keys.signatureOf(key)};
  }
  void report();
  size_t capacityFor(const Span& span) const;
  void take(Scanner& scanner, const Span& span, uint64_t base);
  void hand(Scanner& scanner, size_t count, uint64_t base);

  const Tables& tables_;
  SignatureSearcher::Sink sink_;
  ProgressCallback progress_;
  uint64_t total_;
  Stream* keeper_ = nullptr;
  std::vector<GpuMat> kept_;
  bool keepsKeys_ = false;
  std::vector<Keys> keys_;
  std::vector<SignatureMatch> batch_;
  uint64_t count_ = 0;
  uint64_t done_ = 0;
  std::chrono::steady_clock::time_point reported_ = std::chrono::steady_clock::now();
  bool ended_ = false;
};

}  // namespace annex::search
