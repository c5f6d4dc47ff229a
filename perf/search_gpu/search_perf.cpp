// Signature search beside Hyperscan and libyara, and beside Rabin-Karp on one thread.
#include <atomic>

#include "search_gpu/workloads.hpp"
#include "support/timing.hpp"

#ifdef ANNEX_WITH_HYPERSCAN
#include "search_gpu/hyperscan_counter.hpp"
#endif
#ifdef ANNEX_WITH_YARA
#include <yara.h>
#endif

namespace annex::perf {
namespace {

constexpr int kGiB = 1 << 30;

struct Workload {
  std::string name;
  std::function<Haystack()> make;
};

// What the repetitions of a workload share. The CPU back end gives the expected matches.
struct Prepared {
  std::string name;
  Haystack haystack;
  cv::Ptr<SignatureSearcher> searcher;
  double compileSeconds = 0;
  cv::Mat expected;
  GpuMat onDevice[2];
  std::shared_ptr<void> peer;
};

Prepared& prepared(const Workload& work) {
  static Prepared kept;
  if (kept.name == work.name) return kept;
  kept = {};
  kept.haystack = work.make();
  kept.compileSeconds =
      timeByClock([&] { kept.searcher = SignatureSearcher::create(kept.haystack.signatures); });
  Stream cpu(Backend::CPU);
  kept.searcher->find(kept.haystack.data, kept.expected, cpu);
  const auto* first = reinterpret_cast<const SignatureMatch*>(kept.expected.data);
  const auto earlier = [](const SignatureMatch& a, const SignatureMatch& b) {
    return std::tie(a.offset, a.signature) < std::tie(b.offset, b.signature);
  };
  check(std::includes(first, first + kept.expected.rows, kept.haystack.planted.begin(),
                      kept.haystack.planted.end(), earlier),
        "a planted pattern was missed");
  kept.name = work.name;
  return kept;
}

void report(benchmark::State& state, const Prepared& work) {
  state.counters["bytes"] = {1.0 * work.haystack.data.cols,
                             benchmark::Counter::kIsIterationInvariantRate};
  state.counters["matches"] = work.expected.rows;
}

void checkAndReport(benchmark::State& state, const Prepared& work, const cv::Mat& found) {
  check(found.rows == work.expected.rows &&
            std::equal(found.datastart, found.dataend, work.expected.data),
        "the matches differ from the CPU's");
  report(state, work);
  state.counters["compile_ms"] = 1000 * work.compileSeconds;
}

void addOurs(const Workload& workload) {
  addOnBackends("search/" + workload.name, [=](benchmark::State& state, Stream& stream) {
    Prepared& work = prepared(workload);
    GpuMat& data = work.onDevice[static_cast<int>(stream.backend())];
    if (data.empty()) data.upload(work.haystack.data);
    GpuMat matches;
    measureByClock(state, [&] { work.searcher->find(data, matches); });
    cv::Mat found;
    matches.download(found);
    checkAndReport(state, work, found);
  });
  addOnGpu("search/" + workload.name + "-host", [=](benchmark::State& state, Stream& /*stream*/) {
    Prepared& work = prepared(workload);
    cv::Mat found;
    measureByClock(state, [&] {
      found.release();  // a program's only search pays for the list's new pages
      work.searcher->find(work.haystack.data, found);
    });
    checkAndReport(state, work, found);
  });
}

#ifdef ANNEX_WITH_HYPERSCAN
void runHyperscan(benchmark::State& state, Prepared& work) {
  constexpr size_t kPart = 1 << 22;
  if (!work.peer) work.peer = std::make_shared<HyperscanCounter>(work.haystack);
  const auto& counter = *static_cast<const HyperscanCounter*>(work.peer.get());
  std::atomic<int> total = 0;
  measureByClock(state, [&] {
    total = 0;
    cv::parallel_for_({0, kGiB / kPart}, [&](const cv::Range& range) {
      total += counter.count(range.start * kPart, range.end * kPart);
    });
  });
  check(total == work.expected.rows, "Hyperscan counts other matches");
  report(state, work);
}
#endif

#ifdef ANNEX_WITH_YARA
// A rule per signature. Parts overlap by a match's length, so one there may count twice.
void runYara(benchmark::State& state, Prepared& work) {
  constexpr int kPart = 1 << 24;
  std::string source;
  for (const Signature& signature : work.haystack.signatures)
    source += cv::format("rule r%zu { strings: $a = { %s} condition: $a }\n", source.size(),
                         signature.text.c_str());
  YR_COMPILER* compiler = nullptr;
  YR_RULES* rules = nullptr;
  check(yr_initialize() == 0 && yr_compiler_create(&compiler) == 0 &&
            yr_compiler_add_string(compiler, source.c_str(), nullptr) == 0 &&
            yr_compiler_get_rules(compiler, &rules) == 0,
        "libyara cannot compile the rules");
  std::atomic<int> total = 0;
  const auto onRule = [](YR_SCAN_CONTEXT*, int message, void*, void* count) {
    if (message == CALLBACK_MSG_RULE_MATCHING) ++*static_cast<std::atomic<int>*>(count);
    return CALLBACK_CONTINUE;
  };
  measureByClock(state, [&] {
    total = 0;
    cv::parallel_for_({0, kGiB / kPart}, [&](const cv::Range& range) {
      const size_t first = static_cast<size_t>(range.start) * kPart;
      const size_t bytes =
          std::min(range.size() * size_t{kPart} + work.searcher->getLongestMatch(), kGiB - first);
      yr_rules_scan_mem(rules, work.haystack.data.data + first, bytes, 0, onRule, &total, 0);
    });
  });
  yr_rules_destroy(rules);
  yr_compiler_destroy(compiler);
  check(total >= static_cast<int>(work.haystack.planted.size()),
        "libyara misses a planted pattern");
  report(state, work);
}
#endif

void addLarge(const Workload& workload) {
  addOurs(workload);
#ifdef ANNEX_WITH_HYPERSCAN
  add("search/" + workload.name + "/hyperscan",
      [=](benchmark::State& state) { runHyperscan(state, prepared(workload)); });
#endif
}

// The textbook's rolling hash, modulo 2^32.
int rabinKarp(std::string_view data, std::string_view pattern) {
  constexpr uint32_t kBase = 257;
  uint32_t wanted = 0;
  uint32_t power = 1;
  for (const char letter : pattern) {
    wanted = wanted * kBase + static_cast<uint8_t>(letter);
    power *= kBase;
  }
  uint32_t hash = 0;
  int count = 0;
  for (size_t i = 0; i < data.size(); ++i) {
    hash = hash * kBase + static_cast<uint8_t>(data[i]);
    if (i >= pattern.size()) hash -= power * static_cast<uint8_t>(data[i - pattern.size()]);
    if (hash == wanted && i + 1 >= pattern.size())
      count += data.substr(i + 1 - pattern.size(), pattern.size()) == pattern ? 1 : 0;
  }
  return count;
}

void addTwentyMegabytes(int copies) {
  const Workload workload{"20MB/" + std::to_string(copies),
                          [=] { return randomHaystack(20000000, 1, copies); }};
  addOurs(workload);
  add("search/" + workload.name + "/rabin-karp", [=](benchmark::State& state) {
    const Haystack& haystack = prepared(workload).haystack;
    int count = -1;
    measureByClock(state, [&] {
      count = rabinKarp({haystack.data.ptr<char>(), haystack.data.total()},
                        haystack.signatures[0].text);
    });
    check(count == copies, "Rabin-Karp counts other matches");
  });
}

void addAll() {
  for (const int patterns : {1, 100, 10000, 100000}) {
    addLarge({"random/" + std::to_string(patterns),
              [=] { return randomHaystack(kGiB, patterns, 1000); }});
  }
  addLarge({"text/10000", [] { return textHaystack(kGiB, 10000); }});
  addLarge({"zeros/10000", [] { return zeroHaystack(kGiB, 10000, 1000); }});
  addLarge({"with-short/10000", [] {
              Haystack haystack = randomHaystack(kGiB, 10000, 1000);
              haystack.signatures.push_back({"MZ"});
              return haystack;
            }});
  const Workload gapped{"gapped/1000", [] { return gappedHaystack(kGiB, 1000); }};
  addOurs(gapped);
#ifdef ANNEX_WITH_YARA
  add("search/gapped/1000/libyara",
      [=](benchmark::State& state) { runYara(state, prepared(gapped)); });
#endif
  const auto withOne = [](Haystack haystack, const char* hex) {
    haystack.signatures = {{hex, Signature::Hex}};
    return haystack;
  };
  for (const auto& [name, hex] : {std::pair{"zeros", "00 00 00 00 [2-64] 50"},
                                  {"zeros-far", "00 00 00 00 [2-100000] 00 01"}}) {
    addOurs({std::string("gapped/") + name, [=, hex = hex] {
               return withOne({cv::Mat::zeros(1, kGiB / 4, CV_8U), {}, {}}, hex);
             }});
  }
  for (const auto& [name, hex] : {std::pair{"wide", "FF D8 [0-1000000] FF D9"},
                                  {"wide-4000", "FF D8 [0-4000] FF D9"},
                                  {"wide-5000", "FF D8 [0-5000] FF D9"},
                                  {"wide-absent", "D8 [0-1000000] 01 ?? 02 ?? 03 ?? 04 ?? 05"}}) {
    addOurs({std::string("gapped/") + name,
             [=, hex = hex] { return withOne(randomHaystack(kGiB / 4, 1, 0), hex); }});
  }
  for (const int copies : {0, 5, 10, 15, 20}) addTwentyMegabytes(copies);
}

}  // namespace
}  // namespace annex::perf

int main(int argc, char** argv) {
  annex::perf::addAll();
  return annex::perf::runBenchmarks(argc, argv);
}
