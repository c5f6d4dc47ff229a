#include "pair_store.hpp"

#include <annex/detail/pair_id.hpp>

namespace annex::collection {

PairStore::PairStore(const std::vector<StoredPair>& stored, const Catalogue& catalogue,
                     Writer& writer, size_t mostHeldBytes)
    : catalogue_(catalogue), writer_(writer), mostHeldBytes_(mostHeldBytes) {
  for (const StoredPair& pair : stored) {
    const std::optional<int> first = catalogue.indexOf(pair.ids[0]);
    const std::optional<int> second = catalogue.indexOf(pair.ids[1]);
    if (!first || !second) continue;
    places_[detail::pairIdOf({*first, *second})] = entries_.size();
    entries_.push_back({pair, {*first, *second}});
  }
}

const PairStore::Entry* PairStore::find(const cv::Vec2i& images) const {
  const auto place = places_.find(detail::pairIdOf(images));
  return place == places_.end() ? nullptr : &entries_[place->second];
}

void PairStore::write(const cv::Vec2i& ids, std::shared_ptr<const PairResult> result) {
  const size_t bytes = result->bytes();
  writer_.submit(bytes, [ids, result = std::move(result)](Database& database) {
    database.setPair(ids, *result);
  });
}

void PairStore::add(const cv::Vec2i& images, PairResult result) {
  const cv::Vec2i ids(catalogue_.stored(images[0]).id, catalogue_.stored(images[1]).id);
  places_[detail::pairIdOf(images)] = entries_.size();
  entries_.push_back({summaryOf(ids, result), images});
  auto shared = std::make_shared<const PairResult>(std::move(result));
  if (shared->candidates.empty()) write(ids, shared);
  if (entries_.back().inliers == 0) return;
  if (held_.empty()) heldSince_ = std::chrono::steady_clock::now();
  heldBytes_ += shared->bytes();
  held_[entries_.size() - 1] = std::move(shared);
}

void PairStore::writeIfDue() {
  // The most work that a killed run loses.
  constexpr std::chrono::seconds kLongestHold(5);
  if (heldBytes_ > mostHeldBytes_ || std::chrono::steady_clock::now() - heldSince_ > kLongestHold)
    writeHeld();
}

void PairStore::writeHeld() {
  for (auto& [entry, result] : held_) {
    if (!result->candidates.empty()) write(entries_[entry].ids, std::move(result));
  }
  held_.clear();
  heldBytes_ = 0;
}

// Afterwards either all verified pairs are held, or all are stored.
void PairStore::prepareToRead() {
  const auto verified = std::count_if(entries_.begin(), entries_.end(),
                                      [](const Entry& entry) { return entry.inliers > 0; });
  if (static_cast<size_t>(verified) == held_.size()) return;
  writeHeld();
  writer_.flush();
}

std::shared_ptr<const PairResult> PairStore::get(size_t entry) const {
  const auto held = held_.find(entry);
  return held != held_.end() ? held->second
                             : std::make_shared<const PairResult>(writer_.pair(entries_[entry]));
}

void PairStore::replace(size_t entry, PairResult result) {
  Entry& changed = entries_[entry];
  changed.inliers = summaryOf(changed.ids, result).inliers;
  result.candidates = {};
  if (held_.empty())
    return write(changed.ids, std::make_shared<const PairResult>(std::move(result)));
  finalForms_.emplace_back(changed.ids, std::move(result));
}

void PairStore::finish(Writer::Change last) {
  writer_.submit(0, [pairs = std::move(finalForms_), last = std::move(last)](Database& database) {
    for (const auto& [ids, result] : pairs) database.setPair(ids, result);
    last(database);
  });
  held_.clear();
}

}  // namespace annex::collection
