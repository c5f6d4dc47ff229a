#include "database/follow_folder.hpp"

#include <unordered_map>
#include <unordered_set>

#include <annex/detail/error.hpp>
#include <annex/detail/parallel_for.hpp>

#include "photos/listing.hpp"

namespace annex::collection {
namespace {

void noteAbout(const std::vector<const StoredImage*>& images, const std::string& what,
               Warnings& warnings) {
  if (images.empty()) return;
  const size_t more = images.size() - 1;
  warnings.push_back(what + images[0]->name +
                     (more > 0 ? detail::concat(" and ", more, " more") : ""));
}

}  // namespace

std::vector<Photo> followFolder(Database& database, const std::vector<Photo>& photos,
                                bool mayReplaceAll, Warnings& warnings) {
  const std::vector<StoredImage> stored = database.images();
  if (stored.empty()) return photos;
  std::vector<Fingerprint> prints(photos.size());
  detail::parallelFor(static_cast<int>(photos.size()),
                      [&](int i) { prints[i] = fingerprintOf(photos[i]); });

  std::unordered_map<std::string_view, const StoredImage*> byName;
  for (const StoredImage& image : stored) byName[image.name] = &image;
  // The image that each photograph is, first by name and then by content alone.
  std::vector<const StoredImage*> images(photos.size());
  std::unordered_set<const StoredImage*> isKept;
  std::unordered_set<std::string_view> names;
  for (size_t i = 0; i < photos.size(); ++i) {
    names.insert(photos[i].name);
    const auto named = byName.find(photos[i].name);
    if (named != byName.end() && named->second->hasFeatures &&
        named->second->fingerprint.agreesWith(prints[i]))
      isKept.insert(images[i] = named->second);
  }
  std::multimap<int64_t, const StoredImage*> byContent;
  for (const StoredImage& image : stored) {
    if (image.hasFeatures && isKept.count(&image) == 0)
      byContent.emplace(image.fingerprint.tail, &image);
  }
  std::vector<size_t> renamed;
  std::vector<Photo> fresh;
  for (size_t i = 0; i < photos.size(); ++i) {
    if (images[i] != nullptr) continue;
    const auto [first, end] = byContent.equal_range(prints[i].tail);
    const auto same = std::find_if(first, end, [&](const auto& entry) {
      return entry.second->fingerprint.agreesWith(prints[i]);
    });
    if (same == end) {
      fresh.push_back(photos[i]);
      continue;
    }
    isKept.insert(images[i] = same->second);
    renamed.push_back(i);
    byContent.erase(same);
  }

  std::vector<const StoredImage*> gone;
  std::vector<const StoredImage*> changed;
  std::vector<int> removed;
  for (const StoredImage& image : stored) {
    if (isKept.count(&image) > 0) continue;
    (names.count(image.name) > 0 ? changed : gone).push_back(&image);
    removed.push_back(image.id);
  }
  detail::require(mayReplaceAll || gone.size() < stored.size(),
                  "the database is of another folder, with ", stored[0].name,
                  "; name that folder or a new database, or give --overwrite");
  noteAbout(gone, "no longer in the folder, so removed from the database: ", warnings);
  noteAbout(changed, "read again, as the file, its mask or its features have changed: ", warnings);

  database.migrate();
  database.transaction([&] {
    if (!removed.empty()) database.removeImages(removed);
    // Two photographs may have swapped their names. No name in a folder starts with a slash.
    for (const size_t i : renamed) database.renameImage(images[i]->id, "/" + photos[i].name);
    for (const size_t i : renamed) database.renameImage(images[i]->id, photos[i].name);
    for (size_t i = 0; i < photos.size(); ++i) {
      if (images[i] != nullptr && images[i]->fingerprint.head == 0)
        database.setFingerprint(images[i]->id, prints[i]);
    }
    if (database.hasLostPairs()) database.forgetNeighbours();
  });
  return fresh;
}

}  // namespace annex::collection
