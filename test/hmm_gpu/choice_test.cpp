// Default starts, restarts, model choice, and many models at once.
#include "hmm_gpu/checks.hpp"
#include "support/agreement.hpp"

namespace annex::test {
namespace {

ANNEX_SUITE(HmmChoice);

cv::Ptr<HMM> twoStates(Emission emission, double leave, const HMM::Parameters& emissions) {
  cv::Ptr<HMM> model = HMM::create(2, emission);
  HMM::Parameters parameters = emissions;
  parameters.transitions = cv::Mat(cv::Matx22d(1 - leave, leave, leave, 1 - leave));
  model->setParameters(parameters);
  return model;
}

cv::Ptr<HMM> twoDice(double leave, const cv::Matx<double, 2, 4>& symbols) {
  return twoStates(Emission::Categorical, leave, {{}, {}, cv::Mat(symbols), {}, {}, {}});
}

cv::Ptr<HMM> twoLevels(Emission emission, double leave, cv::Matx21d means, cv::Matx21d variances) {
  const cv::Mat covariances = emission == Emission::Poisson ? cv::Mat() : cv::Mat(variances);
  return twoStates(emission, leave, {{}, {}, {}, {}, cv::Mat(means), covariances});
}

TEST_P(HmmChoice, DefaultTrainingReachesTheGeneratingModel) {
  const std::vector<std::pair<cv::Ptr<HMM>, int>> cases{
      {twoDice(2e-4, {0.21, 0.29, 0.29, 0.21, 0.29, 0.21, 0.21, 0.29}), 30000},
      {twoDice(0.02, {0.25, 0.25, 0.25, 0.25, 0.15, 0.15, 0.15, 0.55}), 8000},
      {twoDice(0.85, {0.45, 0.4, 0.1, 0.05, 0.05, 0.1, 0.3, 0.55}), 3000},
      {twoLevels(Emission::Diagonal, 0.01, {0, 0}, {1e-7, 4e-7}), 3000},
      {twoLevels(Emission::Diagonal, 0.002, {0, 0.4}, {1, 1}), 8000},
      {twoLevels(Emission::Poisson, 0.005, {0.05, 0.3}, {}), 8000}};
  for (const auto& [truth, length] : cases) {
    const cv::Mat frames = observationsFrom(*truth, {length}, 3);
    const cv::Ptr<HMM> model = HMM::create(2, truth->getEmission());
    model->fit(frames);
    EXPECT_GT(model->score(frames), truth->score(frames) - 1) << length;
  }
}

TEST_P(HmmChoice, APlateauIsNotTakenForTheEnd) {
  const cv::Ptr<HMM> truth = twoDice(0.02, {0.25, 0.25, 0.25, 0.25, 0.15, 0.15, 0.15, 0.55});
  const cv::Mat frames = observationsFrom(*truth, {4000}, 1);
  const cv::Ptr<HMM> model = twoDice(0.5, {0.27, 0.23, 0.25, 0.25, 0.15, 0.2, 0.15, 0.5});
  model->setTermCriteria({cv::TermCriteria::COUNT | cv::TermCriteria::EPS, 2000, 1e-4});
  model->fit(frames);
  EXPECT_GT(model->score(frames), truth->score(frames) - 1);
  EXPECT_LE(model->fit(frames).size(), 3);
}

TEST_P(HmmChoice, TransitionsThatWereSetAreTheStart) {
  const cv::Mat frames =
      observationsFrom(*twoDice(0.01, {0.7, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.7}), {900}, 1);
  const cv::Ptr<HMM> given = twoStates(Emission::Categorical, 0.5, {});
  const cv::Ptr<HMM> frozen = HMM::create(2, Emission::Categorical);
  frozen->setUpdates(HMM::UpdateSymbols);
  for (const cv::Ptr<HMM>& model : {given, frozen}) {
    model->initialize(frames);
    EXPECT_EQ(model->getParameters().transitions.at<double>(0), 0.5);
  }
}

TEST_P(HmmChoice, SelectFindsTheNumberOfStates) {
  const std::vector<int> lengths{700, 1, 40};
  const cv::Mat frames =
      observationsFrom(*randomHmm({Emission::Diagonal, 3, 2, 1, 0, 12}, 3), lengths, 1);
  const cv::Ptr<HMM> plain = HMM::create(3);
  setIterations(*plain, 15);
  const std::vector<HMM::Fit> fits = plain->select(frames, lengths, {1, 2, 3, 5}, 3);
  EXPECT_TRUE(plain->empty());
  ASSERT_EQ(fits.size(), 12);
  EXPECT_EQ(fits[0].model->getStates(), 3);
  EXPECT_EQ(fits[0].parameters, 2 + 6 + 6 + 6);
  EXPECT_NEAR(fits[0].bic, 20 * std::log(741) - 2 * fits[0].logLikelihood, 1e-9);
  EXPECT_NEAR(fits[0].aic, 40 - 2 * fits[0].logLikelihood, 1e-9);
  for (const HMM::Fit& fit : fits) {
    EXPECT_GE(fit.bic, fits[0].bic);
    EXPECT_NEAR(fit.model->score(frames, lengths), fit.logLikelihood, 0.01);
  }
  EXPECT_EQ(
      plain->select(frames, lengths, {2, 5}, 2, HMM::Criterion::Likelihood)[0].model->getStates(),
      5);
  plain->fit(frames, lengths);
  EXPECT_GE(fits[0].logLikelihood, plain->score(frames, lengths) - 0.01);
}

TEST_P(HmmChoice, ModelsTrainedSideBySideAreThoseTrainedAlone) {
  const std::vector<int> lengths{600, 1, 33};
  for (const HmmShape& shape : {HmmShape{Emission::Categorical, 3, 5},
                                {Emission::Diagonal, 3, 9, 2},
                                {Emission::Tied, 3, 3},
                                {Emission::Poisson, 3, 2}}) {
    const cv::Mat frames = observationsFrom(*randomHmm(shape, 1), lengths, 1);
    for (const auto topology : {HMM::Topology::Ergodic, HMM::Topology::LeftToRight}) {
      const auto blank = [&](int states) {
        cv::Ptr<HMM> model = HMM::create(states, shape.emission, shape.mixtures, topology);
        setIterations(*model, 2);
        return model;
      };
      for (const HMM::Fit& fit : blank(1)->select(GpuMat(frames), lengths, {2, 3, 7, 10, 10}, 1)) {
        const cv::Ptr<HMM> alone = blank(fit.model->getStates());
        alone->fit(frames, lengths);
        expectAlike(*fit.model, *alone, 2e-3);
      }
    }
  }
}

TEST_P(HmmChoice, ScoreEachGivesEachModelsScores) {
  const std::vector<int> lengths{30, 1, 700};
  std::vector<cv::Ptr<HMM>> models;
  for (const HmmShape& shape : {HmmShape{Emission::Diagonal, 2, 3},
                                {Emission::Full, 4, 3},
                                {Emission::Diagonal, 7, 3, 1, 2, 1, 1e3},
                                {Emission::Tied, 2, 3},
                                {Emission::Spherical, 20, 3, 2},
                                {Emission::Diagonal, 20, 3, 2, 3}})
    models.push_back(randomHmm(shape, 1));
  const cv::Mat frames = observationsFrom(*models[0], lengths, 1);
  cv::Mat table;
  HMM::scoreEach(models, frames, lengths, table);
  ASSERT_EQ(table.size(), cv::Size(6, 3));
  for (int i = 0; i < table.cols; ++i) {
    cv::Mat alone;
    models[i]->score(frames, lengths, alone);
    EXPECT_LE(cv::norm(table.col(i) / alone - 1, cv::NORM_INF), 1e-5) << i;
  }
  HMM::scoreEach(models, cv::Mat(), cv::noArray(), table);
  EXPECT_TRUE(table.empty());
  models.push_back(randomHmm({Emission::Poisson, 2, 3}, 1));
  EXPECT_TRUE(
      failsWith("models[6] takes other", [&] { HMM::scoreEach(models, frames, lengths, table); }));
  EXPECT_TRUE(failsWith("restarts is 0", [&] { models[0]->select(frames, lengths, {2}, 0); }));
  EXPECT_TRUE(failsWith("number of fits is 0", [&] { models[0]->select(frames, lengths, {}, 1); }));
  EXPECT_TRUE(
      failsWith("parameters in all fits", [&] { models[0]->select(frames, lengths, {4000}, 99); }));
}

}  // namespace
}  // namespace annex::test
