// The images and cameras that a database holds, apart from the features themselves.
#pragma once

#include <optional>
#include <unordered_map>

#include <annex/collection_gpu.hpp>

#include "database/writer.hpp"

namespace annex::collection {

// Keeps itself in step with the changes that it gives to a Writer. Images are known by their index,
// which rises with their id.
class Catalogue {
 public:
  Catalogue(Database& database, const CollectionOptions& options);

  int size() const { return static_cast<int>(images_.size()); }
  const StoredImage& stored(int index) const { return images_[index]; }
  const Camera& cameraOf(int index) const { return cameras_.at(images_[index].cameraId).camera; }
  Image image(int index) const { return {images_[index].id, images_[index].name, cameraOf(index)}; }
  std::vector<std::string> names() const;
  std::optional<int> indexOf(const std::string& name) const;
  std::optional<int> indexOf(int id) const;
  // The images that have been matched with fewer of those that look like them.
  std::vector<int> imagesWithFewer(int neighbours) const;

  // Returns why the photograph cannot be added, or nothing.
  std::string addImage(const std::string& name, const Fingerprint& fingerprint,
                       Extraction extraction, Writer& writer);

  // The groups of images that are taken to have one focal length only because they share a folder
  // and a size, upright or turned.
  std::vector<std::vector<int>> presumedGroups() const;
  // Gives each of these a camera of its own, and returns the change that stores that.
  Writer::Change separate(const std::vector<int>& images);

 private:
  void remember(StoredImage image);
  std::string keyOf(const std::string& name, const Shot& shot) const;
  int nextCameraId() const { return cameras_.empty() ? 1 : cameras_.rbegin()->first + 1; }

  CameraChoice choice_;
  const CollectionOptions& options_;
  std::vector<StoredImage> images_;
  std::unordered_map<std::string, int> indexByName_;
  std::unordered_map<int, int> indexById_;
  int lastImageId_;
  std::map<int, StoredCamera> cameras_;
  std::unordered_map<std::string, int> cameraByKey_;
};

}  // namespace annex::collection
