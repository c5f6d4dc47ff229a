// Prints the offset of every signature in files, devices, folders or the standard input.
#include <unistd.h>

#include <iostream>
#include <optional>
#include <set>

#include <sys/stat.h>

#include "common/files.hpp"
#include "common/program.hpp"
#include "search/options.hpp"
#include "search/report.hpp"

namespace annex::samples {
namespace {

namespace fs = std::filesystem;

std::vector<Signature> signaturesOf(const SearchOptions& options) {
  constexpr size_t kMaxListBytes = size_t{1} << 30;
  const int flags =
      (options.ignoreCase ? Signature::IgnoreCase : 0) | (options.utf16 ? Signature::Utf16 : 0);
  std::vector<Signature> signatures;
  std::set<std::pair<std::string, int>> seen;
  const auto add = [&](const Signature& signature) {
    if (seen.emplace(signature.text, signature.flags).second) signatures.push_back(signature);
  };
  for (const std::string& text : options.texts) add({text, flags});
  for (const std::string& hex : options.hexes) add({hex, Signature::Hex});
  for (const std::string& list : options.lists) {
    const std::string content = readFile(list, kMaxListBytes);
    try {
      for (const Signature& signature : SignatureSearcher::parse(content, flags)) add(signature);
    } catch (const cv::Exception& error) {
      throw std::runtime_error(list + ": " + error.err);
    }
  }
  if (signatures.empty()) throw std::runtime_error("there is no pattern; give -e, -x or -f");
  return signatures;
}

bool isTheOutput(const std::string& path) {
  struct stat input{};
  struct stat output{};
  return stat(path.c_str(), &input) == 0 && fstat(STDOUT_FILENO, &output) == 0 &&
         S_ISREG(input.st_mode) && input.st_dev == output.st_dev && input.st_ino == output.st_ino;
}

bool isFolder(const std::string& path) {
  std::error_code ignored;
  return path != "-" && fs::is_directory(path, ignored);
}

class Search {
 public:
  explicit Search(const SearchOptions& options)
      : options_(options),
        searcher_(SignatureSearcher::create(signaturesOf(options))),
        report_(searcher_->getSignatures(), options.json,
                options.paths.size() > 1 || isFolder(options.paths[0])) {
    if (isatty(STDERR_FILENO) == 0) return;
    searcher_->setProgressCallback([this](const ProgressReport& report) {
      if (report.done >= kLeastShown) {
        if (!progress_) progress_.emplace("MiB", report.total >> 20);
        progress_->show(report.done >> 20);
      }
      return true;
    });
  }

  int run() {
    for (const std::string& path : options_.paths) isFolder(path) ? walk(path) : searchFile(path);
    return failed_ ? 2 : found_ ? 0 : 1;
  }

 private:
  static constexpr int64_t kLeastShown = 1 << 20;

  // As grep -r, it follows no link and opens no device that it meets on the way.
  void walk(const fs::path& folder) {
    std::error_code error;
    std::vector<fs::directory_entry> entries;
    for (fs::directory_iterator it(folder, error); !error && it != fs::directory_iterator();
         it.increment(error))
      entries.push_back(*it);
    if (error) complain(folder.string() + ": " + error.message());
    std::sort(entries.begin(), entries.end());
    for (const fs::directory_entry& entry : entries) {
      const fs::file_status status = entry.symlink_status(error);
      if (error) complain(entry.path().string() + ": " + error.message());
      if (fs::is_directory(status)) walk(entry.path());
      if (fs::is_regular_file(status)) searchFile(entry.path().string());
    }
  }

  void searchFile(const std::string& path) {
    if (isTheOutput(path)) return complain(path + ": is also the output");
    const SignatureSearcher::Sink sink = [&](const std::vector<SignatureMatch>& batch) {
      clearProgress();
      report_.matches(path, batch);
      return std::cout.good();
    };
    try {
      const uint64_t total = searcher_->searchFile(path, options_.count ? nullptr : sink);
      found_ = found_ || total > 0;
      clearProgress();
      if (options_.count) report_.count(path, total);
    } catch (const cv::Exception& error) {
      complain(error.err);
    }
    progress_.reset();
  }

  void clearProgress() const {
    if (progress_) progress_->clear();
  }

  void complain(const std::string& message) {
    clearProgress();
    std::cerr << "annex_search: " << printable(message) << '\n';
    failed_ = true;
  }

  const SearchOptions& options_;
  cv::Ptr<SignatureSearcher> searcher_;
  Report report_;
  std::optional<Progress> progress_;
  bool found_ = false;
  bool failed_ = false;
};

}  // namespace
}  // namespace annex::samples

int main(int argc, char** argv) {
  using namespace annex::samples;
  // As with grep, 1 means that nothing was found, and 2 an error.
  int status = 0;
  const int failure = runGuarded("annex_search", [&] {
    if (const std::optional<SearchOptions> options = parseSearchOptions(argc, argv))
      status = Search(*options).run();
    return 0;
  });
  return failure != 0 ? 2 : status;
}
