#include <annex/detail/files.hpp>

#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <set>
#include <system_error>
#include <thread>

#include <annex/detail/error.hpp>

namespace annex::detail {
namespace {

namespace fs = std::filesystem;

std::string lastError() { return std::generic_category().message(errno); }

std::string extensionOf(const fs::path& path) { return cv::toLowerCase(path.extension().string()); }

bool writeDirectly(const fs::path& path, std::string_view content) {
  std::ofstream file(path, std::ios::binary);
  file << content;
  file.close();
  return !file.fail();
}

}  // namespace

bool hasStorageName(const fs::path& path) {
  return std::set<std::string>{".yml", ".yaml", ".xml", ".json"}.count(extensionOf(path)) > 0;
}

void writeFile(const fs::path& path, std::string_view content) {
  const auto fail = [&](const std::string& cause) {
    reject(path.string(), ": cannot be written: ", cause);
  };
  std::error_code error;
  // A pipe or a device cannot be replaced.
  if (fs::is_other(path, error)) {
    if (!writeDirectly(path, content)) fail(lastError());
    return;
  }
  const fs::path target = fs::weakly_canonical(fs::absolute(path, error), error);
  if (error) fail(error.message());
  const fs::path temporary =
      target.parent_path() / concat(".annex-", getpid(), "-", std::this_thread::get_id(), ".tmp");
  if (writeDirectly(temporary, content) && std::rename(temporary.c_str(), target.c_str()) == 0)
    return;
  const std::string cause = lastError();
  fs::remove(temporary, error);
  fail(cause);
}

void writeStorage(const fs::path& path, const std::function<void(cv::FileStorage&)>& fill) {
  require(hasStorageName(path), path.string(), ": the name must end in .yml, .yaml, .xml or .json");
  // In memory first, because cv::FileStorage does not report a full disk.
  cv::FileStorage storage(extensionOf(path), cv::FileStorage::WRITE | cv::FileStorage::MEMORY);
  fill(storage);
  writeFile(path, storage.releaseAndGetString());
}

void saveAlgorithm(const cv::Algorithm& algorithm, const fs::path& path) {
  writeStorage(path, [&](cv::FileStorage& storage) {
    storage << algorithm.getDefaultName() << "{";
    algorithm.write(storage);
    storage << "}";
  });
}

void loadAlgorithm(cv::Algorithm& algorithm, const fs::path& path) {
  if (std::ifstream file(path); !file || (file.peek() == EOF && file.bad()))
    reject(path.string(), ": ", lastError());
  cv::FileStorage storage;
  cv::FileNode saved;
  try {
    if (storage.open(path.string(), cv::FileStorage::READ))
      saved = storage[algorithm.getDefaultName()];
  } catch (const cv::Exception& error) {
    // OpenCV's parsers put the line and the cause where the function's name belongs.
    reject(path.string(), ": is damaged, or not YAML, XML or JSON: ",
           error.code == cv::Error::StsParseError ? error.func + " " + error.err : error.err);
  } catch (const std::logic_error&) {
    reject(path.string(), ": is damaged");
  }
  require(saved.isMap(), path.string(), ": has no entry ", algorithm.getDefaultName());
  try {
    algorithm.read(saved);
  } catch (const cv::Exception& error) {
    reject(path.string(), ": ", error.err);
  }
}

}  // namespace annex::detail
