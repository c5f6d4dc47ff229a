// The driver: extracts the new photographs, chooses pairs, and matches those not yet tried. Results
// are stored in the order of the requests, so ids do not depend on timing or on interruptions.
#include "job.hpp"

#include <algorithm>

#include <annex/detail/error.hpp>
#include <annex/detail/files.hpp>
#include <annex/detail/sequencer.hpp>

#include "catalogue.hpp"
#include "pairs/pair_file.hpp"
#include "pairs/retrieval.hpp"
#include "photos/listing.hpp"

namespace annex::collection {
namespace {

using Stage = CollectionProgress::Stage;

// The options with the default choice of pairs made.
CollectionOptions resolved(CollectionOptions options, size_t images) {
  constexpr size_t kMostForAllPairs = 300;
  constexpr int kDefaultNeighbours = 50;
  if (options.allPairs || options.sequential > 0 || options.neighbours > 0 ||
      !options.pairsFile.empty())
    return options;
  options.allPairs = images <= kMostForAllPairs;
  options.neighbours = options.allPairs ? 0 : kDefaultNeighbours;
  return options;
}

int64_t mostPairs(const CollectionOptions& options, int64_t images) {
  const int64_t each = std::min(int64_t{options.sequential} + options.neighbours, images);
  return options.allPairs ? images * (images - 1) / 2 : images * each;
}

Settings settingsOf(const CollectionOptions& options) {
  const auto text = [](bool on) { return on ? "on" : "off"; };
  const CameraChoice camera(options.camera);
  return {{"camera", camera.text()},
          {"single camera", text(options.singleCamera || camera.hasParameters())},
          {"max image size", std::to_string(options.maxImageSize)},
          {"max features", std::to_string(options.maxFeatures)},
          {"guided matching", text(options.guided)},
          {"tensor matching", text(options.tensor)}};
}

uint64_t jpegBytesOf(const std::vector<Photo>& photos) {
  uint64_t bytes = 0;
  for (const Photo& photo : photos) {
    const std::string extension = detail::extensionOf(photo.name);
    bytes += extension == ".jpg" || extension == ".jpeg" ? photo.bytes : 0;
  }
  return bytes;
}

// A thread of the driver, and the worker that it calls.
struct Seat {
  Worker* worker;
  int thread;
};

std::vector<Seat> seatsOf(const Workers& workers, int Capacity::* threads) {
  std::vector<Seat> seats;
  for (const auto& worker : workers) {
    for (int i = 0; i < worker->capacity().*threads; ++i) seats.push_back({worker.get(), i});
  }
  // So that a short job reaches every worker.
  std::stable_sort(seats.begin(), seats.end(),
                   [](const Seat& a, const Seat& b) { return a.thread < b.thread; });
  return seats;
}

int leastOf(const Workers& workers, int Capacity::* amount) {
  int least = INT_MAX;
  for (const auto& worker : workers) least = std::min(least, worker->capacity().*amount);
  return least;
}

class Job {
 public:
  Job(const CollectionOptions& options, const Workers& workers, int device,
      const std::string& folder, const std::string& database,
      const CollectionMatcher::Callback& progress)
      : workers_(workers),
        device_(device),
        progress_(progress),
        photos_(listPhotos(folder, options.masks, database, summary_.warnings)),
        listedPairs_(checkPairs(options)),
        database_(database, settingsOf(options)),
        catalogue_(database_, options),
        fresh_(catalogue_.newAmong(photos_, summary_.warnings)),
        writer_(database_, budgetOf(options).writing()) {}

  CollectionSummary run(const CollectionOptions& options) {
    if (!fresh_.empty()) database_.requireRoomForImages();
    summary_.cancelled = !extract() || !chooseAndMatch(resolved(options, catalogue_.size()));
    writer_.flush();
    catalogue_.describe(summary_);
    return std::move(summary_);
  }

 private:
  // Before the database is made, so that a mistake costs nothing.
  Pairs checkPairs(const CollectionOptions& options) {
    requirePairCount(mostPairs(options, static_cast<int64_t>(photos_.size())));
    if (options.pairsFile.empty()) return {};
    return readPairFile(options.pairsFile, photos_, summary_.warnings);
  }

  bool report(Stage stage, size_t done, size_t total) const {
    return !progress_ ||
           progress_({stage, static_cast<int64_t>(done), static_cast<int64_t>(total)});
  }

  bool extract() {
    if (fresh_.empty()) return true;
    const std::vector<Seat> seats = seatsOf(workers_, &Capacity::extractingThreads);
    const uint64_t jpegBytes = jpegBytesOf(fresh_) / workers_.size();
    const auto produce = [&](int seat, size_t i) {
      return std::pair(fingerprintOf(fresh_[i]),
                       seats[seat].worker->extract(seats[seat].thread, fresh_[i], jpegBytes));
    };
    const auto consume = [&](size_t i, std::pair<int64_t, Extraction>& result) {
      const std::string& name = fresh_[i].name;
      if (result.second.hasMorePictures)
        summary_.warnings.push_back(name + " has several pages or frames; only the first is used");
      const std::string refusal =
          catalogue_.addImage(name, result.first, std::move(result.second), writer_);
      if (!refusal.empty()) summary_.warnings.push_back("left out " + name + ": " + refusal);
      summary_.newImages += refusal.empty() ? 1 : 0;
      return report(Stage::Extraction, i + 1, fresh_.size());
    };
    if (!report(Stage::Extraction, 0, fresh_.size()) ||
        !detail::mapInOrder(fresh_.size(), static_cast<int>(seats.size()), produce, consume))
      return false;
    writer_.endImages();
    if (catalogue_.size() == 0)
      detail::reject("no photograph could be used; ", summary_.warnings.back());
    return true;
  }

  bool addSimilar(int neighbours, Pairs& pairs) {
    const std::vector<int> queries = catalogue_.imagesWithFewer(neighbours);
    const int images = catalogue_.size();
    const Retrieval retrieval{
        images, [&](int image) { return writer_.features(catalogue_.image(image)).descriptors; },
        device_, [&](int done) { return report(Stage::Retrieval, done, images); }};
    return queries.empty() ||
           (retrieval.progress(0) && addSimilarPairs(retrieval, queries, neighbours, pairs));
  }

  bool chooseAndMatch(const CollectionOptions& options) {
    requirePairCount(mostPairs(options, catalogue_.size()));
    Pairs pairs;
    if (options.allPairs) {
      addAllPairs(catalogue_.size(), pairs);
    } else {
      addSequentialPairs(catalogue_.names(), options.sequential, pairs);
      for (const cv::Vec2i& listed : listedPairs_) {
        const std::optional<int> first = catalogue_.indexOf(photos_[listed[0]].name);
        const std::optional<int> second = catalogue_.indexOf(photos_[listed[1]].name);
        if (first && second) pairs.push_back(pairOf(*first, *second));
      }
      if (!addSimilar(options.neighbours, pairs)) return false;
    }
    if (!match(pendingPairs(std::move(pairs), catalogue_.triedPairs()))) return false;
    // Only now, so that a run which goes on from an interrupted one asks the same questions.
    if (!catalogue_.imagesWithFewer(options.neighbours).empty())
      writer_.submit(
          0, [count = options.neighbours](Database& database) { database.setNeighbours(count); });
    return true;
  }

  MatchTask taskOf(const cv::Vec2i* pairs, size_t count) const {
    MatchTask task{{}, {pairs, pairs + count}};
    std::unordered_map<int, int> places;
    for (cv::Vec2i& pair : task.pairs) {
      for (int& image : pair.val) {
        const auto [place, isNew] = places.emplace(image, task.images.size());
        if (isNew) task.images.push_back(catalogue_.image(image));
        image = place->second;
      }
    }
    return task;
  }

  bool match(Pairs pairs) {
    if (pairs.empty()) return true;
    orderByBlocks(pairs, catalogue_.size(), leastOf(workers_, &Capacity::cachedImages) / 2);
    const std::vector<Seat> seats = seatsOf(workers_, &Capacity::matchingThreads);
    const size_t size = leastOf(workers_, &Capacity::pairsPerTask);
    const FeatureSource source = [&](const Image& image) { return writer_.features(image); };
    const auto produce = [&](int seat, size_t i) {
      MatchTask task = taskOf(&pairs[i * size], std::min(size, pairs.size() - i * size));
      std::vector<PairResult> results = seats[seat].worker->match(seats[seat].thread, task, source);
      return std::pair(std::move(task), std::move(results));
    };
    const auto consume = [&](size_t /*i*/, std::pair<MatchTask, std::vector<PairResult>>& done) {
      summary_.newPairs += static_cast<int64_t>(done.second.size());
      catalogue_.addPairs(done.first, std::move(done.second), writer_);
      return report(Stage::Matching, summary_.newPairs, pairs.size());
    };
    return report(Stage::Matching, 0, pairs.size()) &&
           detail::mapInOrder((pairs.size() + size - 1) / size, static_cast<int>(seats.size()),
                              produce, consume);
  }

  const Workers& workers_;
  int device_;
  const CollectionMatcher::Callback& progress_;
  CollectionSummary summary_;
  std::vector<Photo> photos_;
  Pairs listedPairs_;  // indices into photos_
  Database database_;
  Catalogue catalogue_;
  std::vector<Photo> fresh_;
  Writer writer_;
};

}  // namespace

CollectionSummary runJob(const CollectionOptions& options, const Workers& workers, int device,
                         const std::string& folder, const std::string& database,
                         const CollectionMatcher::Callback& progress) {
  detail::require(!database.empty(), "CollectionMatcher: the database has no name");
  return Job(options, workers, device, folder, database, progress).run(options);
}

}  // namespace annex::collection
