// Training controls, statistics, sampling, arrays and files.
#include "hmm_gpu/checks.hpp"
#include "support/agreement.hpp"
#include "support/folders.hpp"
#include "support/scene.hpp"

namespace annex::test {
namespace {

ANNEX_SUITE(HmmApi);

const HmmShape kShape{Emission::Diagonal, 3, 2, 2, 0, 3};
const std::vector<int> kLengths{40, 1, 75, 34};

cv::Mat someFrames() { return observationsFrom(*randomHmm(kShape, 1), kLengths, 1); }

TEST_P(HmmApi, LearnsTheModelThatItsDataWasDrawnFrom) {
  const std::vector<int> lengths(60, 50);
  for (const Emission emission : {Emission::Diagonal, Emission::Full}) {
    const cv::Ptr<HMM> truth = randomHmm({emission, 3, 4, 1, 2, 3}, 2);
    const cv::Ptr<HMM> model = HMM::create(3, emission);
    const std::vector<double> history = model->fit(observationsFrom(*truth, lengths, 1), lengths);
    expectRising(history);
    EXPECT_LT(history.size(), 100);
    const cv::Mat unseen = observationsFrom(*truth, lengths, 2);
    EXPECT_NEAR(model->score(unseen, lengths) / 3000, truth->score(unseen, lengths) / 3000, 0.02);
  }
}

TEST_P(HmmApi, SamplesFollowTheParameters) {
  for (const HmmShape& shape : {HmmShape{Emission::Categorical, 3, 4},
                                {Emission::Full, 2, 3, 2, 0, 3},
                                {Emission::Poisson, 2, 2}}) {
    const cv::Ptr<HMM> model = randomHmm(shape, 3);
    const std::vector<int> lengths(3000, 10);
    const cv::Mat drawn = observationsFrom(*model, lengths, 1);
    EXPECT_TRUE(sameBytes(drawn, observationsFrom(*model, lengths, 1)));
    EXPECT_FALSE(sameBytes(drawn, observationsFrom(*model, lengths, 2)));
    model->maximize(model->expect(drawn, lengths));
    expectAlike(*model, *randomHmm(shape, 3), 0.07);
  }
}

TEST_P(HmmApi, TheSameSeedGivesTheSameBytesOnAnyStream) {
  const cv::Mat observations = someFrames();
  const auto fitted = [&](cv::InputArray frames, Stream& stream) {
    cv::Ptr<HMM> model = HMM::create(9, Emission::Diagonal, 2);
    setIterations(*model, 3);
    cv::theRNG().next();
    model->fit(frames, kLengths, stream);
    return model;
  };
  Stream stream;
  const GpuMat wide(cv::repeat(observations, 1, 3), stream);
  expectAlike(*fitted(asRegion(observations), Stream::Null()), *fitted(wide.colRange(2, 4), stream),
              0);
}

TEST_P(HmmApi, StatisticsAddUp) {
  const cv::Mat observations = someFrames();
  const cv::Ptr<HMM> whole = randomHmm(kShape, 2);
  const cv::Ptr<HMM> parts = randomHmm(kShape, 2);
  const HMM::Statistics first = parts->expect(observations.rowRange(0, 41), std::vector{40, 1});
  HMM::Statistics sum;
  sum += first;
  sum += parts->expect(cv::Mat());
  sum += parts->expect(observations.rowRange(41, 150), std::vector{75, 34});
  EXPECT_NEAR(cv::sum(first.weights)[0], 41, 1e-4);
  parts->maximize(sum);
  setIterations(*whole, 1);
  EXPECT_NEAR(whole->fit(observations, kLengths)[0], sum.logLikelihood, 1e-9);
  expectAlike(*parts, *whole, 1e-9);
  EXPECT_TRUE(failsWith("under other means", [&] { parts->maximize(sum); }));
  EXPECT_TRUE(failsWith("under other means", [&] { sum += parts->expect(observations); }));
}

TEST_P(HmmApi, UpdatesOnlyWhatIsChosen) {
  const cv::Ptr<HMM> model = randomHmm(kShape, 2);
  const HMM::Parameters before = model->getParameters();
  model->setUpdates(HMM::UpdateTransitions | HMM::UpdateCovariances);
  setIterations(*model, 5);
  expectRising(model->fit(someFrames(), kLengths));
  const HMM::Parameters after = model->getParameters();
  EXPECT_TRUE(sameBytes(after.start, before.start));
  EXPECT_TRUE(sameBytes(after.weights, before.weights));
  EXPECT_TRUE(sameBytes(after.means, before.means));
  EXPECT_FALSE(sameBytes(after.transitions, before.transitions));
  EXPECT_FALSE(sameBytes(after.covariances, before.covariances));
}

TEST_P(HmmApi, PriorsCountAsObservationsButFillNoZero) {
  const HMM::Priors priors{
      1, 1, 0, 1, 2, cv::Mat(std::vector{10.0}, true), cv::Mat(std::vector{4.0}, true)};
  const cv::Ptr<HMM> single = HMM::create(1);
  single->setPriors(priors);
  single->fit(std::vector<float>{1, 3});
  EXPECT_NEAR(single->getParameters().means.at<double>(0), 6, 1e-6);
  EXPECT_NEAR(single->getParameters().covariances.at<double>(0), (25 + 9 + 2 * 20) / 4.0, 1e-5);

  const cv::Ptr<HMM> chain = HMM::create(4, Emission::Diagonal, 1, HMM::Topology::LeftToRight);
  chain->setPriors(priors);
  chain->fit(someFrames().col(0), kLengths);
  EXPECT_EQ(cv::countNonZero(chain->getParameters().start), 1);
  EXPECT_EQ(cv::countNonZero(chain->getParameters().transitions), 7);
}

TEST_P(HmmApi, CancellingKeepsTheIterationsDone) {
  const cv::Ptr<HMM> cancelled = randomHmm(kShape, 2);
  std::vector<double> seen;
  cancelled->setProgressCallback([&](const ProgressReport& report) {
    seen.push_back(report.value);
    return report.done < 3;
  });
  const std::vector<double> history = cancelled->fit(someFrames(), kLengths);
  EXPECT_EQ(history, seen);
  const cv::Ptr<HMM> counted = randomHmm(kShape, 2);
  setIterations(*counted, 3);
  counted->fit(someFrames(), kLengths);
  expectAlike(*cancelled, *counted, 0);
}

TEST_P(HmmApi, WritesToDeviceRegionsAndTakesEmptyInput) {
  const cv::Ptr<HMM> model = randomHmm(kShape, 1);
  cv::Mat expected;
  model->posteriors(someFrames(), kLengths, expected);
  Stream stream;
  GpuMat wide(cv::Mat::zeros(150, 7, CV_32F), stream);
  GpuMat region = wide.colRange(1, 4);
  model->posteriors(someFrames(), GpuMat(cv::Mat(kLengths)), region, stream);
  cv::Mat actual;
  wide.download(actual);
  EXPECT_TRUE(sameBytes(actual.colRange(1, 4).clone(), expected));
  EXPECT_NEAR(cv::sum(actual)[0], 150, 1e-3);

  GpuMat path;
  GpuMat scores;
  const double total = model->decode(someFrames(), kLengths, path, scores, stream);
  scores.download(actual);
  EXPECT_EQ(path.size(), cv::Size(1, 150));
  EXPECT_EQ(scores.size(), cv::Size(1, 4));
  EXPECT_DOUBLE_EQ(cv::sum(actual)[0], total);
  EXPECT_EQ(model->decode(cv::Mat(), cv::noArray(), path, scores), 0);
  EXPECT_TRUE(path.empty() && scores.empty());
}

TEST_P(HmmApi, SavesAndLoadsBitForBit) {
  const TemporaryFolder folder;
  for (const HmmShape& shape : {kShape,
                                {Emission::Full, 2, 3},
                                {Emission::Tied, 2, 3},
                                {Emission::Spherical, 2, 3, 2},
                                {Emission::Poisson, 2, 3},
                                {Emission::Categorical, 1, 1},
                                {Emission::Supplied, 4, 0, 1, 2}}) {
    for (const char* name : {"model.yml", "model.XML", "model.json"}) {
      const cv::Ptr<HMM> model = randomHmm(shape, 4);
      model->setVarianceFloor(0.125);
      model->save(folder / name);
      const cv::Ptr<HMM> loaded = HMM::load(folder / name);
      expectAlike(*loaded, *model, 0);
      EXPECT_EQ(loaded->getVarianceFloor(), 0.125);
      EXPECT_FALSE(loaded->isVarianceFloorRelative());
    }
  }
  HMM::create(2)->save(folder / "blank.yml");
  EXPECT_TRUE(HMM::load(folder / "blank.yml")->empty());
}

TEST_P(HmmApi, ARelativeFloorKeepsItsSizeInAFile) {
  const TemporaryFolder folder;
  const std::vector<float> frames{-4, 0, 4, 4000, 4000};
  const cv::Ptr<HMM> model = HMM::create(2);
  EXPECT_TRUE(model->isVarianceFloorRelative());
  model->setRelativeVarianceFloor(0.01);
  model->fit(frames);
  model->save(folder / "model.yml");
  const cv::Ptr<HMM> loaded = HMM::load(folder / "model.yml");
  loaded->maximize(loaded->expect(frames));
  double least = 0;
  cv::minMaxLoc(loaded->getParameters().covariances, &least);
  // The distances from the median are 4, 8, 3996 and 3996.
  EXPECT_NEAR(least, 0.01 * 8 * 8, 1e-12);
}

TEST_P(HmmApi, OpensFormatVersion1) {
  const cv::Ptr<HMM> model = HMM::load(projectFolder() / "test/readers/files/model.yml");
  EXPECT_EQ(model->getMixtures(), 2);
  EXPECT_FALSE(model->isVarianceFloorRelative());
  EXPECT_EQ(model->getInitialization(), HMM::Initialization::Segments);
  EXPECT_EQ(model->getPriors().variance.at<double>(0), 4);
  EXPECT_NEAR(model->score(std::vector<float>{1}), -0.5 - 0.5 * std::log(2 * CV_PI), 1e-6);
}

// In OpenCV 5 such a matrix has one dimension.
TEST_P(HmmApi, AMatrixOverAVectorIsAColumn) {
  const cv::Ptr<HMM> model = HMM::load(projectFolder() / "test/readers/files/model.yml");
  const std::vector<float> frames{1, -1, 2};
  EXPECT_EQ(model->score(cv::Mat(frames)), model->score(cv::Mat_<float>({3, 1}, {1, -1, 2})));
}

TEST_P(HmmApi, DamagedFilesAreNamed) {
  const TemporaryFolder folder;
  const std::string file = folder / "model.yml";
  const std::string whole = contentOf(projectFolder() / "test/readers/files/model.yml");
  const auto loading = [&](const std::string& content) {
    putContent(file, content);
    return [&] { HMM::load(file); };
  };
  const auto changed = [&](const std::string& from, const std::string& to) {
    return std::string(whole).replace(whole.rfind(from), from.size(), to);
  };
  for (size_t size = 0; size < whole.rfind(']'); ++size)
    ASSERT_TRUE(failsWith("model.yml: ", loading(whole.substr(0, size)))) << size;
  EXPECT_TRUE(failsWith("format version 3", loading(changed("Version: 1", "Version: 3"))));
  EXPECT_TRUE(
      failsWith("transitions has 4 values", loading(changed("rows: 2", "rows: 2000000000"))));
  EXPECT_TRUE(failsWith("transitions(1, 1) is not a number", loading(changed("1. ]", "one ]"))));
  EXPECT_TRUE(failsWith("row 1 of transitions adds up", loading(changed("1. ]", "0.5 ]"))));
  EXPECT_TRUE(failsWith("No such file", [&] { HMM::load(folder / "absent.yml"); }));
  EXPECT_TRUE(failsWith("cannot be written", [&] { HMM::create(1)->save(folder / "a/b.yml"); }));
}

}  // namespace
}  // namespace annex::test
