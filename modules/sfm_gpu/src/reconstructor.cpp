// The whole job. Only the database and the frames are written in place, so that a later run can go
// on.
#include <chrono>
#include <set>

#include <annex/detail/error.hpp>
#include <annex/detail/files.hpp>
#include <annex/detail/photographs.hpp>

#include "dataset/dataset.hpp"
#include "stages.hpp"

namespace annex {
namespace {

namespace fs = std::filesystem;

constexpr const char* kDatabaseName = "distorted/database.db";
constexpr const char* kFramesName = "distorted/frames";

// The files by which programs take a folder for a model or a dataset.
std::vector<std::string> indexFiles() {
  return {"distorted/sparse/0/cameras.bin", "sparse/0/cameras.bin", "transforms.json",
          "report.html", "report.json"};
}

// A path also lies within itself.
bool liesWithin(const fs::path& path, const fs::path& folder) {
  const fs::path way = fs::weakly_canonical(fs::absolute(path))
                           .lexically_relative(fs::weakly_canonical(fs::absolute(folder)));
  return !way.empty() && *way.begin() != "..";
}

bool isFrame(const std::string& name) { return fs::path(name).parent_path() == kFramesName; }

void requireOutside(const std::string& input, const fs::path& folder) {
  for (int level = 0; level < sfm::kImageLevels && !input.empty(); ++level) {
    for (const char* kind : {"images", "masks"}) {
      const fs::path output = folder / sfm::levelFolder(kind, level);
      detail::require(!liesWithin(input, output), input, ": is where the undistorted ", kind,
                      " go; name another folder for the result, or rename this one");
    }
  }
}

// A database has its cameras and matches already.
void requireOptionsForDatabase(const ReconstructorOptions& options) {
  const auto matchingOf = [](const CollectionOptions& of) {
    return std::tie(of.camera, of.singleCamera, of.cameraPerFolder, of.cameraPerImage,
                    of.maxImageSize, of.maxFeatures, of.allPairs, of.sequential, of.neighbours,
                    of.pairsFile, of.guided, of.tensor, of.overwrite);
  };
  detail::require(matchingOf(options.collection) == matchingOf(CollectionMatcher().options()),
                  "the options for cameras, features and pairs cannot change a database; leave "
                  "them out, or start from the photographs");
  detail::require(options.photographs.empty() || fs::is_directory(options.photographs),
                  options.photographs, ": is not a folder");
  const std::string& masks = options.collection.masks;
  detail::require(masks.empty() || fs::exists(masks), masks, ": does not exist");
  detail::require(
      masks.empty() || (options.writesImages && !options.photographs.empty()),
      "with a database, masks serve only the dataset, which needs the folder of the photographs");
}

std::string adviceOn(const ReconstructedScene& scene) {
  const int largest = sfm::countOf(scene.models[0].images);
  if (2 * largest >= scene.photographs) return {};
  const bool isSplit = 2 * sfm::countOf(scene.leftOut) < scene.photographs - largest;
  return detail::concat(
      "Only ", largest, " of ", scene.photographs, " photographs are in the largest model. ",
      isSplit ? "The others form models of their own. If they are of one place, add photographs "
                "that lead from each part to the next in small steps."
              : "Take sharp photographs of a scene that has texture and does not move. Walk "
                "between them, and let each overlap the last by two thirds.");
}

}  // namespace

class Reconstructor::Job {
 public:
  Job(const Reconstructor& owner, const std::string& folder, const ProgressCallback& progress)
      : owner_(owner),
        options_(owner.options_),
        progress_(progress),
        folder_(folder),
        stream_(options_.collection.devices.empty()
                    ? Stream::Null()
                    : Stream(Backend::CUDA, options_.collection.devices[0])) {
    for (const std::string& input : {options_.collection.masks, options_.photographs})
      requireOutside(input, folder);
    for (const std::string& name : indexFiles()) {
      if (options_.writesImages || (name != "transforms.json" && name != "sparse/0/cameras.bin"))
        folder_.requireFree(name);
    }
  }

  ReconstructedScene fromVideos(const std::vector<VideoSource>& videos) {
    folder_.requireFree(kDatabaseName);
    if (extractFrames(videos, folder_.stage(kFramesName), options_.frames, progress_).empty())
      return {};
    folder_.commit(isFrame);
    end("frames");
    return fromPhotographs(folder_ / kFramesName);
  }

  ReconstructedScene fromPhotographs(const std::string& photographs) {
    const std::string database = folder_.claim(kDatabaseName);
    const CollectionSummary summary =
        owner_.match(CollectionMatcher(options_.collection), photographs, database, progress_);
    if (summary.cancelled) return {};
    end("features and matches");
    // The reports list these photographs anyway.
    std::set<std::string> repeated;
    for (const LeftOut& input : summary.leftOut)
      repeated.insert("left out " + input.name + ": " + input.reason);
    std::copy_if(summary.warnings.begin(), summary.warnings.end(),
                 std::back_inserter(scene_.warnings),
                 [&](const std::string& warning) { return repeated.count(warning) == 0; });
    for (const LeftOut& input : summary.leftOut)
      scene_.leftOut.push_back(
          {input.name, (input.reason.rfind("its ", 0) == 0 ? "" : "it ") + input.reason});
    keepsFrames_ = liesWithin(folder_ / kFramesName, photographs) &&
                   liesWithin(photographs, folder_ / "distorted");
    return fromDatabase(database, photographs);
  }

  ReconstructedScene fromDatabase(const std::string& database, const std::string& photographs) {
    const sfm::QuarterTurns quarterTurns = [&](const std::string& name) {
      return photographs.empty() ? 0 : detail::quarterTurnsOf(fs::path(photographs) / name);
    };
    Reconstruction mapped = sfm::map(database, options_.mapper, quarterTurns, progress_, stream_);
    if (mapped.models.empty()) return {};
    scene_.models = std::move(mapped.models);
    scene_.leftOut.insert(scene_.leftOut.end(), mapped.leftOut.begin(), mapped.leftOut.end());
    scene_.stages.insert(scene_.stages.end(), mapped.stages.begin(), mapped.stages.end());
    start_ = std::chrono::steady_clock::now();
    scene_.photographs = sfm::countOf(scene_.leftOut);
    for (const ColmapModel& model : scene_.models) scene_.photographs += sfm::countOf(model.images);
    scene_.advice = adviceOn(scene_);

    sfm::WrittenImages images;
    if (options_.writesImages && !photographs.empty() &&
        !writeDataset(photographs, quarterTurns, images))
      return {};
    if (scene_.dataset.images.empty() && folder_.isOurs("transforms.json"))
      scene_.warnings.emplace_back(
          "the last run's dataset was removed, since it was made from other models");
    scene_.write(folder_.stage("distorted/sparse"));
    end("writing the models");
    sfm::writeReports(scene_, images.thumbnails, folder_);
    folder_.commit(
        [&](const std::string& name) {
          return name != kDatabaseName && !(keepsFrames_ && isFrame(name));
        },
        indexFiles());
    return std::move(scene_);
  }

 private:
  bool writeDataset(const std::string& photographs, const sfm::QuarterTurns& quarterTurns,
                    sfm::WrittenImages& images) {
    sfm::Undistorted undistorted = sfm::undistortModel(scene_.models[0], quarterTurns);
    std::optional<sfm::WrittenImages> written = sfm::writeImages(
        scene_.models, undistorted, photographs, options_.collection, folder_, progress_, stream_);
    if (!written) return false;
    images = std::move(*written);
    detail::require(options_.collection.masks.empty() || images.hasMasks, options_.collection.masks,
                    ": has no mask of any photograph in the model");
    if (const std::string other = folder_.firstOtherFile("images"); !other.empty())
      scene_.warnings.push_back(other + " is not of this dataset, and may confuse a trainer");
    end("images");
    scene_.dataset = std::move(undistorted.model);
    for (size_t i = 0; i < scene_.dataset.points.size(); ++i)
      scene_.dataset.points[i].colour = scene_.models[0].points[undistorted.pointOrigins[i]].colour;
    sfm::writeTrainerFiles(scene_.dataset, images.hasMasks, folder_);
    return true;
  }

  void end(const char* stage) {
    const auto now = std::chrono::steady_clock::now();
    scene_.stages.push_back(
        {stage, std::chrono::duration<double>(now - std::exchange(start_, now)).count()});
  }

  const Reconstructor& owner_;
  const ReconstructorOptions& options_;
  const ProgressCallback& progress_;
  sfm::OutputFolder folder_;
  Stream stream_;
  ReconstructedScene scene_;
  bool keepsFrames_ = true;  // an earlier run's, which this one or its database may be using
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

Reconstructor::Reconstructor(ReconstructorOptions options) : options_(std::move(options)) {
  options_.collection = CollectionMatcher(options_.collection).options();
  options_.collection.overwriteIfDifferent = true;
}

bool Reconstructor::isDatabase(const std::string& path) {
  return std::set<std::string>{".db", ".sqlite", ".sqlite3"}.count(detail::extensionOf(path)) > 0 &&
         !fs::is_directory(path);
}

ReconstructedScene Reconstructor::run(const std::string& source, const std::string& folder,
                                      const ProgressCallback& progress) const try {
  detail::require(fs::exists(source), source, ": does not exist");
  detail::require(options_.frames == 0, source,
                  ": is not a video, so no number of frames can be chosen");
  if (isDatabase(source)) {
    requireOptionsForDatabase(options_);
    return Job(*this, folder, progress).fromDatabase(source, options_.photographs);
  }
  detail::require(fs::is_directory(source), source,
                  ": is neither a folder nor a database whose name ends in .db");
  detail::require(options_.photographs.empty(), source,
                  ": is not a database, so it needs no other folder of photographs");
  detail::require(!(liesWithin(source, folder) && liesWithin(folder, source)), folder,
                  ": holds the photographs; name a new folder for the result");
  requireOutside(source, folder);
  return Job(*this, folder, progress).fromPhotographs(source);
} catch (const fs::filesystem_error& error) {
  detail::reject(error.path1().string(), ": ", error.code().message());
}

ReconstructedScene Reconstructor::run(const std::vector<VideoSource>& videos,
                                      const std::string& folder,
                                      const ProgressCallback& progress) const try {
  detail::require(!videos.empty(), "Reconstructor: there is no video");
  detail::require(options_.photographs.empty(),
                  "a video is not a database, so it needs no folder of photographs");
  return Job(*this, folder, progress).fromVideos(videos);
} catch (const fs::filesystem_error& error) {
  detail::reject(error.path1().string(), ": ", error.code().message());
}

CollectionSummary Reconstructor::match(const CollectionMatcher& matcher,
                                       const std::string& photographs, const std::string& database,
                                       const ProgressCallback& progress) const {
  return matcher.run(photographs, database, progress);
}

}  // namespace annex
