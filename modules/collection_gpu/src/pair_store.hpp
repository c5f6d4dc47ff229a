// The pairs that have been tried. Images are known by their index in the Catalogue.
#pragma once

#include <chrono>
#include <memory>
#include <unordered_map>

#include "catalogue.hpp"

namespace annex::collection {

// A pair with candidates is written again once they have been checked. So it is held back for a
// moment, within which a short job ends, and is then written only once.
class PairStore {
 public:
  struct Entry : StoredPair {
    cv::Vec2i images;
  };

  PairStore(const std::vector<StoredPair>& stored, const Catalogue& catalogue, Writer& writer,
            size_t mostHeldBytes);

  const std::vector<Entry>& entries() const { return entries_; }
  // Null if the pair has not been tried.
  const Entry* find(const cv::Vec2i& images) const;

  void add(const cv::Vec2i& images, PairResult result);
  // Starts writing what is held, if that is too much or too old.
  void writeIfDue();
  void writeHeld();

  // Call this before get(), which several threads may then call.
  void prepareToRead();
  std::shared_ptr<const PairResult> get(size_t entry) const;
  // Stores the pair's final form.
  void replace(size_t entry, PairResult result);
  // Stores `last`. The final forms of held pairs go into the same transaction, since their
  // candidates are never stored.
  void finish(Writer::Change last);

 private:
  void write(const cv::Vec2i& ids, std::shared_ptr<const PairResult> result);

  const Catalogue& catalogue_;
  Writer& writer_;
  size_t mostHeldBytes_;
  std::vector<Entry> entries_;
  std::unordered_map<int64_t, size_t> places_;
  std::map<size_t, std::shared_ptr<const PairResult>> held_;
  size_t heldBytes_ = 0;
  std::chrono::steady_clock::time_point heldSince_;
  std::vector<std::pair<cv::Vec2i, PairResult>> finalForms_;
};

}  // namespace annex::collection
