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

std::string extensionOf(const Path& path) { return cv::toLowerCase(path.extension().string()); }

std::string readFile(const Path& path, size_t maxBytes) {
  std::ifstream file(path, std::ios::binary);
  if (!file) fail(path, lastError());
  std::string content;
  std::string part(1 << 16, 0);
  while (file) {
    if (file.read(part.data(), static_cast<std::streamsize>(part.size())).bad())
      fail(path, lastError());
    content.append(part, 0, file.gcount());
    if (content.size() > maxBytes || (content.size() == part.size() && fs::is_regular_file(path) &&
                                      fs::file_size(path) > maxBytes))
      fail(path, "is larger than the limit of " + std::to_string(maxBytes) + " bytes");
  }
  return content;
}

cv::Mat readGreyImage(const Path& path) {
  if (!std::ifstream(path)) fail(path, lastError());
  if (fs::is_directory(path)) fail(path, "is a folder, not an image");
  cv::Mat image;
  try {
    image = cv::imread(path.string(), cv::IMREAD_GRAYSCALE | cv::IMREAD_ANYDEPTH);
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
  for (const Path& input : inputs) taken.insert(identityOf(input));
  for (const Path& output : outputs) {
    if (output.empty() || fs::is_other(output)) continue;
    const Path identity = identityOf(output);
    if (!taken.insert(identity).second)
      fail(output, "is already an input or an output of this command");
    if (!fs::is_directory(identity.parent_path())) fail(output, "its folder does not exist");
  }
}

void writePicture(const Path& path, const cv::Mat& picture) {
  std::vector<uchar> bytes;
  if (!cv::haveImageWriter(path.string()) || !cv::imencode(extensionOf(path), picture, bytes)) {
    fail(path, "cannot be written in that format; end the name in .png or .jpg");
  }
  writeFile(path, {reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

}  // namespace annex::samples
