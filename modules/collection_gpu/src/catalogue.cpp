#include "catalogue.hpp"

#include <algorithm>

#include <annex/detail/arrays.hpp>
#include <annex/detail/error.hpp>
#include <annex/detail/parallel_for.hpp>

#include "photos/listing.hpp"

namespace annex::collection {

using detail::concat;
using detail::require;

Catalogue::Catalogue(Database& database, const CollectionOptions& options)
    : choice_(options.camera),
      sharesOneCamera_(options.singleCamera || choice_.hasParameters()),
      lastImageId_(database.lastImageId()),
      cameras_(database.cameras()),
      pairs_(database.pairs()) {
  for (StoredImage& image : database.images()) {
    require(cameras_.count(image.cameraId) > 0, "the database has no camera for ", image.name);
    remember(std::move(image));
  }
  for (const auto& [id, camera] : cameras_) {
    if (!camera.key.empty()) cameraByKey_[camera.key] = id;
  }
}

void Catalogue::remember(StoredImage image) {
  indexByName_[image.name] = indexById_[image.id] = size();
  images_.push_back(std::move(image));
}

Image Catalogue::image(int index) const {
  const StoredImage& stored = images_[index];
  return {stored.id, stored.name, cameras_.at(stored.cameraId).camera};
}

std::vector<std::string> Catalogue::names() const {
  std::vector<std::string> all;
  all.reserve(images_.size());
  for (const StoredImage& image : images_) all.push_back(image.name);
  return all;
}

std::optional<int> Catalogue::indexOf(const std::string& name) const {
  const auto found = indexByName_.find(name);
  return found == indexByName_.end() ? std::nullopt : std::optional(found->second);
}

std::vector<int> Catalogue::imagesWithFewer(int neighbours) const {
  std::vector<int> found;
  for (int i = 0; i < size(); ++i) {
    if (images_[i].neighbours < neighbours) found.push_back(i);
  }
  return found;
}

std::optional<cv::Vec2i> Catalogue::indicesOf(const StoredPair& pair) const {
  const auto first = indexById_.find(pair.ids[0]);
  const auto second = indexById_.find(pair.ids[1]);
  if (first == indexById_.end() || second == indexById_.end()) return std::nullopt;
  return cv::Vec2i(first->second, second->second);
}

Pairs Catalogue::triedPairs() const {
  Pairs tried;
  for (const StoredPair& pair : pairs_) {
    if (const auto indices = indicesOf(pair)) tried.push_back(*indices);
  }
  return tried;
}

std::vector<Photo> Catalogue::newAmong(const std::vector<Photo>& photos, Warnings& warnings) const {
  std::vector<Photo> fresh;
  std::vector<const Photo*> files(images_.size());
  for (const Photo& photo : photos) {
    if (const std::optional<int> index = indexOf(photo.name)) {
      files[*index] = &photo;
    } else {
      fresh.push_back(photo);
    }
  }
  detail::parallelFor(size(), [&](int i) {
    require(files[i] == nullptr || fingerprintOf(*files[i]) == images_[i].fingerprint,
            images_[i].name,
            ": the database was made from another photograph of this name, or with another mask; "
            "restore it, or name a new database");
  });
  const auto missing = std::count(files.begin(), files.end(), nullptr);
  if (missing == 0) return fresh;
  const std::string& example =
      images_[std::find(files.begin(), files.end(), nullptr) - files.begin()].name;
  require(missing < size(), "the database is of another folder, with ", example,
          "; name that folder, or a new database");
  warnings.push_back(concat("no longer in the folder, but kept in the database: ", example,
                            missing > 1 ? concat(" and ", missing - 1, " more") : ""));
  return fresh;
}

std::string Catalogue::addImage(const std::string& name, int64_t fingerprint, Extraction extraction,
                                Writer& writer) {
  if (!extraction.damage.empty()) return extraction.damage;
  const Shot& shot = extraction.shot;
  const std::string key = sharesOneCamera_ ? "all" : shot.cameraKey;
  int cameraId = cameras_.empty() ? 1 : cameras_.rbegin()->first + 1;
  std::optional<StoredCamera> newCamera;
  if (const auto shared = cameraByKey_.find(key); shared != cameraByKey_.end()) {
    cameraId = shared->second;
    if (const cv::Size size = cameras_.at(cameraId).camera.size; size != shot.size)
      return concat("is ", detail::sizeText(shot.size), " but the shared camera is ",
                    detail::sizeText(size));
  } else {
    const std::optional<Camera> camera = choice_.cameraFor(shot);
    if (!camera)
      return concat("is ", detail::sizeText(shot.size), ", so the camera's centre is outside it");
    newCamera = cameras_[cameraId] = {*camera, key};
    if (!key.empty()) cameraByKey_[key] = cameraId;
  }
  const Features features = std::move(extraction.features);
  const StoredImage image{++lastImageId_, name, cameraId, features.keypoints.rows, fingerprint, 0};
  remember(image);
  writer.submit(features.bytes(), [newCamera, image, features](Database& database) {
    if (newCamera) database.addCamera(image.cameraId, *newCamera);
    database.addImage(image, features);
  });
  return {};
}

void Catalogue::addPairs(const MatchTask& task, std::vector<PairResult> results, Writer& writer) {
  std::vector<cv::Vec2i> ids;
  size_t bytes = 0;
  for (size_t i = 0; i < results.size(); ++i) {
    ids.emplace_back(task.images[task.pairs[i][0]].id, task.images[task.pairs[i][1]].id);
    pairs_.push_back(summaryOf(ids[i], results[i]));
    bytes += sizeof(PairResult) +
             sizeof(cv::Vec2i) * (results[i].matches.size() + results[i].inliers.size());
  }
  writer.submit(bytes, [ids = std::move(ids), results = std::move(results)](Database& database) {
    for (size_t i = 0; i < ids.size(); ++i) database.addPair(ids[i], results[i]);
  });
}

void Catalogue::describe(CollectionSummary& summary) const {
  summary.images = names();
  for (const StoredImage& image : images_) summary.keypoints += image.keypoints;
  Pairs verified;
  for (const StoredPair& pair : pairs_) {
    const std::optional<cv::Vec2i> indices = indicesOf(pair);
    summary.triedPairs += indices ? 1 : 0;
    if (!indices || pair.inliers == 0) continue;
    verified.push_back(*indices);
    summary.verifiedPairs.push_back({(*indices)[0], (*indices)[1], pair.inliers});
  }
  std::sort(summary.verifiedPairs.begin(), summary.verifiedPairs.end(),
            [](const auto& a, const auto& b) {
              return std::pair(a.first, a.second) < std::pair(b.first, b.second);
            });
  summary.groups = groupsOf(verified, size());
  for (std::vector<int>& group : summary.groups) std::sort(group.begin(), group.end());
  std::stable_sort(summary.groups.begin(), summary.groups.end(),
                   [](const auto& a, const auto& b) { return a.size() > b.size(); });
}

}  // namespace annex::collection
