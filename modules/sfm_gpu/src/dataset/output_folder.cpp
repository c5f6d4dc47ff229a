#include "dataset/output_folder.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <iomanip>

#include <annex/detail/error.hpp>
#include <annex/detail/files.hpp>
#include <annex/detail/photographs.hpp>

namespace annex::sfm {
namespace {

namespace fs = std::filesystem;

constexpr int kListVersion = 1;
constexpr uint64_t kAnyContent = 0;

// FNV-1a of the size, the start and the end. Lists hold these values, so the method must not
// change.
uint64_t fingerprintOf(const fs::path& path) {
  constexpr std::streamoff kSampleBytes = 1 << 14;
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  const std::streamoff size = std::max<std::streamoff>(file.tellg(), 0);
  std::string sample(std::min(size, kSampleBytes), 0);
  const auto length = static_cast<std::streamoff>(sample.size());
  uint64_t hash = 0xcbf29ce484222325U + size;
  for (const std::streamoff start : {std::streamoff{0}, size - length}) {
    file.seekg(start).read(sample.data(), length);
    for (const char byte : sample) hash = (hash ^ static_cast<uint8_t>(byte)) * 0x100000001b3U;
  }
  return hash | 1;
}

bool staysInside(const fs::path& name) {
  return name.is_relative() && std::find(name.begin(), name.end(), "..") == name.end();
}

bool makeFolder(const fs::path& path) {
  detail::require(!path.empty(), "the folder for the result has no name");
  std::error_code error;
  const bool isNew = fs::create_directories(path, error);
  detail::require(!error, path.string(), ": the folder cannot be made: ", error.message());
  return isNew;
}

}  // namespace

OutputFolder::OutputFolder(const fs::path& path)
    : path_(path), staging_(path / ".annex-unfinished"), isNew_(makeFolder(path)) {
  std::ifstream list(path_ / detail::kListOfOwnFiles);
  int version = kListVersion;
  list >> version;
  detail::require(version == kListVersion, (path_ / detail::kListOfOwnFiles).string(),
                  ": is damaged, or from a later release");
  std::string name;
  for (uint64_t fingerprint = 0; list >> fingerprint >> std::quoted(name);) {
    if (staysInside(name)) files_.emplace(name, fingerprint);
  }
  // Some network file systems cannot lock a folder, and do without.
  lock_ = open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (flock(lock_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    close(lock_);
    detail::reject(path_.string(), ": another run is writing to it");
  }
  std::error_code ignored;
  fs::remove_all(staging_, ignored);
}

OutputFolder::~OutputFolder() {
  std::error_code ignored;
  fs::remove_all(staging_, ignored);
  if (isNew_) fs::remove(path_, ignored);  // if it is empty
  close(lock_);
}

bool OutputFolder::isOurs(const std::string& name) const {
  const auto [first, end] = files_.equal_range(name);
  if (first == end || !fs::is_regular_file(fs::symlink_status(path_ / name))) return false;
  const uint64_t fingerprint =
      first->second == kAnyContent ? kAnyContent : fingerprintOf(path_ / name);
  return std::any_of(first, end, [&](const auto& file) { return file.second == fingerprint; });
}

std::string OutputFolder::firstOtherFile(const std::string& subfolder) const {
  std::string first;
  std::error_code isMissing;
  for (const fs::directory_entry& entry : fs::directory_iterator(path_ / subfolder, isMissing)) {
    const std::string name = subfolder / entry.path().filename();
    if (entry.path().filename().string()[0] != '.' && files_.count(name) == 0 &&
        (first.empty() || name < first))
      first = name;
  }
  return first;
}

void OutputFolder::requireFree(const std::string& name) const {
  detail::require(!fs::exists(fs::symlink_status(path_ / name)) || isOurs(name),
                  (path_ / name).string(),
                  files_.count(name) > 0 ? ": has been changed since it was written"
                                         : ": was not written by cvannex",
                  ", and would be replaced; move it away, or name another folder");
}

fs::path OutputFolder::claim(const std::string& name) {
  requireFree(name);
  if (files_.count(name) == 0) {
    files_.emplace(name, kAnyContent);
    saveList();
  }
  makeFolder((path_ / name).parent_path());
  return path_ / name;
}

fs::path OutputFolder::stage(const std::string& name) const {
  makeFolder((staging_ / name).parent_path());
  return staging_ / name;
}

void OutputFolder::remove(const std::string& name) const {
  if (!isOurs(name)) return;
  fs::remove(path_ / name);
  std::error_code isNotEmpty;
  for (fs::path folder = fs::path(name).parent_path(); !folder.empty() &&
                                                       !fs::is_symlink(path_ / folder) &&
                                                       fs::remove(path_ / folder, isNotEmpty);)
    folder = folder.parent_path();
}

void OutputFolder::saveList() const {
  std::ostringstream list;
  list << kListVersion << '\n';
  for (const auto& [name, fingerprint] : files_)
    list << fingerprint << ' ' << std::quoted(name) << '\n';
  // If the process is killed here, its temporary file is in the folder that the next run clears.
  const fs::path staged = stage(detail::kListOfOwnFiles);
  detail::writeFile(staged, list.str());
  fs::rename(staged, path_ / detail::kListOfOwnFiles);
}

void OutputFolder::commit(const std::function<bool(const std::string&)>& isReplaced,
                          const std::vector<std::string>& indexes) {
  Files staged;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(staging_)) {
    if (entry.is_regular_file())
      staged.emplace(entry.path().lexically_relative(staging_), fingerprintOf(entry.path()));
  }
  for (const auto& file : staged) requireFree(file.first);
  Files after = staged;
  std::vector<std::string> stale = indexes;
  for (const auto& file : files_) {
    if (staged.count(file.first) > 0) continue;
    if (isReplaced(file.first)) {
      stale.push_back(file.first);
    } else {
      after.insert(file);
    }
  }
  files_.insert(staged.begin(), staged.end());
  saveList();
  for (const std::string& name : stale) remove(name);
  const auto moveIn = [&](const std::string& name) {
    makeFolder((path_ / name).parent_path());
    fs::rename(staging_ / name, path_ / name);
  };
  for (const auto& file : staged) {
    if (std::find(indexes.begin(), indexes.end(), file.first) == indexes.end()) moveIn(file.first);
  }
  for (const std::string& name : indexes) {
    if (staged.count(name) > 0) moveIn(name);
  }
  files_ = std::move(after);
  saveList();
}

}  // namespace annex::sfm
