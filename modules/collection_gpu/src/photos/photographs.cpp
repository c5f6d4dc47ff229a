#include <annex/detail/photographs.hpp>

#include <annex/detail/error.hpp>
#include <annex/detail/files.hpp>
#include <annex/imageio/decoding.hpp>
#include <annex/imageio/tags.hpp>

#include "photos/listing.hpp"

namespace annex::detail {

Photograph readPhotograph(const std::string& folder, const std::string& name,
                          const std::string& masks) {
  const std::filesystem::path path = std::filesystem::path(folder) / name;
  const std::string file = readFile(path, imageio::kMostFileBytes);
  try {
    const imageio::Decoded decoded =
        imageio::decode(file, imageio::Colours::Bgr, imageio::Frame::Stored);
    return {decoded.pixels,
            collection::withMask(decoded.visible, collection::maskPathOf(masks, name),
                                 decoded.pixels.size())};
  } catch (const cv::Exception& error) {
    if (error.code != cv::Error::StsBadArg) throw;
    reject(path.string(), ": ", error.err);
  }
}

int quarterTurnsOf(const std::string& path) try {
  // A mirrored orientation counts as the turn that it has.
  constexpr int kTurns[] = {0, 0, 0, 2, 2, 1, 1, 3, 3};
  const int orientation = imageio::tagsOf(readFile(path, imageio::kMostFileBytes)).orientation;
  return orientation >= 0 && orientation <= 8 ? kTurns[orientation] : 0;
} catch (const cv::Exception&) {
  return 0;
}

void useHeifLibrary(const std::string& path) { imageio::heifLibraryName() = path; }

}  // namespace annex::detail
