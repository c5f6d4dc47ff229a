#include "catalogue.hpp"

#include <algorithm>

#include <annex/detail/arrays.hpp>
#include <annex/detail/error.hpp>

namespace annex::collection {

namespace {

// Starts the key of a camera that is shared on no better evidence than a folder and a size.
constexpr std::string_view kPresumed = "presumed|";

std::string folderOf(const std::string& name) { return name.substr(0, name.rfind('/') + 1); }

}  // namespace

using detail::concat;
using detail::require;

Catalogue::Catalogue(Database& database, const CollectionOptions& options)
    : choice_(options.camera),
      options_(options),
      lastImageId_(database.lastImageId()),
      cameras_(database.cameras()) {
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

std::optional<int> Catalogue::indexOf(int id) const {
  const auto found = indexById_.find(id);
  return found == indexById_.end() ? std::nullopt : std::optional(found->second);
}

// Photographs with the same key share a camera, and an empty key is shared by none.
std::string Catalogue::keyOf(const std::string& name, const Shot& shot) const {
  if (options_.singleCamera || choice_.hasParameters()) return "all";
  const std::string place = folderOf(name) + '|' + detail::sizeText(shot.size);
  if (options_.cameraPerFolder) return "folder|" + place;
  if (options_.cameraPerImage || shot.isCropped) return {};
  return shot.cameraKey.empty() ? std::string(kPresumed) + place : shot.cameraKey;
}

std::string Catalogue::addImage(const std::string& name, const Fingerprint& fingerprint,
                                Extraction extraction, Writer& writer) {
  if (!extraction.damage.empty()) return extraction.damage;
  const Shot& shot = extraction.shot;
  const std::string key = keyOf(name, shot);
  int cameraId = nextCameraId();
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
  const StoredImage image{
      {++lastImageId_, name, cameraId, shot.gps}, features.keypoints.rows, fingerprint, 0};
  remember(image);
  writer.submit(features.bytes(), [newCamera, image, features](Database& database) {
    if (newCamera) database.addCamera(image.cameraId, *newCamera);
    database.addImage(image, features);
  });
  return {};
}

std::vector<std::vector<int>> Catalogue::presumedGroups() const {
  std::map<std::tuple<std::string, int, int>, std::vector<int>> byPlace;
  for (int i = 0; i < size(); ++i) {
    const StoredCamera& camera = cameras_.at(images_[i].cameraId);
    const auto [shorter, longer] = std::minmax(camera.camera.size.width, camera.camera.size.height);
    if (camera.key.rfind(kPresumed, 0) == 0)
      byPlace[{folderOf(images_[i].name), shorter, longer}].push_back(i);
  }
  std::vector<std::vector<int>> groups;
  groups.reserve(byPlace.size());
  for (auto& entry : byPlace) groups.push_back(std::move(entry.second));
  return groups;
}

Writer::Change Catalogue::separate(const std::vector<int>& images) {
  std::map<int, StoredCamera> added;
  std::map<int, int> cameraIds;
  for (const int index : images) {
    const int id = nextCameraId();
    added[id] = cameras_[id] = {cameraOf(index), {}};
    cameraIds[images_[index].id] = images_[index].cameraId = id;
  }
  return [added, cameraIds](Database& database) {
    for (const auto& [id, camera] : added) database.addCamera(id, camera);
    database.setCameras(cameraIds);
  };
}

}  // namespace annex::collection
