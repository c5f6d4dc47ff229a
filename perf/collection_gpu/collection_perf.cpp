// The whole job, from a folder of photographs to a finished database file.
#include <filesystem>

#include <opencv2/calib3d.hpp>
#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>

#include <annex/collection_gpu.hpp>

#include "support/folders.hpp"
#include "support/timing.hpp"
#include "support/view_collection.hpp"

namespace annex::perf {
namespace {

namespace fs = std::filesystem;

fs::path originals() { return test::dataFolder() / "scenes/images"; }

// Ten versions of each photograph, turned and enlarged by different amounts.
std::string tenfoldCollection() {
  static const test::TemporaryFolder kFolder;
  std::string folder = kFolder / "photos";
  if (!fs::create_directory(folder)) return folder;
  const std::vector<test::KnownCamera>& cameras = test::viewCollection().cameras;
  cv::parallel_for_({0, 10 * static_cast<int>(cameras.size())}, [&](const cv::Range& range) {
    for (int i = range.start; i < range.end; ++i) {
      const cv::Mat image = cv::imread(originals() / cameras[i / 10].name);
      const cv::Mat turn =
          cv::getRotationMatrix2D(cv::Point(image.size() / 2), 7 * (i % 10), 1 + 0.04 * (i % 10));
      cv::Mat version;
      cv::warpAffine(image, version, turn, image.size());
      cv::imwrite(cv::format("%s/%d.jpg", folder.c_str(), i), version,
                  {cv::IMWRITE_JPEG_QUALITY, 80});
    }
  });
  return folder;
}

void timeJob(benchmark::State& state, const std::string& folder, const CollectionOptions& options,
             size_t sites = 3) {
  const CollectionMatcher matcher(options);
  const test::TemporaryFolder work;
  const std::string database = work / "database.db";
  CollectionSummary summary;
  measure(state, [&] {
    fs::remove(database);
    return timeByClock([&] { summary = matcher.run(folder, database); });
  });
  // The castle and the fountain share a yard.
  check(summary.groups.size() >= sites && summary.groups.size() <= sites + 1 &&
            summary.groups.back().size() > 1,
        "the sites are not the groups");
  state.counters["pairs"] = static_cast<double>(summary.triedPairs);
  state.counters["verified_pairs"] = static_cast<double>(summary.verifiedPairs.size());
  state.counters["database_bytes"] = static_cast<double>(fs::file_size(database));
}

void addAll() {
  CollectionOptions retrieval;
  retrieval.neighbours = 20;
  CollectionOptions tensor;
  tensor.tensor = true;
  for (const auto& job : {std::pair{"68", CollectionOptions()},
                          {"68-neighbours-20", retrieval},
                          {"68-tensor", tensor}}) {
    addOnBackends(std::string("collection/") + job.first,
                  [=](benchmark::State& state, Stream& /*stream*/) {
                    timeJob(state, originals(), job.second);
                  });
  }
  addOnBackends("collection/bonsai", [](benchmark::State& state, Stream& /*stream*/) {
    timeJob(state, test::dataFolder() / "captures/bonsai/images", {}, 1);
  });
  addOnBackends("collection/680", [](benchmark::State& state, Stream& /*stream*/) {
    timeJob(state, tenfoldCollection(), {});
  });
}

}  // namespace
}  // namespace annex::perf

int main(int argc, char** argv) {
  annex::perf::addAll();
  return annex::perf::runBenchmarks(argc, argv);
}
