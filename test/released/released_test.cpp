// Every file that a released version saved must open whole. They are in the data folder, under
// released/<commit>.
#include <opencv2/imgcodecs.hpp>

#include <annex/detail/files.hpp>
#include <annex/features2d_gpu.hpp>
#include <annex/linalg_gpu.hpp>
#include <annex/matching_gpu.hpp>
#include <annex/optim_gpu.hpp>
#include <annex/search_gpu.hpp>

#include "annex_hmm/model_file.hpp"
#include "collection_gpu/album.hpp"
#include "common/table.hpp"
#include "support/backend_test.hpp"
#include "support/folders.hpp"

namespace annex::test {
namespace {

namespace fs = std::filesystem;

ANNEX_SUITE(ReleasedFiles);

// Every value of `released` must be in `again`, which may have more keys and a later version.
void expectContained(const cv::FileNode& released, const cv::FileNode& again) {
  if (released.isMap()) {
    for (const std::string& key : released.keys()) {
      SCOPED_TRACE(key);
      if (key != "formatVersion") expectContained(released[key], again[key]);
    }
  } else if (released.isSeq()) {
    ASSERT_EQ(again.size(), released.size());
    for (int i = 0; i < static_cast<int>(released.size()); ++i)
      expectContained(released[i], again[i]);
  } else if (released.isString()) {
    EXPECT_EQ(again.string(), released.string());
  } else {
    ASSERT_FALSE(again.empty());
    // Probabilities are normalised again on loading, which can change their last digit.
    EXPECT_NEAR(again.real(), released.real(), 1e-14 * std::abs(released.real()));
  }
}

void expectToSaveWhatItRead(const cv::Algorithm& algorithm, const fs::path& file) {
  const TemporaryFolder folder;
  algorithm.save(folder / file.filename());
  const cv::FileStorage again(folder / file.filename(), cv::FileStorage::READ);
  const cv::FileStorage released(file, cv::FileStorage::READ);
  const cv::FileNode saved = again.getFirstTopLevelNode();
  ASSERT_TRUE(released[saved.name()].isMap());
  expectContained(released[saved.name()], saved);
}

void expectSettingsToOpen(cv::Algorithm& algorithm, const fs::path& file) {
  algorithm.read(cv::FileStorage(file, cv::FileStorage::READ).getFirstTopLevelNode());
  expectToSaveWhatItRead(algorithm, file);
}

// annex_sift's features are read with OpenCV alone, and go straight into the matcher.
void expectFeaturesToOpen(const fs::path& file) {
  const cv::FileStorage storage = detail::readStorage(file);
  std::vector<cv::KeyPoint> keypoints;
  cv::Mat descriptors;
  storage["keypoints"] >> keypoints;
  storage["descriptors"] >> descriptors;
  std::vector<cv::DMatch> matches;
  BFMatcher::create()->match(descriptors, descriptors, matches);
  ASSERT_FALSE(keypoints.empty());
  ASSERT_EQ(matches.size(), keypoints.size());
  for (const cv::DMatch& match : matches) EXPECT_EQ(match.distance, 0);
}

void expectTheRecordedScores(const fs::path& folder) {
  const auto [model, schema] = apps::ModelFile::load(folder / "hmm-program.yml");
  const apps::Sequences data = apps::readSequences(folder / "sequences.csv", schema);
  std::vector<double> scores;
  model->score(data.observations, data.lengths, scores);
  std::istringstream recorded(contentOf(folder / "hmm-program-scores.csv"));
  std::string line;
  std::getline(recorded, line);
  for (const double score : scores) {
    ASSERT_TRUE(std::getline(recorded, line));
    // The GPU evaluates densities in float.
    EXPECT_NEAR(score, std::stod(line.substr(line.find(',') + 1)), 1e-5 * std::abs(score));
  }
  EXPECT_FALSE(std::getline(recorded, line));
}

// It has had five steps on the sum of (x - 1)^2.
void expectSessionToGoOn(const fs::path& file) {
  const cv::Ptr<OptimizerSession> session = OptimizerSession::load(file);
  const TemporaryFolder folder;
  session->save(folder / "session.yml");
  expectContained(detail::readStorage(file).getFirstTopLevelNode(),
                  detail::readStorage(folder / "session.yml").getFirstTopLevelNode());
  const double before = session->getResults()[0].cost;
  for (cv::Mat points, costs; session->getResults()[0].cost > 1e-3 * before;) {
    ASSERT_TRUE(session->ask(points));
    cv::reduce(cv::Mat(points - 1).mul(points - 1), costs, 1, cv::REDUCE_SUM);
    session->tell(costs);
  }
}

// A photograph is added beside the two that it has, whose rows stay as they are.
void expectDatabaseToGrow(const fs::path& file) {
  Album album;
  for (const char* name : {"a.jpg", "b.jpg"})
    album.put(name, contentOf(file.parent_path() / "photos" / name));
  putContent(album.database(), contentOf(file));
  const auto before = album.content();
  album.put("c.png", encoded(".png", cv::imread(file.parent_path() / "photos/b.jpg")));
  CollectionOptions options;
  options.maxFeatures = 200;
  const CollectionSummary summary = album.run(options);
  EXPECT_EQ(summary.newImages, 1);
  EXPECT_EQ(summary.newPairs, 2);
  EXPECT_EQ(summary.groups.size(), 1U);
  const auto after = album.content();
  for (const char* table :
       {"cameras", "images", "keypoints", "descriptors", "matches", "two_view_geometries"}) {
    EXPECT_FALSE(before.at(table).empty()) << table;
    for (const auto& row : before.at(table))
      EXPECT_EQ(std::count(after.at(table).begin(), after.at(table).end(), row), 1) << table;
  }
}

void expectToOpen(const fs::path& file) {
  const std::string name = file.stem();
  // python/test/test_released.py opens these.
  if (name == "objects" || file.extension() == ".npz") return;
  if (name == "database") return expectDatabaseToGrow(file);
  if (file.parent_path().filename() == "photos") return;
  if (name == "session") return expectSessionToGoOn(file);
  if (name == "sift") return expectSettingsToOpen(*SIFT::create(), file);
  if (name == "matcher") return expectSettingsToOpen(*BFMatcher::create(), file);
  if (name == "tensor") return expectSettingsToOpen(*TensorMatcher::create(), file);
  if (name == "optimizer") return expectSettingsToOpen(*DifferentialEvolution::create(), file);
  if (name == "searcher") return expectToSaveWhatItRead(*SignatureSearcher::load(file), file);
  if (name == "tuning") return expectToSaveWhatItRead(*CholeskyTuner::load(file), file);
  if (name == "features") return expectFeaturesToOpen(file);
  if (name == "sequences" || name == "hmm-program-scores")
    return expectTheRecordedScores(file.parent_path());
  if (name.rfind("hmm-", 0) == 0) return expectToSaveWhatItRead(*HMM::load(file), file);
  ADD_FAILURE() << "this test does not know the file yet";
}

TEST_P(ReleasedFiles, AllOpenWhole) {
  ANNEX_NEEDS_DATA("released");
  int opened = 0;
  for (const fs::path& file : fs::recursive_directory_iterator(dataFolder() / "released")) {
    if (fs::is_directory(file) || file.extension() == ".md") continue;
    SCOPED_TRACE(file);
    expectToOpen(file);
    ++opened;
  }
  EXPECT_GE(opened, 26);
}

}  // namespace
}  // namespace annex::test
