// The driver: extracts the new photographs, chooses pairs, matches those not yet tried, and checks
// them against each other. Results are stored in the order of the requests, so ids do not depend on
// timing or on interruptions.
#include "job.hpp"

#include <algorithm>
#include <numeric>

#include <annex/detail/error.hpp>
#include <annex/detail/files.hpp>
#include <annex/detail/sequencer.hpp>

#include "checks/checks.hpp"
#include "database/follow_folder.hpp"
#include "pairs/explorer.hpp"
#include "pairs/pair_file.hpp"
#include "pairs/retrieval.hpp"
#include "photos/listing.hpp"
#include "summary.hpp"

namespace annex::collection {
namespace {

bool choosesPairs(const CollectionOptions& options) {
  return options.allPairs || options.sequential > 0 || options.neighbours > 0 ||
         !options.pairsFile.empty();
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
          {"tensor matching", text(options.tensor)},
          {"camera per image", options.cameraPerImage ? "on" : ""},
          {"camera per folder", options.cameraPerFolder ? "on" : ""},
          {"masks", options.masks.empty() ? "" : "on"}};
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
struct WorkerThread {
  Worker* worker;
  int thread;
};

std::vector<WorkerThread> threadsOf(const Workers& workers, int Capacity::* threads) {
  std::vector<WorkerThread> callers;
  for (const auto& worker : workers) {
    for (int i = 0; i < worker->capacity().*threads; ++i) callers.push_back({worker.get(), i});
  }
  // So that a short job reaches every worker.
  std::stable_sort(
      callers.begin(), callers.end(),
      [](const WorkerThread& a, const WorkerThread& b) { return a.thread < b.thread; });
  return callers;
}

int leastOf(const Workers& workers, int Capacity::* amount) {
  int least = INT_MAX;
  for (const auto& worker : workers) least = std::min(least, worker->capacity().*amount);
  return least;
}

class Job {
 public:
  Job(const CollectionOptions& options, const Workers& workers, int device,
      const std::string& folder, const std::string& database, const ProgressCallback& progress)
      : options_(options),
        workers_(workers),
        device_(device),
        progress_(progress),
        photos_(listPhotos(folder, options.masks, database, summary_.warnings)),
        listedPairs_(checkPairs(options)),
        database_(database, settingsOf(options), options),
        fresh_(followFolder(database_, photos_, options.overwriteIfDifferent, summary_.warnings)),
        catalogue_(database_, options),
        isUnfinished_(database_.isUnfinished()),
        writer_(database_, budgetOf(options).writing()),
        pairs_(database_.pairs(), catalogue_, writer_, budgetOf(options).holding()) {}

  CollectionSummary run() {
    summary_.cancelled = !extract() || !chooseAndMatch() || !finish();
    if (summary_.cancelled) pairs_.writeHeld();
    writer_.flush();
    describe(catalogue_, pairs_, summary_);
    return std::move(summary_);
  }

 private:
  // Before the database is made, so that a mistake costs nothing.
  Pairs checkPairs(const CollectionOptions& options) {
    requirePairCount(mostPairs(options, static_cast<int64_t>(photos_.size())));
    if (options.pairsFile.empty()) return {};
    return readPairFile(options.pairsFile, photos_, summary_.warnings);
  }

  bool report(const char* unit, size_t done, size_t total) const {
    return !progress_ ||
           progress_({static_cast<int64_t>(done), static_cast<int64_t>(total), 0, unit});
  }

  bool extract() {
    if (fresh_.empty()) return true;
    const std::vector<WorkerThread> callers = threadsOf(workers_, &Capacity::extractingThreads);
    const uint64_t jpegBytes = jpegBytesOf(fresh_) / workers_.size();
    const auto produce = [&](int caller, size_t i) {
      return std::pair(fingerprintOf(fresh_[i]), callers[caller].worker->extract(
                                                     callers[caller].thread, fresh_[i], jpegBytes));
    };
    // Retrieval would otherwise wait for the descriptors to be written, and read them back.
    size_t room =
        options_.neighbours > 0 || explores(photos_.size()) ? budgetOf(options_).holding() : 0;
    const auto consume = [&](size_t i, std::pair<Fingerprint, Extraction>& result) {
      const std::string& name = fresh_[i].name;
      if (result.second.hasMorePictures)
        summary_.warnings.push_back(name + " has several pages or frames; only the first is used");
      if (const cv::Mat& rows = result.second.features.descriptors; rows.total() < room) {
        room -= rows.total();
        descriptors_[name] = rows;
      }
      const std::string refusal =
          catalogue_.addImage(name, result.first, std::move(result.second), writer_);
      if (!refusal.empty()) {
        summary_.warnings.push_back("left out " + name + ": " + refusal);
        summary_.leftOut.push_back({name, refusal});
      }
      summary_.newImages += refusal.empty() ? 1 : 0;
      return report("photographs read", i + 1, fresh_.size());
    };
    if (!report("photographs read", 0, fresh_.size()) ||
        !detail::mapInOrder(fresh_.size(), static_cast<int>(callers.size()), produce, consume))
      return false;
    writer_.endImages();
    if (catalogue_.size() == 0)
      detail::reject("no photograph could be used; ", summary_.warnings.back());
    return true;
  }

  std::optional<cv::Mat> signatures() {
    const int images = catalogue_.size();
    const auto descriptorsOf = [&](int index) {
      const Image image = catalogue_.image(index);
      const auto kept = descriptors_.find(image.name);
      return kept != descriptors_.end() ? kept->second : writer_.features(image).descriptors;
    };
    std::optional<cv::Mat> found =
        signaturesOf({images, descriptorsOf, device_,
                      [&](int done) { return report("photographs indexed", done, images); }});
    descriptors_.clear();
    return found;
  }

  bool explore() {
    neighbours_ = Explorer::kNeighbours;
    const std::vector<int> queries = catalogue_.imagesWithFewer(neighbours_);
    if (queries.empty()) return true;
    const std::optional<cv::Mat> found = signatures();
    if (!found) return false;
    Explorer explorer(catalogue_, pairs_, *found, queries, device_);
    for (Pairs round = explorer.nextRound(); !round.empty(); round = explorer.nextRound()) {
      if (!match(std::move(round))) return false;
    }
    return true;
  }

  bool addSimilar(Pairs& pairs) {
    neighbours_ = options_.neighbours;
    const std::vector<int> queries = catalogue_.imagesWithFewer(neighbours_);
    if (queries.empty()) return true;
    const std::optional<cv::Mat> found = signatures();
    if (!found) return false;
    std::vector<int> all(catalogue_.size());
    std::iota(all.begin(), all.end(), 0);
    const std::vector<std::vector<int>> alike =
        mostAlike(*found, queries, all, neighbours_, device_);
    for (size_t i = 0; i < queries.size(); ++i) {
      for (const int other : alike[i]) pairs.push_back(pairOf(queries[i], other));
    }
    return true;
  }

  bool explores(size_t images) const {
    constexpr size_t kMostForAllPairs = 100;
    return !choosesPairs(options_) && images > kMostForAllPairs;
  }

  bool chooseAndMatch() {
    if (explores(catalogue_.size())) return explore();
    requirePairCount(mostPairs(options_, catalogue_.size()));
    Pairs pairs;
    if (options_.allPairs || !choosesPairs(options_)) {
      addAllPairs(catalogue_.size(), pairs);
    } else {
      addSequentialPairs(catalogue_.names(), options_.sequential, 0, pairs);
      for (const cv::Vec2i& listed : listedPairs_) {
        const std::optional<int> first = catalogue_.indexOf(photos_[listed[0]].name);
        const std::optional<int> second = catalogue_.indexOf(photos_[listed[1]].name);
        if (first && second) pairs.push_back(pairOf(*first, *second));
      }
      if (!addSimilar(pairs)) return false;
    }
    return match(std::move(pairs));
  }

  // The end is stored in one transaction, so a run that goes on from an interrupted one asks the
  // same questions, and gets the same answers.
  bool finish() {
    const bool hasNewPairs = isUnfinished_ || summary_.newPairs > 0;
    if (!hasNewPairs && catalogue_.imagesWithFewer(neighbours_).empty()) return true;
    std::vector<int> zoomed;
    if (hasNewPairs) {
      const auto progress = [&](size_t done, size_t total) {
        return report("pairs checked", done, total);
      };
      if (!settlePairs(pairs_, catalogue_.size(), budgetOf(options_).holding(), progress))
        return false;
      for (const std::vector<int>& group : catalogue_.presumedGroups()) {
        for (const int image : imagesOfOtherFocalLengths(group, catalogue_, pairs_))
          zoomed.push_back(image);
      }
    }
    pairs_.finish(
        [separate = catalogue_.separate(zoomed), count = neighbours_](Database& database) {
          separate(database);
          database.finish(count);
        });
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
    removeRepeats(pairs);
    pairs.erase(std::remove_if(pairs.begin(), pairs.end(),
                               [&](const cv::Vec2i& pair) { return pairs_.find(pair) != nullptr; }),
                pairs.end());
    if (pairs.empty()) return true;
    const size_t total = summary_.newPairs + pairs.size();
    orderByBlocks(pairs, catalogue_.size(), leastOf(workers_, &Capacity::cachedImages) / 2);
    const std::vector<WorkerThread> callers = threadsOf(workers_, &Capacity::matchingThreads);
    const size_t size = leastOf(workers_, &Capacity::pairsPerTask);
    const FeatureSource source = [&](const Image& image) { return writer_.features(image); };
    const auto produce = [&](int caller, size_t i) {
      const MatchTask task = taskOf(&pairs[i * size], std::min(size, pairs.size() - i * size));
      return callers[caller].worker->match(callers[caller].thread, task, source);
    };
    const auto consume = [&](size_t i, std::vector<PairResult>& results) {
      for (size_t k = 0; k < results.size(); ++k)
        pairs_.add(pairs[i * size + k], std::move(results[k]));
      pairs_.writeIfDue();
      summary_.newPairs += static_cast<int64_t>(results.size());
      return report("pairs matched", summary_.newPairs, total);
    };
    return report("pairs matched", summary_.newPairs, total) &&
           detail::mapInOrder((pairs.size() + size - 1) / size, static_cast<int>(callers.size()),
                              produce, consume);
  }

  const CollectionOptions& options_;
  const Workers& workers_;
  int device_;
  const ProgressCallback& progress_;
  CollectionSummary summary_;
  std::vector<Photo> photos_;
  Pairs listedPairs_;  // indices into photos_
  Database database_;
  std::vector<Photo> fresh_;
  Catalogue catalogue_;
  bool isUnfinished_;
  Writer writer_;
  PairStore pairs_;
  std::unordered_map<std::string, cv::Mat> descriptors_;
  int neighbours_ = 0;  // that this run gives each image
};

}  // namespace

CollectionSummary runJob(const CollectionOptions& options, const Workers& workers, int device,
                         const std::string& folder, const std::string& database,
                         const ProgressCallback& progress) {
  detail::require(!database.empty(), "CollectionMatcher: the database has no name");
  return Job(options, workers, device, folder, database, progress).run();
}

}  // namespace annex::collection
