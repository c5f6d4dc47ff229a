// The many small files of a folder.
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <list>

#include <annex/detail/sequencer.hpp>

#include "search/containers.hpp"
#include "search/session.hpp"

namespace annex::samples {
namespace {

namespace fs = std::filesystem;

constexpr size_t kFilesPerBatch = 128;
constexpr size_t kLargestSmallFile = 1 << 20;
constexpr size_t kLargestPack = 4 << 20;

// The bytes of a small file that is nothing but its bytes. Nothing for any other, and after an
// error.
std::optional<std::string_view> readIfPlain(const std::string& path, bool isRaw, char* room) {
  if (!isRaw && isNumberedPart(path)) return std::nullopt;
  try {
    const Descriptor file(path);
    struct stat facts{};
    if (fstat(file.number(), &facts) != 0 || isTheOutput(facts)) return std::nullopt;
    const std::string_view bytes(room, facts.st_size);
    // The byte more shows a file that is longer than it says.
    const bool isWhole = bytes.size() < kLargestSmallFile &&
                         read(file.number(), room, bytes.size() + 1) == facts.st_size;
    return isWhole && (isRaw || diskFormatOf(bytes, path) == nullptr) ? std::optional(bytes)
                                                                      : std::nullopt;
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

}  // namespace

struct Session::Batch {
  std::vector<std::optional<Found>> files;  // nothing for those that are left to searchPath()
  std::list<std::string> kept;              // the bytes that printing will need
};

// A thread's. Fresh memory for each batch would cost more than reading it.
struct Session::Reader {
  std::unique_ptr<char[]> buffer{new char[kLargestPack + kLargestSmallFile]};
  BackEnds::Streams streams;
};

// As grep -r, it follows no link and opens no device that it meets on the way.
void Session::list(const std::string& folder, std::vector<std::string>& files) {
  std::error_code error;
  std::vector<std::pair<std::string, bool>> entries;
  for (fs::directory_iterator it(folder, error); !error && it != fs::directory_iterator();
       it.increment(error)) {
    std::error_code problem;
    if (!it->is_symlink(problem) && (it->is_regular_file(problem) || it->is_directory(problem)))
      entries.emplace_back(it->path().native(), it->is_directory(problem));
    if (problem) complain(it->path().string() + ": " + problem.message());
  }
  if (error) complain(folder + ": " + error.message());
  std::sort(entries.begin(), entries.end());
  for (auto& [path, isFolder] : entries)
    isFolder ? list(path, files) : files.push_back(std::move(path));
}

// On a GPU, one launch over all the bytes shows which files are worth a look. A match there may
// straddle two files, so the CPU then searches each of those by itself.
void Session::searchPack(Batch& batch, size_t first, size_t end, std::string_view pack,
                         Reader& reader) {
  backEnds_.run(reader.streams, [&](Stream& stream) {
    const bool isOnGpu = stream.backend() == Backend::CUDA;
    std::vector<bool> mayMatch(end, !isOnGpu);
    size_t file = first;
    const auto endOf = [&](size_t i) {
      return batch.files[i] ? batch.files[i]->excerpt.bytes.end() : pack.begin();
    };
    const auto mark = [&](const std::vector<SignatureMatch>& matches) {
      for (const SignatureMatch& match : matches) {
        while (pack.begin() + match.offset >= endOf(file)) ++file;
        mayMatch[file] = true;
      }
      return true;
    };
    if (isOnGpu) keywords_.searcher->searchMemory(pack.data(), pack.size(), mark, stream);
    for (size_t i = first; i < end; ++i) {
      std::optional<Found>& found = batch.files[i];
      if (!found || !mayMatch[i]) continue;
      found = findIn(found->excerpt, reader.streams.cpu);
      if (!found->hits || (options_.context && !found->hits->empty()))
        found->excerpt.bytes = batch.kept.emplace_back(found->excerpt.bytes);
    }
  });
}

Session::Batch Session::readBatch(const std::string* paths, size_t count, Reader& reader) {
  Batch batch{std::vector<std::optional<Found>>(count), {}};
  for (size_t first = 0, i = 0; first < count; first = i) {
    size_t filled = 0;
    for (; i < count && filled < kLargestPack; ++i) {
      if (const auto bytes = readIfPlain(paths[i], options_.raw, &reader.buffer[filled])) {
        batch.files[i].emplace(Found{{*bytes, 0, 0, bytes->size()}, std::vector<SignatureMatch>()});
        filled += bytes->size();
      }
    }
    searchPack(batch, first, i, {reader.buffer.get(), filled}, reader);
  }
  return batch;
}

void Session::searchFolder(const std::string& folder) {
  std::vector<std::string> files;
  list(folder, files);
  const size_t batches = (files.size() + kFilesPerBatch - 1) / kFilesPerBatch;
  std::vector<Reader> readers(std::clamp<size_t>(batches, 1, cv::getNumThreads()));
  const auto produce = [&](int thread, size_t i) {
    const size_t first = i * kFilesPerBatch;
    return readBatch(&files[first], std::min(kFilesPerBatch, files.size() - first),
                     readers[thread]);
  };
  detail::mapInOrder(batches, static_cast<int>(readers.size()), produce,
                     [&](size_t i, const Batch& batch) {
                       const std::string* path = &files[i * kFilesPerBatch];
                       for (const std::optional<Found>& found : batch.files) {
                         if (found) print(*path, *found);
                         if (found) report_.end(*path);
                         if (!found) searchPath(*path, false);
                         ++path;
                       }
                       return std::cout.good();
                     });
}

}  // namespace annex::samples
