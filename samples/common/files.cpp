#include "common/files.hpp"

#include <unistd.h>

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

bool writeDirectly(const Path& path, std::string_view content) {
  std::ofstream file(path, std::ios::binary);
  file << content;
  file.close();
  return !file.fail();
}

}  // namespace

std::string extensionOf(const Path& path) { return cv::toLowerCase(path.extension().string()); }

bool hasStorageName(const Path& path) {
  return std::set<std::string>{".yml", ".yaml", ".xml", ".json"}.count(extensionOf(path)) > 0;
}

std::string readFile(const Path& path, size_t maxBytes) {
  std::ifstream file(path, std::ios::binary);
  std::string content(maxBytes + 1, 0);
  if (!file || file.read(content.data(), static_cast<std::streamsize>(content.size())).bad())
    fail(path, lastError());
  content.resize(file.gcount());
  if (content.size() > maxBytes)
    fail(path, "is larger than the limit of " + std::to_string(maxBytes) + " bytes");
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

void writeFile(const Path& path, std::string_view content) {
  // A pipe or a device cannot be replaced.
  if (fs::is_other(path)) {
    if (!writeDirectly(path, content)) fail(path, "cannot be written: " + lastError());
    return;
  }
  const Path target = fs::weakly_canonical(fs::absolute(path));
  const Path temporary = target.parent_path() / (".annex-" + std::to_string(getpid()) + ".tmp");
  if (writeDirectly(temporary, content) && std::rename(temporary.c_str(), target.c_str()) == 0)
    return;
  const std::string cause = lastError();
  std::error_code ignored;
  fs::remove(temporary, ignored);
  fail(path, "cannot be written: " + cause);
}

void writePicture(const Path& path, const cv::Mat& picture) {
  std::vector<uchar> bytes;
  if (!cv::haveImageWriter(path.string()) || !cv::imencode(extensionOf(path), picture, bytes)) {
    fail(path, "cannot be written in that format; end the name in .png or .jpg");
  }
  writeFile(path, {reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

void writeStorage(const Path& path, const std::function<void(cv::FileStorage&)>& fill) {
  if (!hasStorageName(path)) {
    fail(path, "the name must end in .yml, .yaml, .xml or .json");
  }
  // In memory first, because cv::FileStorage does not report a full disk.
  cv::FileStorage storage(extensionOf(path), cv::FileStorage::WRITE | cv::FileStorage::MEMORY);
  fill(storage);
  writeFile(path, storage.releaseAndGetString());
}

}  // namespace annex::samples
