#include <filesystem>

#include <nanobind/stl/filesystem.h>

#include <annex/search_gpu.hpp>

#include "module.hpp"
#include "watch.hpp"

namespace annex::python {
namespace {

using Listed = std::pair<nb::bytes, int>;  // a signature's text and flags

nb::bytes bytesOf(const std::string& text) { return nb::bytes(text.data(), text.size()); }

void append(const std::vector<SignatureMatch>& matches, std::vector<SignatureMatch>& all) {
  if (all.size() + matches.size() > INT_MAX)
    throw nb::value_error("there are over 2^31 - 1 matches");
  all.insert(all.end(), matches.begin(), matches.end());
}

// Searches on several threads share one compiled set and so its one progress callback, which passes
// each report to that of the thread.
thread_local const ProgressCallback* threadsCallback = nullptr;

class Searcher {
 public:
  explicit Searcher(const std::vector<Listed>& listed) {
    std::vector<Signature> signatures;
    signatures.reserve(listed.size());
    for (const auto& [text, flags] : listed)
      signatures.push_back({{text.c_str(), text.size()}, flags});
    const nb::gil_scoped_release release;
    searcher_ = SignatureSearcher::create(signatures);
    searcher_->setProgressCallback([](const ProgressReport& report) {
      return threadsCallback == nullptr || (*threadsCallback)(report);
    });
  }

  // These return the count and, if `lists`, rows with the bytes of a SignatureMatch.
  using Found = std::pair<uint64_t, Array>;

  Found inMemory(const nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>& data, bool lists,
                 const Reporter& reporter) const {
    return collect(lists, reporter, [&](const SignatureSearcher::Sink& sink) {
      return searcher_->searchMemory(data.data(), data.nbytes(), sink);
    });
  }

  Found inFile(const std::filesystem::path& path, bool lists, const Reporter& reporter) const {
    return collect(lists, reporter, [&](const SignatureSearcher::Sink& sink) {
      return searcher_->searchFile(path, sink);
    });
  }

  // The bytes are dense.
  Found onDevice(const nb::ndarray<nb::ro>& data, bool lists, Queue& queue) const {
    Array matches = queue.output();
    const uint64_t count = searcher_->findInBackendMemory(
        data.data(), data.nbytes(), lists ? matches.out() : cv::_OutputArray(), queue.stream());
    return {count, matches};
  }

  // Each input that has matches, with those; and the notes, with whether each is a failure.
  auto inPaths(const std::vector<std::filesystem::path>& paths, bool raw, bool skipErrors,
               const Reporter& reporter) const {
    std::vector<std::pair<std::string, std::vector<SignatureMatch>>> found;
    std::vector<std::pair<std::string, bool>> notes;
    EvidenceSink sink;
    sink.matches = [&](const std::string& path, const std::vector<SignatureMatch>& matches,
                       const EvidenceBytes& /*around*/) {
      if (found.empty() || found.back().first != path) found.emplace_back().first = path;
      append(matches, found.back().second);
      return true;
    };
    sink.note = [&](const std::string& text, bool isFailure) {
      notes.emplace_back(text, isFailure);
    };
    {
      const nb::gil_scoped_release release;
      watch(reporter, [&](const ProgressCallback& report) {
        sink.progress = report;
        searchEvidence(*searcher_, {paths.begin(), paths.end()}, sink, {raw, skipErrors});
        return true;
      });
    }
    std::pair<std::vector<std::pair<nb::bytes, Array>>, std::vector<std::pair<nb::bytes, bool>>>
        all;
    for (const auto& [path, matches] : found)
      all.first.emplace_back(bytesOf(path), Queue().give(rowsOf(matches, CV_32S)));
    for (const auto& [text, isFailure] : notes) all.second.emplace_back(bytesOf(text), isFailure);
    return all;
  }

 private:
  template <typename Search>
  static Found collect(bool lists, const Reporter& reporter, const Search& search) {
    std::vector<SignatureMatch> all;
    const SignatureSearcher::Sink keep = [&](const std::vector<SignatureMatch>& matches) {
      append(matches, all);
      return true;
    };
    const uint64_t count = watch(reporter, [&](const ProgressCallback& report) {
      const auto restore = [outer = threadsCallback](const ProgressCallback*) {
        threadsCallback = outer;
      };
      const std::unique_ptr<const ProgressCallback, decltype(restore)> scope(
          threadsCallback = &report, restore);
      return search(lists ? keep : nullptr);
    });
    return {count, Queue().give(rowsOf(all, CV_32S))};
  }

  cv::Ptr<SignatureSearcher> searcher_;
};

// The signatures, their names and the warnings.
auto readList(const std::filesystem::path& path, int flags) {
  const SignatureList list = SignatureSearcher::readList(path, flags);
  std::tuple<std::vector<Listed>, std::vector<nb::bytes>, std::vector<nb::bytes>> result;
  auto& [signatures, names, warnings] = result;
  for (const Signature& signature : list.signatures)
    signatures.emplace_back(bytesOf(signature.text), signature.flags);
  for (const std::string& name : list.names) names.push_back(bytesOf(name));
  for (const std::string& warning : list.warnings) warnings.push_back(bytesOf(warning));
  return result;
}

}  // namespace

void bindSearch(nb::module_& module) {
  nb::class_<Searcher>(module, "Searcher")
      .def(nb::init<const std::vector<Listed>&>())
      .def("in_memory", &Searcher::inMemory, WithoutGil())
      .def("in_file", &Searcher::inFile, WithoutGil())
      .def("in_paths", &Searcher::inPaths)
      .def("on_device", &Searcher::onDevice, WithoutGil());
  module.def("read_list", &readList);
  module.def("packing_warning",
             [](const std::filesystem::path& path) { return bytesOf(packingWarningFor(path)); });
  module.attr("HEX") = int{Signature::Hex};
  module.attr("IGNORE_CASE") = int{Signature::IgnoreCase};
  module.attr("UTF16") = int{Signature::Utf16};
}

}  // namespace annex::python
