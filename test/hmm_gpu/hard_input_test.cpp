// Data that leaves other libraries with NaN, and input that must be refused.
#include "hmm_gpu/checks.hpp"

namespace annex::test {
namespace {

ANNEX_SUITE(HmmHardInput);

void expectSoundFit(HMM& model, cv::InputArray observations, const std::vector<int>& lengths = {}) {
  setIterations(model, 12);
  expectRising(model.fit(observations, lengths));
  expectValid(model);
  EXPECT_TRUE(std::isfinite(model.score(observations, lengths)));
}

cv::Mat normalRows(int rows, int cols, double mean = 0) {
  cv::Mat values(rows, cols, CV_32F);
  cv::RNG(5).fill(values, cv::RNG::NORMAL, mean, 1);
  return values;
}

cv::Ptr<HMM> identityModel(int states) {
  cv::Ptr<HMM> model = HMM::create(states, Emission::Categorical);
  HMM::Parameters parameters;
  parameters.symbols = cv::Mat::eye(states, states, CV_64F);
  model->setParameters(parameters);
  return model;
}

TEST_P(HmmHardInput, StatesNeverLeftOrVisitedKeepTheirRows) {
  for (const int states : {2, 3, 12}) {
    const cv::Ptr<HMM> model = identityModel(states);
    expectSoundFit(*model, std::vector<int>{0, 0, 0, 1});
    const cv::Mat_<double> transitions = model->getParameters().transitions;
    EXPECT_NEAR(transitions(0, 0), 2.0 / 3, 1e-4);
    EXPECT_DOUBLE_EQ(transitions(states - 1, 0), 1.0 / states);
  }
}

TEST_P(HmmHardInput, IdenticalValuesAmongNormalOnes) {
  for (const int dims : {1, 10}) {
    cv::Mat observations = normalRows(120, dims);
    observations.rowRange(40, 60) = 3;
    expectSoundFit(*HMM::create(2, Emission::Diagonal, 2), observations);
    expectSoundFit(*HMM::create(2, Emission::Full, 2), observations.colRange(0, std::min(dims, 2)));
  }
}

TEST_P(HmmHardInput, AConstantColumnGetsTheFloor) {
  for (const Emission emission : {Emission::Diagonal, Emission::Full}) {
    cv::Mat observations = normalRows(300, 9);
    observations.col(0) = 1234.567;
    const cv::Ptr<HMM> model = HMM::create(2, emission);
    model->setVarianceFloor(1e-4);
    expectSoundFit(*model, observations);
    EXPECT_NEAR(model->getParameters().covariances.at<double>(1, 0), 1e-4, 1e-9);
  }
}

TEST_P(HmmHardInput, TheFloorLeavesANarrowStateBesideADistantOneAlone) {
  cv::Mat power = normalRows(600, 1);
  for (int y = 0; y < power.rows; ++y) {
    auto& value = power.at<float>(y);
    value = y / 100 % 2 == 0 ? 0.5F + 0.05F * value : 2000 + 100 * value;
  }
  const cv::Ptr<HMM> model = HMM::create(2, Emission::Diagonal);
  model->fit(power);
  double least = 0;
  cv::minMaxLoc(model->getParameters().covariances, &least);
  EXPECT_NEAR(least, 0.05 * 0.05, 5e-4);
}

TEST_P(HmmHardInput, GapsOfEveryKind) {
  cv::Mat frames = cv::abs(normalRows(200, 3)) * 3;
  frames.convertTo(frames, CV_32S);
  frames.convertTo(frames, CV_32F);
  frames.col(2) = NAN;
  frames.rowRange(0, 30) = NAN;
  frames.rowRange(90, 170).col(0) = NAN;
  for (const Emission emission : {Emission::Diagonal, Emission::Full, Emission::Tied,
                                  Emission::Spherical, Emission::Poisson}) {
    expectSoundFit(*HMM::create(2, emission), frames, {30, 170});
    expectSoundFit(*HMM::create(2, emission, 2, HMM::Topology::LeftToRight), frames);
  }
  expectSoundFit(*HMM::create(2, Emission::Categorical), std::vector<int>(9, HMM::MissingSymbol));
}

TEST_P(HmmHardInput, FewerFramesThanGaussians) {
  expectSoundFit(*HMM::create(5, Emission::Full, 3), normalRows(3, 2));
  expectSoundFit(*HMM::create(5, Emission::Diagonal, 3, HMM::Topology::LeftToRight),
                 normalRows(1, 9));
}

TEST_P(HmmHardInput, AnOffsetDoesNotTakeTheVariance) {
  const cv::Mat observations = normalRows(2000, 12, 1e4);
  const cv::Ptr<HMM> model = HMM::create(1);
  expectSoundFit(*model, observations);
  cv::Scalar mean;
  cv::Scalar deviation;
  cv::meanStdDev(cv::Mat(observations.col(3) - 1e4), mean, deviation);
  EXPECT_NEAR(model->getParameters().covariances.at<double>(3), deviation[0] * deviation[0], 1e-5);
}

TEST_P(HmmHardInput, AnAbsentSymbolIsImpossibleUnlessThereIsAPrior) {
  const std::vector<int> symbols{0, 1, 3, 3, 1, 0, 0, 3};
  const cv::Ptr<HMM> model = HMM::create(2, Emission::Categorical);
  expectSoundFit(*model, symbols);
  EXPECT_EQ(model->score(std::vector<int>{0, 2}), -HUGE_VAL);
  HMM::Priors priors;
  priors.symbols = 0.5;
  model->setPriors(priors);
  model->fit(symbols);
  EXPECT_GT(model->score(std::vector<int>{0, 2}), -20);
}

TEST_P(HmmHardInput, SequencesOfOneFrame) {
  for (const int states : {3, 10}) {
    const cv::Ptr<HMM> model = HMM::create(states);
    expectSoundFit(*model, normalRows(90, 2), std::vector<int>(90, 1));
    EXPECT_DOUBLE_EQ(model->getParameters().transitions.at<double>(1, 2), 1.0 / states);
  }
}

TEST_P(HmmHardInput, AFrameFarFromEveryMean) {
  const cv::Ptr<HMM> model = HMM::create(2);
  HMM::Parameters parameters;
  parameters.means = cv::Mat(cv::Matx21d(0, 1));
  parameters.covariances = cv::Mat::ones(2, 1, CV_64F);
  model->setParameters(parameters);
  const std::vector<float> observations{0, 50, 0};
  const double constant = std::log(0.5 / std::sqrt(2 * CV_PI));
  EXPECT_NEAR(model->score(observations),
              3 * constant + 2 * std::log(1 + std::exp(-0.5)) - 49 * 49 / 2.0, 1e-3);
  expectSoundFit(*model, observations);
}

TEST_P(HmmHardInput, AnImpossibleSequenceHarmsNoOther) {
  for (const auto& [states, length] : {std::pair{3, 4}, {12, 4}, {3, 1100}}) {
    const cv::Ptr<HMM> model = randomHmm({Emission::Supplied, states}, 1);
    const std::vector<int> lengths{5, length};
    cv::Mat observations = observationsFrom(*model, lengths, 1);
    observations.row(7) = -HUGE_VAL;
    std::vector<double> scores;
    EXPECT_EQ(model->score(observations, lengths, scores), -HUGE_VAL);
    EXPECT_EQ(scores, (std::vector{model->score(observations.rowRange(0, 5)), -HUGE_VAL}));
    cv::Mat result;
    EXPECT_EQ(model->decode(observations, lengths, result), -HUGE_VAL);
    EXPECT_TRUE(cv::checkRange(result, true, nullptr, 0, states));
    model->posteriors(observations, lengths, result);
    EXPECT_NEAR(cv::sum(result)[0], 5, 1e-4);
    EXPECT_NEAR(cv::sum(model->expect(observations, lengths).transitions)[0], 4, 1e-3);
    EXPECT_TRUE(failsWith("sequence 1 is impossible", [&] { model->fit(observations, lengths); }));
  }
}

TEST_P(HmmHardInput, BadValuesAreNamed) {
  const std::vector<int> lengths{10, 20};
  for (const HmmShape& shape :
       {HmmShape{Emission::Diagonal, 10, 9}, {Emission::Full, 2, 3}, {Emission::Supplied, 3}}) {
    const cv::Ptr<HMM> model = randomHmm(shape, 1);
    cv::Mat observations = observationsFrom(*model, lengths, 1);
    for (const float bad : {NAN, INFINITY}) {
      if (std::isnan(bad) && shape.emission != Emission::Supplied) continue;
      observations.at<float>(14, 2) = observations.at<float>(25, 0) = bad;
      const std::string place =
          cv::format("row 14 of observations (frame 4 of sequence 1) has %f in column 2", bad);
      EXPECT_TRUE(failsWith(place, [&] { model->score(GpuMat(observations), lengths); }));
      EXPECT_TRUE(failsWith(place, [&] { model->fit(observations, lengths); }));
      if (std::isnan(bad)) continue;
      EXPECT_TRUE(failsWith(place, [&] { HMM::create(2)->fit(observations, lengths); }));
    }
    EXPECT_TRUE(std::isfinite(model->score(observations.rowRange(0, 10))));
  }
  for (const float bad : {-1.0F, 0.5F}) {
    EXPECT_TRUE(failsWith("must be a count", [&] {
      randomHmm({Emission::Poisson, 2, 1}, 1)->score(std::vector{1.0F, bad});
    }));
  }
  for (const int bad : {-1, 3}) {
    EXPECT_TRUE(failsWith(
        cv::format("(frame 2 of sequence 0) has the symbol %d but symbols go from 0 to 2", bad),
        [&] { identityModel(3)->score(std::vector<int>{0, 1, bad}); }));
  }
}

TEST_P(HmmHardInput, BadShapesAreNamed) {
  const cv::Ptr<HMM> model = randomHmm({Emission::Diagonal, 2, 3}, 1);
  const auto scoring = [&](const cv::Mat& observations, const std::vector<int>& lengths) {
    return [=] { model->score(observations, lengths); };
  };
  const cv::Mat rows = normalRows(10, 3);
  EXPECT_TRUE(failsWith("add up to 9 but observations has 10 rows", scoring(rows, {4, 5})));
  EXPECT_TRUE(failsWith("lengths[1] is -2", scoring(rows, {12, -2})));
  EXPECT_TRUE(failsWith("at lengths[1] the frames pass", scoring(rows, {5, INT_MAX})));
  EXPECT_TRUE(failsWith("has 2 columns but the model takes 3", scoring(rows.colRange(0, 2), {})));
  EXPECT_TRUE(failsWith("lengths must be", [&] { model->score(rows, std::vector<float>{10}); }));
  EXPECT_TRUE(
      failsWith("is CV_32FC1 but must be CV_32SC1", [&] { identityModel(2)->score(rows); }));
  EXPECT_TRUE(failsWith("is CV_16SC1", [&] { model->score(GpuMat(4, 3, CV_16S)); }));
  EXPECT_TRUE(failsWith("observations is empty", [&] { model->fit(cv::Mat()); }));
  EXPECT_TRUE(failsWith("call fit", [&] { HMM::create(2)->score(rows); }));
  EXPECT_TRUE(failsWith("states is 4097", [] { HMM::create(4097); }));
  EXPECT_TRUE(failsWith("mixtures is 2", [] { HMM::create(2, Emission::Categorical, 2); }));
  if (!onGpu()) return;
  model->setMemoryBudget(1 << 20);
  EXPECT_TRUE(failsWith("sequence 1 has 50000 frames", scoring(normalRows(50001, 3), {1, 50000})));
}

TEST_P(HmmHardInput, BadParametersAreNamedAndChangeNothing) {
  const cv::Ptr<HMM> model = randomHmm({Emission::Full, 2, 2}, 1);
  const auto setting = [&](cv::Mat HMM::Parameters::* member, int rows,
                           const std::vector<double>& values) {
    HMM::Parameters parameters;
    parameters.*member = cv::Mat(values, true).reshape(1, rows);
    return [=] { model->setParameters(parameters); };
  };
  using P = HMM::Parameters;
  EXPECT_TRUE(
      failsWith("row 1 of transitions adds up to 2", setting(&P::transitions, 2, {1, 0, 1, 1})));
  EXPECT_TRUE(failsWith("start(0, 1) is nan", setting(&P::start, 1, {1, NAN})));
  EXPECT_TRUE(failsWith("means has 1 rows", setting(&P::means, 1, {1, 2, 3})));
  EXPECT_TRUE(failsWith("means with 1 need 1", setting(&P::means, 2, {1, 2})));
  EXPECT_TRUE(failsWith("row 1 of covariances is not positive definite",
                        setting(&P::covariances, 2, {1, 0, 0, 1, 1, 2, 2, 1})));
  EXPECT_TRUE(failsWith("not symmetric", setting(&P::covariances, 2, {1, 0.5, 0, 1, 1, 0, 0, 1})));
  const P other = model->getParameters();
  EXPECT_TRUE(failsWith("are tied, but differ",
                        [&] { HMM::create(2, Emission::Tied)->setParameters(other); }));
  EXPECT_TRUE(failsWith("only a categorical", setting(&P::symbols, 2, {1, 1})));
  EXPECT_TRUE(failsWith("varianceFloor is 0", [&] { model->setVarianceFloor(0); }));
  EXPECT_TRUE(
      failsWith("another model", [&] { model->maximize(identityModel(3)->expect(cv::Mat())); }));
  expectAlike(*model, *randomHmm({Emission::Full, 2, 2}, 1), 0);
}

TEST_P(HmmHardInput, AnOffsetInDoublesChangesNothing) {
  cv::Mat near(300, 2, CV_64F);
  cv::RNG(1).fill(near, cv::RNG::NORMAL, 0, 0.05);
  near.rowRange(100, 200) += 0.15;
  cv::Mat far = near.clone();
  far.col(0) += 5.4e6;
  for (const Emission emission : {Emission::Diagonal, Emission::Full}) {
    const cv::Ptr<HMM> plain = HMM::create(2, emission);
    const cv::Ptr<HMM> moved = HMM::create(2, emission);
    plain->fit(near);
    moved->fit(GpuMat(far));
    const double score = plain->score(near);
    EXPECT_NEAR(moved->score(far), score, 1e-5 * std::abs(score));
    std::vector<int> paths[2];
    plain->decode(near, cv::noArray(), paths[0]);
    moved->decode(GpuMat(far), cv::noArray(), paths[1]);
    EXPECT_EQ(paths[0], paths[1]);
    cv::Mat drawn;
    moved->sample(std::vector{1000}, 0, drawn);
    EXPECT_NEAR(moved->score(drawn) / 1000, score / 300, 0.2);
  }
}

TEST_P(HmmHardInput, ClustersTooFarApartToResolveAreRefused) {
  cv::Mat frames(100, 1, CV_64F);
  cv::RNG(1).fill(frames, cv::RNG::NORMAL, 0, 0.01);
  frames.rowRange(70, 100) += 5.4e6;
  const cv::Ptr<HMM> model = HMM::create(2);
  HMM::Parameters parameters;
  parameters.means = cv::Mat(cv::Matx21d(0, 5.4e6));
  parameters.covariances = cv::Mat(cv::Matx21d(1e-4, 1e-4));
  model->setParameters(parameters);
  EXPECT_TRUE(failsWith("too far apart to resolve", [&] { model->score(frames); }));
  EXPECT_TRUE(failsWith("too far apart to resolve", [&] { HMM::create(2)->fit(frames); }));
}

TEST_P(HmmHardInput, SuppliedDoublesKeepTheirDifferences) {
  const cv::Ptr<HMM> model = HMM::create(2, Emission::Supplied);
  const cv::Mat near(cv::Matx32d(0, -1, -2, 0, 0, -3));
  std::vector<int> path;
  model->decode(near - 1e9, cv::noArray(), path);
  EXPECT_EQ(path, (std::vector{0, 1, 0}));
  EXPECT_NEAR(model->score(near - 1e9), model->score(near) - 3e9, 1e-4);
}

// The states are 20 deviations apart, so each frame favours its own by 200 nats or more.
TEST_P(HmmHardInput, ProbabilitiesFarBelowAFloatSurviveTraining) {
  for (const int states : {3, 12, 300}) {
    for (const int length : {1, 40}) {
      const cv::Ptr<HMM> model = HMM::create(states);
      HMM::Parameters parameters;
      parameters.means.create(states, 1, CV_64F);
      for (int i = 0; i < states; ++i) parameters.means.at<double>(i) = 20.0 * i;
      parameters.covariances = cv::Mat::ones(states, 1, CV_64F);
      model->setParameters(parameters);
      setIterations(*model, 1);
      model->fit(cv::Mat::zeros(length, 1, CV_32F));
      const HMM::Parameters trained = model->getParameters();
      EXPECT_NEAR(std::log(trained.start.at<double>(1)), -200, 0.01) << states;
      EXPECT_EQ(cv::countNonZero(trained.start), states);
      EXPECT_EQ(cv::countNonZero(trained.transitions), states * states);
    }
  }
}

}  // namespace
}  // namespace annex::test
