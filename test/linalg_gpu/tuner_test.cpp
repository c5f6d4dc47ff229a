#include "linalg_gpu/checks.hpp"
#include "support/folders.hpp"

namespace annex::test {
namespace {

ANNEX_SUITE(CholeskyTuning);

std::vector<int> valuesOf(const CholeskyOptions& options) {
  return {static_cast<int>(options.method), options.blocks, options.threads, options.tile};
}

// Format version 1.
std::string tuningFile() {
  std::string file =
      "%YAML:1.0\n---\nannex_CholeskyTuner:\n   formatVersion: 1\n   count: 3\n   entries:\n";
  const auto add = [&](const std::string& device, int order, int blocks) {
    file += cv::format(
        "      - { device: \"%s\", bits: 32, order: %d, batch: 1, method: 1, blocks: %d,\n"
        "          threads: 64, tile: 32, milliseconds: 0.25 }\n",
        device.c_str(), order, blocks);
  };
  add("another device", 1100, 9);
  add(Stream::Null().deviceInfo().name, 1000, 10);
  add(Stream::Null().deviceInfo().name, 1200, 12);
  return file;
}

TEST_P(CholeskyTuning, KeepsTheFastestThroughAFile) {
  const cv::Ptr<CholeskyTuner> tuner = CholeskyTuner::create();
  tuner->setProgressCallback([](const ProgressReport& report) { return report.done < 5; });
  const std::vector<CholeskyTuner::Trial> trials = tuner->tune(40, CV_64F, 3);
  ASSERT_EQ(trials.size(), onGpu() ? 5 : 1);
  EXPECT_LE(trials.front().milliseconds, trials.back().milliseconds);
  const TemporaryFolder folder;
  for (const char* name : {"tuning.yml", "tuning.xml", "tuning.json"}) {
    tuner->save(folder / name);
    const cv::Ptr<CholeskyTuner> loaded = CholeskyTuner::load(folder / name);
    EXPECT_FALSE(loaded->empty());
    EXPECT_EQ(valuesOf(loaded->best(40, CV_64F, 3)), valuesOf(trials[0].options));
    CholeskyTuner::create()->save(folder / name);
    EXPECT_TRUE(CholeskyTuner::load(folder / name)->empty());
  }
}

TEST_P(CholeskyTuning, PicksTheNearestEntryOfItsDevice) {
  const TemporaryFolder folder;
  putContent(folder / "a.yml", tuningFile());
  CholeskyTuner::load(folder / "a.yml")->save(folder / "b.yml");
  const cv::Ptr<CholeskyTuner> tuner = CholeskyTuner::load(folder / "b.yml");
  EXPECT_EQ(valuesOf(tuner->best(1050, CV_32F)), (std::vector{1, 10, 64, 32}));
  EXPECT_EQ(tuner->best(1100, CV_32F).blocks, 12);
  EXPECT_EQ(tuner->best(2000, CV_32F).blocks, 0);
  EXPECT_EQ(tuner->best(1000, CV_64F).blocks, 0);
  EXPECT_EQ(tuner->best(1000, CV_32F, 2).blocks, 0);
}

TEST_P(CholeskyTuning, DamagedFilesAreNamed) {
  const TemporaryFolder folder;
  const std::string whole = tuningFile();
  const auto loading = [&](const std::string& content) {
    putContent(folder / "a.yml", content);
    return [&] { CholeskyTuner::load(folder / "a.yml"); };
  };
  for (size_t size = 0; size < whole.rfind('}'); ++size)
    ASSERT_TRUE(failsWith("a.yml: ", loading(whole.substr(0, size)))) << size;
  const size_t place = whole.find("threads: 64");
  EXPECT_TRUE(
      failsWith("threads is 65", loading(std::string(whole).replace(place, 11, "threads: 65"))));
  EXPECT_TRUE(failsWith("order is 0", [] { CholeskyTuner::create()->tune(0, CV_32F); }));
}

}  // namespace
}  // namespace annex::test
