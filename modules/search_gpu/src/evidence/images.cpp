#include "evidence/images.hpp"

#include <algorithm>
#include <filesystem>

#include "evidence/containers.hpp"

namespace annex::search {
namespace {

namespace fs = std::filesystem;

std::string identityOf(const std::string& path) {
  std::error_code ignored;
  return (fs::weakly_canonical(fs::absolute(path).parent_path(), ignored) /
          fs::path(path).filename())
      .string();
}

}  // namespace

Images::Image Images::open(const std::string& path, std::string_view start) {
  const std::string first = firstEwfSegmentOf(start, path);
  if (first.empty()) return isNumberedPart(path) ? openSplit(path) : Image{};
  if (opened_.count(identityOf(first)) > 0) return {nullptr, first, true};
  Image image{nullptr, first};
  try {
    image.disk = openEwf(first);
    opened_.insert(identityOf(first));
  } catch (const InputError& error) {
    note_(path + ": is an E01 image, but " + error.what(), true);
  }
  return image;
}

Images::Image Images::openSplit(const std::string& path) {
  if (opened_.count(identityOf(path)) > 0) return {nullptr, {}, true};
  const SplitImage split(path);
  if (std::count(split.parts.begin(), split.parts.end(), path) == 0) {
    // Without a first part it may be any file with a number at its end, such as report.2024.
    if (!split.parts.empty() || !split.missing.empty())
      note_(
          path +
              ": follows a missing part, so it is searched by itself, with offsets from its start",
          false);
    return {};
  }
  if (!split.missing.empty() && opened_.insert(identityOf(split.missing)).second)
    note_(split.missing + ": this part of a split image is missing", true);
  if (split.parts.size() < 2) return {};
  if (!split.hasSizesOfParts) {
    if (path == split.parts[0])
      note_(path +
                ": the numbered files do not have the sizes of a split image's parts, so each is "
                "searched by itself",
            false);
    return {};
  }
  for (const std::string& part : split.parts) opened_.insert(identityOf(part));
  Image image{openRaw(split.parts), split.parts[0]};
  image.disk->notes.push_back("its " + std::to_string(split.parts.size()) +
                              " parts are searched as one disk");
  const std::string warning = packingWarning(image.firstFile, Descriptor(image.firstFile).magic());
  if (!warning.empty()) note_(warning, false);
  return image;
}

bool mayStartImage(const std::string& path, std::string_view start) {
  if (const std::string first = firstEwfSegmentOf(start, path); !first.empty())
    return first == path;
  if (!isNumberedPart(path)) return false;
  const SplitImage split(path);
  return !split.parts.empty() && split.parts[0] == path;
}

}  // namespace annex::search
