#include "photos/listing.hpp"

#include <algorithm>
#include <cstring>
#include <fstream>
#include <map>
#include <set>

#include <opencv2/imgcodecs.hpp>

#include <annex/detail/arrays.hpp>
#include <annex/detail/error.hpp>
#include <annex/detail/files.hpp>
#include <annex/detail/photographs.hpp>
#include <annex/imageio/decoding.hpp>

namespace annex::collection {
namespace {

namespace fs = std::filesystem;
using detail::concat;
using detail::require;

constexpr size_t kMostPhotos = 500000;

// Content alone cannot decide: a camera's raw file looks like a TIFF, and decodes as its thumbnail.
bool isPhotograph(const fs::path& path) {
  static const std::set<std::string> kExtensions{
      ".avif", ".bmp", ".exr", ".heic", ".heif", ".jfif", ".jp2", ".jpe",  ".jpeg",
      ".jpg",  ".pbm", ".pgm", ".png",  ".pnm",  ".ppm",  ".tif", ".tiff", ".webp"};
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
    if (file[0] == '.' || file == "@eaDir" || isOfDatabase(path) || above_.count(path) > 0) return;
    std::error_code error;
    if (entry.is_directory(error) && fs::exists(path / detail::kListOfOwnFiles, error)) return;
    if (entry.is_directory(error)) return enter(fs::canonical(path), prefix + file + '/');
    if (entry.is_other(error) || !isPhotograph(path))
      return others[detail::extensionOf(path)].add(prefix + file);
    require(photos.size() < kMostPhotos, "the folder has over ", kMostPhotos,
            " photographs, which is the limit");
    const uint64_t bytes = entry.file_size(error);
    photos.push_back({prefix + file, path, {}, error ? 0 : bytes});
  }

  // The mask or the folder of masks, and the folders being listed. A link to one of them is not
  // followed.
  std::set<fs::path> above_;
  std::string database_;
  Warnings& warnings_;
};

void findMasks(const fs::path& masks, std::vector<Photo>& photos, Warnings& warnings) {
  Tally unmasked;
  for (Photo& photo : photos) {
    photo.maskPath = maskPathOf(masks, photo.name);
    if (photo.maskPath.empty()) unmasked.add(photo.name);
  }
  require(unmasked.count < photos.size(), masks.string(),
          ": has no mask of any photograph; that of ", photos[0].name, " would be ", photos[0].name,
          ".png");
  if (unmasked.count > 0) warnings.push_back("no mask was found for " + unmasked.text());
}

}  // namespace

std::string maskPathOf(const std::string& masks, const std::string& name) {
  if (masks.empty() || fs::is_regular_file(masks)) return masks;
  const fs::path named = fs::path(masks) / name;
  for (const fs::path& stem : {named, fs::path(named).replace_extension()}) {
    for (const char* extension : {".png", ".PNG"}) {
      if (std::error_code error; fs::exists(stem.string() + extension, error))
        return stem.string() + extension;
    }
  }
  return {};
}

cv::Mat withMask(const cv::Mat& visible, const std::string& path, cv::Size size) {
  if (path.empty()) return visible;
  cv::Mat mask;
  try {
    mask = imageio::decodeMask(detail::readFile(path, imageio::kMostFileBytes));
  } catch (const cv::Exception& error) {
    if (error.code != cv::Error::StsBadArg) throw;
    detail::reject("its mask ", error.err);
  }
  require(mask.size() == size, "its mask is ", detail::sizeText(mask.size()),
          " but its stored pixels are ", detail::sizeText(size),
          mask.cols == size.height && mask.rows == size.width
              ? "; as in COLMAP, a mask is not turned by EXIF's orientation"
              : "");
  return visible.empty() ? mask : mask & visible;
}

bool comesBefore(const std::string& a, const std::string& b) {
  return strverscmp(a.c_str(), b.c_str()) < 0;
}

std::vector<Photo> listPhotos(const std::string& folder, const std::string& masks,
                              const std::string& database, Warnings& warnings) {
  const fs::path top = existingFolder(folder);
  const bool isOneMask = fs::is_regular_file(masks);
  const fs::path maskFolder = masks.empty() ? fs::path()
                              : isOneMask   ? fs::canonical(masks)
                                            : existingFolder(masks);
  require(maskFolder != top, masks, ": the masks need a folder of their own");
  Walk walk(maskFolder, fs::weakly_canonical(fs::absolute(database)), warnings);
  walk.enter(top, "");
  std::string ignored;
  for (const auto& kind : walk.others)
    ignored += (ignored.empty() ? "" : "; ") + kind.second.text();
  if (!ignored.empty())
    ignored = "not JPEG, PNG, TIFF, HEIC or another format of OpenCV's: " + ignored;
  require(!walk.photos.empty(), folder, ": has no photographs",
          ignored.empty() ? "" : ". Its files are ", ignored);
  if (!ignored.empty()) warnings.push_back("ignored as " + ignored);
  std::sort(walk.photos.begin(), walk.photos.end(),
            [](const Photo& a, const Photo& b) { return comesBefore(a.name, b.name); });
  if (!masks.empty()) findMasks(maskFolder, walk.photos, warnings);
  return std::move(walk.photos);
}

// FNV-1a. Databases hold these values, so the method must not change.
Fingerprint fingerprintOf(const Photo& photo) {
  constexpr std::streamoff kTailBytes = 1 << 16;
  constexpr std::streamoff kHeadBytes = 1 << 17;
  constexpr uint64_t kBasis = 0xcbf29ce484222325U;
  uint64_t tail = kBasis;
  uint64_t head = kBasis;
  for (const std::string* path : {&photo.path, &photo.maskPath}) {
    std::ifstream file(*path, std::ios::binary | std::ios::ate);
    if (!file) continue;
    const std::streamoff size = std::max<std::streamoff>(file.tellg(), 0);
    const auto add = [&](uint64_t& hash, std::streamoff from, std::streamoff count) {
      std::string bytes(count, 0);
      file.seekg(from).read(bytes.data(), count);
      for (const char byte : bytes) hash = (hash ^ static_cast<uint8_t>(byte)) * 0x100000001b3U;
    };
    const std::streamoff beforeTail = size - std::min(size, kTailBytes);
    add(tail, beforeTail, size - beforeTail);
    add(head += size, 0, std::min(beforeTail, kHeadBytes));
  }
  return {static_cast<int64_t>(tail), static_cast<int64_t>(head | 1)};
}

}  // namespace annex::collection
