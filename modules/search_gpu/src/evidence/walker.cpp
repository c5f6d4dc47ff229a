#include "evidence/walker.hpp"

#include <algorithm>
#include <filesystem>

#include <annex/detail/error.hpp>

#include "evidence/containers.hpp"
#include "matching.hpp"

namespace annex {
namespace search {

Walker::Walker(const SignatureSearcher& searcher, const EvidenceSink& sink,
               const EvidenceOptions& options)
    : searcher_(searcher),
      sink_(sink),
      options_(options),
      before_(options.context + kWordContext),
      after_(options.context + searcher.getLongestMatch()),
      backEnds_(options.startsOnCpu),
      images_([this](const std::string& message, bool isFailure) { note(message, isFailure); }) {
  if (options.outputDescriptor >= 0) fstat(options.outputDescriptor, &output_);
}

void Walker::run(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    std::error_code ignored;
    const bool isFolder = path != "-" && std::filesystem::is_directory(path, ignored);
    if (goesOn_) isFolder ? searchFolder(path) : searchPath(path, true);
  }
}

bool Walker::isTheOutput(const struct stat& facts) const {
  return S_ISREG(output_.st_mode) && facts.st_dev == output_.st_dev &&
         facts.st_ino == output_.st_ino;
}

void Walker::searchPath(const std::string& path, bool isNamed) {
  // Files of /proc and /sys do not have the size that they state.
  constexpr off_t kLeastForBlocks = 1 << 20;
  try {
    const Descriptor file(path);
    struct stat facts{};
    fstat(file.number(), &facts);
    if (isTheOutput(facts)) return note(path + ": is also the output", true);
    const bool seeks = path != "-" && (S_ISREG(facts.st_mode) || S_ISBLK(facts.st_mode));
    const std::string start = seeks ? file.magic() : "";
    Images::Image image = seeks && !options_.raw ? images_.open(path, start) : Images::Image{};
    if (image.isDone) return;
    if (!image.disk) image.firstFile = path;
    if (!image.disk && seeks &&
        (S_ISBLK(facts.st_mode) || facts.st_size >= kLeastForBlocks ||
         (options_.skipErrors && facts.st_blocks > 0))) {
      warnIfPacked(path, start, isNamed);
      image.disk = openRaw({path});
    }
    image.disk ? searchDisk(image.firstFile, *image.disk) : searchPipe(path, file, isNamed);
    finish(image.firstFile);
  } catch (const InputError& error) {
    note(error.what(), true);
  }
}

// A folder is full of documents that are archives, so those are only counted.
void Walker::warnIfPacked(const std::string& path, std::string_view start, bool isNamed) {
  const std::string warning = options_.raw ? "" : packingWarning(path, start);
  if (warning.empty()) return;
  if (isNamed || diskFormatOf(start, path) != nullptr) return note(warning);
  if (archives_++ == 0) firstArchive_ = path;
}

void Walker::find(const Excerpt& excerpt, const SignatureSearcher::Sink& sink,
                  Stream& stream) const {
  if (excerpt.from >= excerpt.to) return;
  const uint64_t first = std::max(excerpt.from, excerpt.base + kWordContext) - kWordContext;
  const std::string_view bytes =
      excerpt.bytes.substr(first - excerpt.base, excerpt.to - first + searcher_.getLongestMatch());
  std::vector<SignatureMatch> own;
  const auto keepOwn = [&](const std::vector<SignatureMatch>& batch) {
    own.clear();
    for (const SignatureMatch& match : batch) {
      const uint64_t offset = first + match.offset;
      if (offset >= excerpt.from && offset < excerpt.to) own.push_back({offset, match.signature});
    }
    return (own.empty() || sink(own)) && first + batch.back().offset < excerpt.to;
  };
  searcher_.searchMemory(bytes.data(), bytes.size(), keepOwn, stream);
}

Walker::Found Walker::findIn(const Excerpt& excerpt, Stream& stream) const {
  // So the matches take no more memory than a few times the bytes.
  const size_t most = 1024 + excerpt.bytes.size() / 8;
  std::vector<SignatureMatch> matches;
  const auto keep = [&](const std::vector<SignatureMatch>& more) {
    matches.insert(matches.end(), more.begin(), more.end());
    return matches.size() <= most;
  };
  find(excerpt, keep, stream);
  return {excerpt, matches.size() <= most ? std::optional(std::move(matches)) : std::nullopt};
}

void Walker::deliver(const std::string& path, const Found& found) {
  const auto sink = [&](const std::vector<SignatureMatch>& matches) {
    return deliver(path, found.excerpt, matches);
  };
  if (found.matches) sink(*found.matches);
  if (!found.matches)
    backEnds_.run(own_, [&](Stream& stream) { find(found.excerpt, sink, stream); });
}

bool Walker::deliver(const std::string& path, const Excerpt& excerpt,
                     const std::vector<SignatureMatch>& matches) {
  return goesOn_ = goesOn_ && (matches.empty() || !sink_.matches ||
                               sink_.matches(path, matches, {excerpt.bytes, excerpt.base}));
}

bool Walker::report(uint64_t done, uint64_t total) {
  return goesOn_ = goesOn_ && (!sink_.progress || sink_.progress({static_cast<int64_t>(done),
                                                                  static_cast<int64_t>(total), 0}));
}

void Walker::finish(const std::string& path) const {
  if (goesOn_ && sink_.finished) sink_.finished(path);
}

void Walker::note(const std::string& message, bool isFailure) const {
  if (sink_.note) return sink_.note(message, isFailure);
  detail::require(!isFailure, message);
}

}  // namespace search

void searchEvidence(const SignatureSearcher& searcher, const std::vector<std::string>& paths,
                    const EvidenceSink& sink, const EvidenceOptions& options) {
  detail::requireRange("searchEvidence", "options.context", static_cast<double>(options.context), 0,
                       1 << 20);
  search::Walker(searcher, sink, options).run(paths);
}

std::string packingWarningFor(const std::string& path) {
  std::error_code ignored;
  // To open a pipe and close it again would end its writer.
  if (!std::filesystem::is_regular_file(path, ignored)) return {};
  try {
    const std::string start = search::Descriptor(path).magic();
    return search::firstEwfSegmentOf(start, path) == path ? ""
                                                          : search::packingWarning(path, start);
  } catch (const search::InputError& error) {
    detail::reject(error.what());
  }
}

}  // namespace annex
