// Prints the offset of every signature in files, disk images, devices, folders or the standard
// input.
#include <unistd.h>

#include <filesystem>
#include <iostream>

#include <sys/resource.h>

#include "annex_search/hits.hpp"
#include "annex_search/report.hpp"
#include "common/terminal.hpp"

namespace annex::apps {
namespace {

// Each thread that reads an E01 image keeps all its segments open.
void allowManyOpenFiles() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

// Returns grep's exit code.
int run(const SearchOptions& options) {
  std::error_code ignored;
  const Keywords keywords(options);
  HitFilter filter(keywords, options);
  Report report(
      keywords, options,
      options.paths.size() > 1 || std::filesystem::is_directory(options.paths[0], ignored));
  std::optional<Progress> progress;
  const auto clearProgress = [&] {
    if (progress) progress->clear();
  };
  bool failed = false;

  EvidenceSink sink;
  sink.matches = [&](const std::string& path, const std::vector<SignatureMatch>& matches,
                     const EvidenceBytes& around) {
    clearProgress();
    report.add(path, around, filter.hitsAmong(matches, around));
    return std::cout.good();
  };
  sink.finished = [&](const std::string& path) {
    clearProgress();
    progress.reset();
    filter.startAnew();
    report.end(path);
  };
  sink.note = [&](const std::string& message, bool isFailure) {
    clearProgress();
    warn(message);
    failed = failed || isFailure;
  };
  sink.progress = [&](const ProgressReport& now) {
    if (!progress && now.done < now.total && isatty(STDERR_FILENO) != 0)
      progress.emplace("MiB", now.total >> 20);
    std::cout.flush();
    if (progress) progress->show(now.done >> 20);
    return std::cout.good();
  };
  allowManyOpenFiles();
  searchEvidence(*keywords.searcher, options.paths, sink,
                 {options.raw, options.skipErrors, filter.context(),
                  /*startsOnCpu=*/std::getenv("ANNEX_BACKEND") == nullptr, STDOUT_FILENO});
  report.finish();
  return failed ? 2 : report.hasHits() ? 0 : 1;
}

}  // namespace
}  // namespace annex::apps

int main(int argc, char** argv) {
  using namespace annex::apps;
  // As with grep, 1 means that nothing was found, and 2 an error.
  int status = 0;
  const int failure = runGuarded("annex_search", [&] {
    if (const std::optional<SearchOptions> options = parseSearchOptions(argc, argv))
      status = run(*options);
    return 0;
  });
  return failure != 0 ? 2 : status;
}
