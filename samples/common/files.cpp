#include "common/files.hpp"

#include <cerrno>
#include <fstream>
#include <set>
#include <stdexcept>
#include <system_error>

#include <opencv2/imgcodecs.hpp>

namespace annex::samples {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail(const Path& path, const std::string& cause) {
  throw std::runtime_error(path.string() + ": " + cause);
}

std::string lastError() { return std::generic_category().message(errno); }

}  // namespace

cv::Mat readImage(const Path& path, Colours colours) {
  if (!std::ifstream(path)) fail(path, lastError());
  if (fs::is_directory(path)) fail(path, "is a folder, not an image");
  cv::Mat image;
  try {
    image = cv::imread(
        path.string(),
        (colours == Colours::Grey ? cv::IMREAD_GRAYSCALE : cv::IMREAD_COLOR) | cv::IMREAD_ANYDEPTH);
  } catch (const cv::Exception& error) {
    fail(path, "cannot be decoded (" + error.err + ")");
  }
  if (image.empty()) fail(path, "is damaged, or not an image that OpenCV can read");
  if (image.depth() != CV_8U) {
    fail(path, cv::format("has %d-bit pixels; convert it to 8-bit",
                          static_cast<int>(8 * image.elemSize1())));
  }
  return image;
}

void checkOutputs(const std::vector<Path>& outputs, const std::vector<Path>& inputs) {
  const auto identityOf = [](const Path& path) { return fs::weakly_canonical(fs::absolute(path)); };
  std::set<Path> taken;
  for (const Path& input : inputs) {
    if (!input.empty() && !fs::is_other(input)) taken.insert(identityOf(input));
  }
  for (const Path& output : outputs) {
    if (output.empty() || fs::is_other(output)) continue;
    const Path identity = identityOf(output);
    if (!taken.insert(identity).second)
      fail(output, "is already an input or an output of this command");
    if (!fs::is_directory(identity.parent_path())) fail(output, "its folder does not exist");
  }
}

void requirePictureName(const Path& path) {
  if (!path.empty() && !cv::haveImageWriter(path.string()))
    fail(path, "cannot be written in that format; end the name in .png or .jpg");
}

void writePicture(const Path& path, const cv::Mat& picture) {
  requirePictureName(path);
  std::vector<uchar> bytes;
  if (!cv::imencode(extensionOf(path), picture, bytes))
    fail(path, "cannot be written in that format; end the name in .png");
  writeFile(path, {reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

}  // namespace annex::samples
