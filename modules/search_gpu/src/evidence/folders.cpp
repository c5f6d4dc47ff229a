// The many small files of a folder.
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <list>

#include <annex/detail/sequencer.hpp>

#include "evidence/containers.hpp"
#include "evidence/walker.hpp"

namespace annex::search {
namespace {

namespace fs = std::filesystem;

constexpr size_t kFilesPerBatch = 128;
constexpr size_t kLargestSmallFile = 1 << 20;
constexpr size_t kLargestPack = 4 << 20;

}  // namespace

struct Walker::Batch {
  std::vector<std::optional<Found>> files;  // nothing for those that are left to searchPath()
  std::list<std::string> kept;              // the bytes that delivery will need
  std::vector<bool> isArchive;
};

// A thread's. Fresh memory for each batch would cost more than reading it.
struct Walker::Reader {
  std::unique_ptr<char[]> buffer{new char[kLargestPack + kLargestSmallFile + 1]};
  BackEnds::Streams streams;
};

// The bytes of a small file that is nothing but its bytes. Nothing for any other, and after an
// error.
std::optional<std::string_view> Walker::readIfPlain(const std::string& path, char* room) const {
  const bool isRaw = options_.raw;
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
  } catch (const InputError&) {
    return std::nullopt;
  }
}

// As grep -r, it follows no link and opens no device that it meets on the way.
void Walker::list(const std::string& folder, std::vector<std::string>& files) {
  std::error_code error;
  std::vector<std::pair<std::string, bool>> entries;
  for (fs::directory_iterator it(folder, error); !error && it != fs::directory_iterator();
       it.increment(error)) {
    std::error_code problem;
    if (!it->is_symlink(problem) && (it->is_regular_file(problem) || it->is_directory(problem)))
      entries.emplace_back(it->path().native(), it->is_directory(problem));
    if (problem) note(it->path().string() + ": " + problem.message(), true);
  }
  if (error) note(folder + ": " + error.message(), true);
  std::sort(entries.begin(), entries.end());
  for (auto& [path, isFolder] : entries)
    isFolder ? list(path, files) : files.push_back(std::move(path));
}

// On a GPU, one launch over all the bytes shows which files are worth a look. A match there may
// straddle two files, so the CPU then searches each of those by itself.
void Walker::searchPack(Batch& batch, size_t first, size_t end, std::string_view pack,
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
    if (isOnGpu) searcher_.searchMemory(pack.data(), pack.size(), mark, stream);
    for (size_t i = first; i < end; ++i) {
      std::optional<Found>& found = batch.files[i];
      if (!found || !mayMatch[i]) continue;
      found = findIn(found->excerpt, reader.streams.cpu);
      if (!found->matches || !found->matches->empty())
        found->excerpt.bytes = batch.kept.emplace_back(found->excerpt.bytes);
    }
  });
}

Walker::Batch Walker::readBatch(const std::string* paths, size_t count, Reader& reader) {
  Batch batch{std::vector<std::optional<Found>>(count), {}, std::vector<bool>(count)};
  for (size_t first = 0, i = 0; first < count; first = i) {
    size_t filled = 0;
    for (; i < count && filled < kLargestPack; ++i) {
      // This byte keeps a word at a file's edge from joining one of the next file.
      reader.buffer[filled] = '\xff';
      if (const auto bytes = readIfPlain(paths[i], &reader.buffer[filled + 1])) {
        batch.isArchive[i] = !options_.raw && archiveFormatOf(*bytes) != nullptr;
        batch.files[i].emplace(Found{{*bytes, 0, 0, bytes->size()}, std::vector<SignatureMatch>()});
        filled += 1 + bytes->size();
      }
    }
    searchPack(batch, first, i, {reader.buffer.get(), filled}, reader);
  }
  return batch;
}

void Walker::searchFolder(const std::string& folder) {
  std::vector<std::string> files;
  list(folder, files);
  const size_t batches = (files.size() + kFilesPerBatch - 1) / kFilesPerBatch;
  std::vector<Reader> readers(std::clamp<size_t>(batches, 1, cv::getNumThreads()));
  const auto produce = [&](int thread, size_t i) {
    const size_t first = i * kFilesPerBatch;
    return readBatch(&files[first], std::min(kFilesPerBatch, files.size() - first),
                     readers[thread]);
  };
  const auto consume = [&](size_t index, const Batch& batch) {
    for (size_t i = 0; i < batch.files.size() && goesOn_; ++i) {
      const std::string& path = files[index * kFilesPerBatch + i];
      if (const std::optional<Found>& found = batch.files[i]) {
        if (batch.isArchive[i] && archives_++ == 0) firstArchive_ = path;
        deliver(path, *found);
        finish(path);
      } else {
        searchPath(path, false);
      }
    }
    return report(0, 0);
  };
  archives_ = 0;
  detail::mapInOrder(batches, static_cast<int>(readers.size()), produce, consume);
  if (archives_ > 0)
    note(folder + ": the content of " + std::to_string(archives_) +
         (archives_ == 1 ? " archive was not searched: " : " archives was not searched, such as ") +
         firstArchive_);
}

}  // namespace annex::search
