// A guided match lies on its epipolar line by construction, so its own pair cannot refute it. A
// third view confirms it if both of its keypoints are matched to one keypoint there, and
// contradicts it if they are matched to two.
#include <numeric>

#include <annex/detail/parallel_for.hpp>

#include "checks/checks.hpp"
#include "pairs/schedule.hpp"

namespace annex::collection {
namespace {

using Entries = std::vector<PairStore::Entry>;

// For each keypoint of one image, where else it has been found, in the order of the other images.
class Sightings {
 public:
  struct Sighting {
    int image;
    int keypoint : 31;
    bool isGuided : 1;
  };

  Sightings() = default;
  // `own` lists the image's verified pairs, in the order of their other images.
  Sightings(int image, const std::vector<size_t>& own, const PairStore& pairs) {
    std::vector<std::shared_ptr<const PairResult>> results;
    results.reserve(own.size());
    for (const size_t entry : own) results.push_back(pairs.get(entry));
    const auto forEach = [&](auto visit) {
      for (size_t i = 0; i < own.size(); ++i) {
        const cv::Vec2i& images = pairs.entries()[own[i]].images;
        const int side = images[0] == image ? 0 : 1;
        for (const cv::Vec2i& match : results[i]->inliers)
          visit(match[side], Sighting{images[1 - side], match[1 - side], false});
        for (const cv::Vec2i& match : results[i]->candidates)
          visit(match[side], Sighting{images[1 - side], match[1 - side], true});
      }
    };
    // A counting sort. Shifting the counts by two leaves the starts in place at the end.
    forEach([&](size_t keypoint, Sighting /*sighting*/) {
      if (keypoint + 3 > starts_.size()) starts_.resize(keypoint + 3);
      ++starts_[keypoint + 2];
    });
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    sightings_.resize(starts_.empty() ? 0 : starts_.back());
    forEach([&](size_t keypoint, Sighting sighting) {
      sightings_[starts_[keypoint + 1]++] = sighting;
    });
  }

  const Sighting* begin(int keypoint) const { return sightings_.data() + starts_[keypoint]; }
  const Sighting* end(int keypoint) const { return sightings_.data() + starts_[keypoint + 1]; }

 private:
  std::vector<uint32_t> starts_;
  std::vector<Sighting> sightings_;
};

bool isRefuted(const cv::Vec2i& match, const Sightings& first, const Sightings& second) {
  int confirmations = 0;
  int contradictions = 0;
  const Sightings::Sighting* b = second.begin(match[1]);
  for (const Sightings::Sighting* a = first.begin(match[0]); a != first.end(match[0]); ++a) {
    while (b != second.end(match[1]) && b->image < a->image) ++b;
    if (b == second.end(match[1])) break;
    if (b->image == a->image) ++(a->keypoint == b->keypoint ? confirmations : contradictions);
  }
  return contradictions > confirmations;
}

// The verified pairs of each image.
class ViewGraph {
 public:
  ViewGraph(const Entries& entries, int images)
      : entries_(entries), pairsOf_(images), backdrops_(images), bytes_(images) {
    for (const PairStore::Entry& entry : entries) {
      for (const int image : entry.images.val)
        backdrops_[image] =
            std::max(backdrops_[image], entry.stillness.isBackdrop ? entry.stillness.count : 0);
    }
    for (size_t i = 0; i < entries.size(); ++i) {
      if (entries[i].inliers == 0 || isOnlyBackdrop(entries[i])) continue;
      for (const int image : entries[i].images.val) {
        pairsOf_[image].push_back(i);
        bytes_[image] += sizeof(Sightings::Sighting) * (entries[i].inliers + entries[i].candidates);
      }
    }
    for (int image = 0; image < images; ++image)
      std::sort(pairsOf_[image].begin(), pairsOf_[image].end(),
                [&](size_t a, size_t b) { return otherOf(a, image) < otherOf(b, image); });
  }

  // Two views from opposite sides of a turntable share nothing else. If the camera really stood
  // still, more than the backdrop matches.
  bool isOnlyBackdrop(const PairStore::Entry& entry) const {
    const int backdrop = std::min(backdrops_[entry.images[0]], backdrops_[entry.images[1]]);
    return !entry.stillness.isBackdrop && entry.stillness.count > 0 &&
           entry.stillness.count < 1.5 * backdrop;
  }

  const std::vector<size_t>& pairsOf(int image) const { return pairsOf_[image]; }
  size_t bytesOf(int image) const { return bytes_[image]; }

 private:
  int otherOf(size_t entry, int image) const {
    return entries_[entry].images[0] + entries_[entry].images[1] - image;
  }

  const Entries& entries_;
  std::vector<std::vector<size_t>> pairsOf_;
  std::vector<int> backdrops_;
  std::vector<size_t> bytes_;
};

// `sightings` has an empty entry for each image of the pairs.
void settleBlock(PairStore& pairs, const ViewGraph& graph, const std::vector<size_t>& block,
                 std::map<int, Sightings>& sightings) {
  std::vector<std::pair<const int, Sightings>*> wanted;
  wanted.reserve(sightings.size());
  for (auto& entry : sightings) wanted.push_back(&entry);
  detail::parallelFor(static_cast<int>(wanted.size()), [&](int i) {
    wanted[i]->second = Sightings(wanted[i]->first, graph.pairsOf(wanted[i]->first), pairs);
  });
  std::vector<PairResult> results(block.size());
  detail::parallelFor(static_cast<int>(block.size()), [&](int i) {
    const cv::Vec2i& images = pairs.entries()[block[i]].images;
    const Sightings& first = sightings.at(images[0]);
    const Sightings& second = sightings.at(images[1]);
    PairResult& result = results[i] = *pairs.get(block[i]);
    std::vector<cv::Vec2i> accepted;
    for (const cv::Vec2i& match : result.candidates) {
      if (!isRefuted(match, first, second)) accepted.push_back(match);
    }
    result.accept(accepted);
  });
  for (size_t i = 0; i < block.size(); ++i) pairs.replace(block[i], std::move(results[i]));
}

}  // namespace

bool settlePairs(PairStore& pairs, int images, size_t mostBytes,
                 const std::function<bool(size_t done, size_t total)>& progress) {
  constexpr int kImagesPerBlock = 64;
  pairs.prepareToRead();
  const Entries& entries = pairs.entries();
  const ViewGraph graph(entries, images);
  Pairs waiting;
  for (size_t i = 0; i < entries.size(); ++i) {
    if (entries[i].inliers > 0 && graph.isOnlyBackdrop(entries[i])) pairs.replace(i, {});
    if (entries[i].inliers > 0 && entries[i].candidates > 0) waiting.push_back(entries[i].images);
  }
  orderByBlocks(waiting, images, kImagesPerBlock);
  for (size_t next = 0; next < waiting.size();) {
    if (next > 0 && !progress(next, waiting.size())) return false;
    std::vector<size_t> block;
    std::map<int, Sightings> sightings;
    for (size_t bytes = 0; next < waiting.size() && bytes < mostBytes; ++next) {
      block.push_back(pairs.find(waiting[next]) - entries.data());
      for (const int image : waiting[next].val)
        bytes += sightings.emplace(image, Sightings()).second ? graph.bytesOf(image) : 0;
    }
    settleBlock(pairs, graph, block, sightings);
  }
  return true;
}

}  // namespace annex::collection
