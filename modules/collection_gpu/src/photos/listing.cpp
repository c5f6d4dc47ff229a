#include "photos/listing.hpp"

#include <algorithm>
#include <cstring>
#include <fstream>
#include <map>
#include <set>

#include <opencv2/imgcodecs.hpp>

#include <annex/detail/error.hpp>
#include <annex/detail/files.hpp>

namespace annex::collection {
namespace {

namespace fs = std::filesystem;
using detail::concat;
using detail::require;

constexpr size_t kMostPhotos = 500000;

// Content alone cannot decide: a camera's raw file looks like a TIFF, and decodes as its thumbnail.
bool isPhotograph(const fs::path& path) {
  static const std::set<std::string> kExtensions{".avif", ".bmp", ".exr",  ".jfif", ".jp2", ".jpe",
                                                 ".jpeg", ".jpg", ".pbm",  ".pgm",  ".png", ".pnm",
                                                 ".ppm",  ".tif", ".tiff", ".webp"};
  const std::string extension = detail::extensionOf(path);
  return kExtensions.count(extension) > 0 ||
         (extension.empty() && cv::haveImageReader(path.string()));
}

fs::path existingFolder(const std::string& name) {
  std::error_code error;
  fs::path path = fs::canonical(name, error);
  require(!error, name, ": ", error.message());
  require(fs::is_directory(path), name, ": is not a folder");
  return path;
}

// Names one example of many, so that a folder of them gives one line.
struct Tally {
  void add(const std::string& name) {
    if (count++ == 0 || name < example) example = name;
  }
  std::string text() const {
    return count == 1 ? example : concat(example, " and ", count - 1, " more like it");
  }

  size_t count = 0;
  std::string example;
};

class Walk {
 public:
  Walk(const fs::path& masks, std::string database, Warnings& warnings)
      : above_{masks}, database_(std::move(database)), warnings_(warnings) {}

  // `folder` is canonical.
  void enter(const fs::path& folder, const std::string& prefix) {
    if (!above_.insert(folder).second) return;
    std::error_code error;
    for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error))
      visit(*entry, prefix);
    if (error) warnings_.push_back(concat("left out ./", prefix, ": ", error.message()));
    above_.erase(folder);
  }

  std::vector<Photo> photos;
  std::map<std::string, Tally> others;  // by extension

 private:
  bool isOfDatabase(const fs::path& path) const {
    return path == database_ || path == database_ + "-journal" || path == database_ + "-wal" ||
           path == database_ + "-shm";
  }

  void visit(const fs::directory_entry& entry, const std::string& prefix) {
    const fs::path& path = entry.path();
    const std::string file = path.filename();
    // Systems keep thumbnails in hidden files, and Synology's in @eaDir.
    if (file[0] == '.' || file == "@eaDir" || isOfDatabase(path)) return;
    std::error_code error;
    if (entry.is_directory(error)) return enter(fs::canonical(path), prefix + file + '/');
    if (entry.is_other(error) || !isPhotograph(path))
      return others[detail::extensionOf(path)].add(prefix + file);
    require(photos.size() < kMostPhotos, "the folder has over ", kMostPhotos,
            " photographs, which is the limit");
    const uint64_t bytes = entry.file_size(error);
    photos.push_back({prefix + file, path, {}, error ? 0 : bytes});
  }

  // The folder of masks and those being listed. A link to one of them is not followed.
  std::set<fs::path> above_;
  std::string database_;
  Warnings& warnings_;
};

void findMasks(const fs::path& masks, std::vector<Photo>& photos, Warnings& warnings) {
  Tally unmasked;
  for (Photo& photo : photos) {
    const fs::path named = masks / photo.name;
    for (const fs::path& stem : {named, fs::path(named).replace_extension()}) {
      for (const char* extension : {".png", ".PNG"}) {
        std::error_code error;
        if (photo.maskPath.empty() && fs::exists(stem.string() + extension, error))
          photo.maskPath = stem.string() + extension;
      }
    }
    if (photo.maskPath.empty()) unmasked.add(photo.name);
  }
  require(unmasked.count < photos.size(), masks.string(),
          ": has no mask of any photograph; that of ", photos[0].name, " would be ", photos[0].name,
          ".png");
  if (unmasked.count > 0) warnings.push_back("no mask was found for " + unmasked.text());
}

}  // namespace

bool comesBefore(const std::string& a, const std::string& b) {
  return strverscmp(a.c_str(), b.c_str()) < 0;
}

std::vector<Photo> listPhotos(const std::string& folder, const std::string& masks,
                              const std::string& database, Warnings& warnings) {
  const fs::path top = existingFolder(folder);
  const fs::path maskFolder = masks.empty() ? fs::path() : existingFolder(masks);
  require(maskFolder != top, masks, ": the masks need a folder of their own");
  Walk walk(maskFolder, fs::weakly_canonical(fs::absolute(database)), warnings);
  walk.enter(top, "");
  std::string ignored;
  for (const auto& kind : walk.others)
    ignored += (ignored.empty() ? "" : "; ") + kind.second.text();
  if (!ignored.empty()) ignored = "not JPEG, PNG, TIFF or another format of OpenCV's: " + ignored;
  require(!walk.photos.empty(), folder, ": has no photographs",
          ignored.empty() ? "" : ". Its files are ", ignored);
  if (!ignored.empty()) warnings.push_back("ignored as " + ignored);
  std::sort(walk.photos.begin(), walk.photos.end(),
            [](const Photo& a, const Photo& b) { return comesBefore(a.name, b.name); });
  if (!masks.empty()) findMasks(maskFolder, walk.photos, warnings);
  return std::move(walk.photos);
}

// FNV-1a. Databases hold these values, so the method must not change.
int64_t fingerprintOf(const Photo& photo) {
  constexpr std::streamoff kTailBytes = 1 << 16;
  uint64_t hash = 0xcbf29ce484222325U;
  for (const std::string& path : {photo.path, photo.maskPath}) {
    std::ifstream file(path, std::ios::binary | std::ios::ate);
    if (!file) continue;
    std::string tail(std::clamp<std::streamoff>(file.tellg(), 0, kTailBytes), 0);
    const auto bytes = static_cast<std::streamoff>(tail.size());
    file.seekg(-bytes, std::ios::end).read(tail.data(), bytes);
    for (const char byte : tail) hash = (hash ^ static_cast<uint8_t>(byte)) * 0x100000001b3U;
  }
  return static_cast<int64_t>(hash);
}

}  // namespace annex::collection
