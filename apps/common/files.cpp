#include "common/files.hpp"

#include <set>
#include <stdexcept>

#include <opencv2/imgcodecs.hpp>

namespace annex::apps {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail(const Path& path, const std::string& cause) {
  throw std::runtime_error(path.string() + ": " + cause);
}

}  // namespace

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

}  // namespace annex::apps
