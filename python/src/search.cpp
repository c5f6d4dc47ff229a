#include <filesystem>

#include <nanobind/stl/filesystem.h>

#include <annex/search_gpu.hpp>

#include "module.hpp"
#include "watch.hpp"

namespace annex::python {
namespace {

using Listed = std::pair<nb::bytes, int>;  // a signature's text and flags

nb::bytes bytesOf(const std::string& text) { return nb::bytes(text.data(), text.size()); }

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

  Found onDevice(const Array& data, bool lists, Queue& queue) const {
    Array matches = queue.output();
    if (!lists) return {searcher_->search(data.in(), {}, queue.stream()), matches};
    searcher_->find(data.in(), matches.out(), queue.stream());
    return {matches.device.rows, matches};
  }

 private:
  template <typename Search>
  static Found collect(bool lists, const Reporter& reporter, const Search& search) {
    std::vector<SignatureMatch> all;
    const SignatureSearcher::Sink keep = [&](const std::vector<SignatureMatch>& matches) {
      if (all.size() + matches.size() > INT_MAX)
        throw nb::value_error("there are over 2^31 - 1 matches");
      all.insert(all.end(), matches.begin(), matches.end());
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
auto parseList(const nb::bytes& text, int flags) {
  const SignatureList list = SignatureSearcher::parseList({text.c_str(), text.size()}, flags);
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
      .def("on_device", &Searcher::onDevice, WithoutGil());
  module.def("parse_list", &parseList);
}

}  // namespace annex::python
