#include "search/session.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <iostream>

#include "search/containers.hpp"

#include "common/program.hpp"

namespace annex::samples {
namespace {

namespace fs = std::filesystem;

bool isFolder(const std::string& path) {
  std::error_code ignored;
  return path != "-" && fs::is_directory(path, ignored);
}

std::string identityOf(const std::string& path) {
  std::error_code ignored;
  return (fs::weakly_canonical(fs::absolute(path).parent_path(), ignored) /
          fs::path(path).filename())
      .string();
}

}  // namespace

bool isTheOutput(const struct stat& facts) {
  static const struct stat kOutput = [] {
    struct stat output{};
    fstat(STDOUT_FILENO, &output);
    return output;
  }();
  return S_ISREG(facts.st_mode) && facts.st_dev == kOutput.st_dev && facts.st_ino == kOutput.st_ino;
}

Session::Session(const SearchOptions& options)
    : options_(options),
      keywords_(options),
      finder_(keywords_, options),
      report_(keywords_, options, options.paths.size() > 1 || isFolder(options.paths[0])) {}

int Session::run() {
  for (const std::string& path : options_.paths)
    isFolder(path) ? searchFolder(path) : searchPath(path, true);
  report_.finish();
  return failed_ ? 2 : report_.hasHits() ? 0 : 1;
}

void Session::searchPath(const std::string& path, bool isNamed) {
  // Files of /proc and /sys do not have the size that they state.
  constexpr off_t kLeastForBlocks = 1 << 20;
  std::string shown = path;
  try {
    const Descriptor file(path);
    struct stat facts{};
    fstat(file.number(), &facts);
    if (isTheOutput(facts)) return complain(path + ": is also the output");
    const bool seeks = path != "-" && (S_ISREG(facts.st_mode) || S_ISBLK(facts.st_mode));
    std::string start(kMagicBytes, 0);
    start.resize(seeks ? std::max<ssize_t>(pread(file.number(), start.data(), start.size(), 0), 0)
                       : 0);
    bool isDone = false;
    std::unique_ptr<Disk> disk = seeks && !options_.raw ? imageOf(shown, start, isDone) : nullptr;
    if (isDone) return;
    if (!disk && seeks &&
        (S_ISBLK(facts.st_mode) || facts.st_size >= kLeastForBlocks ||
         (options_.skipErrors && facts.st_blocks > 0))) {
      warnIfPacked(path, start, isNamed);
      disk = openRaw({path});
    }
    disk ? searchDisk(shown, *disk) : searchPipe(path, file.number(), isNamed);
    report_.end(shown);
  } catch (const std::runtime_error& error) {
    complain(error.what());
  }
}

std::unique_ptr<Disk> Session::imageOf(std::string& path, std::string_view start, bool& isDone) {
  if (const std::string first = firstEwfSegmentOf(start, path); !first.empty()) {
    if (searchedParts_.count(identityOf(first)) > 0) {
      isDone = true;
      return nullptr;
    }
    try {
      std::unique_ptr<Disk> disk = openEwf(first);
      searchedParts_.insert(identityOf(path = first));
      return disk;
    } catch (const std::runtime_error& error) {
      complain(path + ": is an E01 image, but " + error.what());
      return nullptr;
    }
  }
  if (!isNumberedPart(path)) return nullptr;
  isDone = searchedParts_.count(identityOf(path)) > 0;
  if (isDone) return nullptr;
  const SplitImage image(path);
  const bool belongs = std::count(image.parts.begin(), image.parts.end(), path) > 0;
  if (!belongs) {
    // Without a first part it may be any file with a number at its end, such as report.2024.
    if (!image.parts.empty() || !image.missing.empty())
      note(path +
           ": follows a missing part, so it is searched by itself, with offsets from its start");
    return nullptr;
  }
  if (!image.missing.empty() && searchedParts_.insert(identityOf(image.missing)).second)
    complain(image.missing + ": this part of a split image is missing");
  if (image.parts.size() < 2) return nullptr;
  if (!image.hasSizesOfParts) {
    if (path == image.parts[0])
      note(path +
           ": the numbered files do not have the sizes of a split image's parts, so each is "
           "searched by itself");
    return nullptr;
  }
  for (const std::string& part : image.parts) searchedParts_.insert(identityOf(part));
  std::unique_ptr<Disk> disk = openRaw(image.parts);
  path = image.parts[0];
  disk->notes.push_back("its " + std::to_string(image.parts.size()) +
                        " parts are searched as one disk");
  std::string first(std::min<uint64_t>(kMagicBytes, disk->size()), 0);
  first.resize(disk->read(0, first.data(), first.size()).bytes);
  warnIfPacked(path, first, true);
  return disk;
}

// A folder is full of documents that are archives, so only those that the user named get a warning.
void Session::warnIfPacked(const std::string& path, std::string_view start, bool isNamed) {
  if (options_.raw) return;
  if (const char* format = diskFormatOf(start, path)) {
    note(path + ": is a disk image in the " + format +
         " format. Only its bytes are searched, so compressed or scattered content is missed, "
         "and offsets are not the disk's; convert it to a raw image");
  } else if (const char* archive = isNamed ? archiveFormatOf(start) : nullptr) {
    note(path + ": is compressed by " + archive + ", so its content is missed; unpack it");
  }
}

Session::Found Session::findIn(const Excerpt& excerpt, Stream& stream) const {
  // So the hits take no more memory than a few times the bytes.
  const size_t most = 1024 + excerpt.bytes.size() / 8;
  std::vector<SignatureMatch> hits;
  finder_.find(
      excerpt,
      [&](const std::vector<SignatureMatch>& more) {
        hits.insert(hits.end(), more.begin(), more.end());
        return hits.size() <= most;
      },
      stream);
  return {excerpt, hits.size() <= most ? std::optional(std::move(hits)) : std::nullopt};
}

void Session::print(const std::string& path, const Found& found) {
  const auto sink = [&](const std::vector<SignatureMatch>& hits) {
    if (progress_ && !hits.empty()) progress_->clear();
    report_.add(path, found.excerpt, hits);
    return std::cout.good();
  };
  if (found.hits) sink(*found.hits);
  if (!found.hits)
    backEnds_.run(own_, [&](Stream& stream) { finder_.find(found.excerpt, sink, stream); });
}

void Session::note(const std::string& message) {
  if (progress_) progress_->clear();
  warn(message);
}

void Session::complain(const std::string& message) {
  note(message);
  failed_ = true;
}

}  // namespace annex::samples
