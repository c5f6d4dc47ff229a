// What a database holds, apart from the features and matches themselves.
#pragma once

#include <optional>
#include <unordered_map>

#include <annex/collection_gpu.hpp>

#include "database/writer.hpp"
#include "pairs/schedule.hpp"

namespace annex::collection {

// Keeps itself in step with the changes that it gives to a Writer. Images are known by their index,
// which rises with their id.
class Catalogue {
 public:
  Catalogue(Database& database, const CollectionOptions& options);

  int size() const { return static_cast<int>(images_.size()); }
  Image image(int index) const;
  std::vector<std::string> names() const;
  std::optional<int> indexOf(const std::string& name) const;
  // The images that have been matched with fewer of those that look like them.
  std::vector<int> imagesWithFewer(int neighbours) const;
  Pairs triedPairs() const;

  // The photographs that are not stored yet. Throws if a stored one has been replaced.
  std::vector<Photo> newAmong(const std::vector<Photo>& photos, Warnings& warnings) const;

  // Returns why the photograph cannot be added, or nothing.
  std::string addImage(const std::string& name, int64_t fingerprint, Extraction extraction,
                       Writer& writer);
  void addPairs(const MatchTask& task, std::vector<PairResult> results, Writer& writer);

  void describe(CollectionSummary& summary) const;

 private:
  void remember(StoredImage image);
  // Nothing if a user has deleted one of its images.
  std::optional<cv::Vec2i> indicesOf(const StoredPair& pair) const;

  CameraChoice choice_;
  bool sharesOneCamera_;
  std::vector<StoredImage> images_;
  std::unordered_map<std::string, int> indexByName_;
  std::unordered_map<int, int> indexById_;
  int lastImageId_;
  std::map<int, StoredCamera> cameras_;
  std::unordered_map<std::string, int> cameraByKey_;
  std::vector<StoredPair> pairs_;
};

}  // namespace annex::collection
