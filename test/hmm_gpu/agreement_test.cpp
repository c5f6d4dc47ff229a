// Every way through the library against enumeration and the float64 reference.
#include "support/agreement.hpp"
#include "hmm_gpu/checks.hpp"
#include "support/scene.hpp"

namespace annex::test {
namespace {

ANNEX_SUITE(HmmAgreement);
ANNEX_SUITE(HmmAgreementAtScale);

using Infer = reference::Inference (*)(const reference::Hmm&, const Eigen::MatrixXd&);

struct Checks {
  Infer infer = reference::forwardBackward;
  bool update = true;
};

// The GPU's log-densities are floats, and its dense steps keep 16 bits.
void expectAgreement(HMM& model, const cv::Mat& observations, const std::vector<int>& lengths,
                     Checks checks = {}) {
  const bool onGpu = getDefaultBackend() == Backend::CUDA;
  const double relative = onGpu ? 1e-5 : 1e-11;
  const double absolute = onGpu ? 3e-4 : 1e-6;
  const GpuMat frames(asRegion(observations));
  std::vector<double> scores;
  std::vector<double> bestScores;
  std::vector<int> path;
  cv::Mat posteriors;
  const double total = model.score(frames, lengths, scores);
  EXPECT_NEAR(model.posteriors(frames, lengths, posteriors), total, relative * std::abs(total));
  model.decode(frames, lengths, path, bestScores);
  cv::Mat filtered;
  model.filter(frames, lengths, filtered);

  const reference::Hmm expected = referenceOf(model);
  const Eigen::MatrixXd x = toEigen(observations);
  const int states = model.getStates();
  Eigen::MatrixXd allPosteriors(x.rows(), states);
  Eigen::MatrixXd pairs = Eigen::MatrixXd::Zero(states, states);
  Eigen::VectorXd starts = Eigen::VectorXd::Zero(states);
  for (int i = 0, first = 0; first < x.rows(); first += lengths[i++]) {
    const Eigen::MatrixXd densities = logDensities(expected, x.middleRows(first, lengths[i]));
    const reference::Inference truth = checks.infer(expected, densities);
    const double slack = relative * (1 + std::abs(truth.score));
    ASSERT_NEAR(scores[i], truth.score, slack) << "sequence " << i;
    ASSERT_NEAR(bestScores[i], truth.bestScore, slack) << "sequence " << i;
    ASSERT_NEAR(pathScore(expected, densities, &path[first]), truth.bestScore, absolute);
    allPosteriors.middleRows(first, lengths[i]) = truth.posteriors;
    // The last posterior of a sequence that is cut short has seen no later frame.
    for (const int cut : {1, (lengths[i] + 1) / 2}) {
      ASSERT_LE(distance(toEigen(filtered.row(first + cut - 1)),
                         checks.infer(expected, densities.topRows(cut)).posteriors.row(cut - 1)),
                absolute);
    }
    starts += truth.posteriors.row(0);
    pairs += truth.pairs;
  }
  EXPECT_LE(distance(toEigen(posteriors), allPosteriors), absolute);
  const HMM::Statistics statistics = model.expect(frames, lengths);
  EXPECT_LE(distance(toEigen(statistics.transitions), pairs), absolute * (1 + pairs.maxCoeff()));
  if (!checks.update) return;
  model.setVarianceFloor(1e-30);
  model.maximize(statistics);
  expectAlike(referenceOf(model), reestimate(expected, x, allPosteriors, starts, pairs), absolute);
}

std::vector<int> randomLengths(int count, int longest, int seed) {
  cv::RNG rng(seed + 1);
  std::vector<int> lengths(count);
  for (int& length : lengths) length = rng.uniform(1, longest + 1);
  lengths[count / 2] = 1;
  return lengths;
}

void expectAgreement(const HmmShape& shape, const std::vector<int>& lengths, Checks checks = {}) {
  SCOPED_TRACE(cv::format("emission %d, %d states, width %d, %d mixtures, band %d",
                          static_cast<int>(shape.emission), shape.states, shape.width,
                          shape.mixtures, shape.band));
  const cv::Ptr<HMM> model = randomHmm(shape, shape.states + shape.width);
  expectAgreement(*model, observationsFrom(*model, lengths, 3), lengths, checks);
}

TEST_P(HmmAgreement, TinyModelsMatchEnumeration) {
  for (const HmmShape& shape : {HmmShape{Emission::Categorical, 3, 4},
                                {Emission::Diagonal, 1, 1},
                                {Emission::Full, 2, 2, 2},
                                {Emission::Supplied, 4, 0, 1, 2}})
    expectAgreement(shape, randomLengths(25, 6, 1), {reference::enumerate});
}

TEST_P(HmmAgreement, DenseModelsOfEveryWidth) {
  for (const int states : {2, 5, 8, 9, 32, 33, 100, 129, 256, 257})
    expectAgreement({Emission::Categorical, states, 7}, randomLengths(11, 14, states));
}

TEST_P(HmmAgreement, BandedModels) {
  for (const int states : {7, 40, 600})
    expectAgreement({Emission::Supplied, states, 0, 1, 3}, randomLengths(3, 12, 2));
  expectAgreement({Emission::Categorical, 70, 300, 1, 11}, randomLengths(9, 20, 3));
}

TEST_P(HmmAgreement, DiagonalGaussians) {
  for (const HmmShape& shape : {HmmShape{Emission::Diagonal, 3, 5, 2},
                                {Emission::Diagonal, 5, 13, 4, 2, 0.4},
                                {Emission::Diagonal, 11, 17, 1, 0, 0.3},
                                {Emission::Diagonal, 19, 39, 7, 0, 0.1},
                                {Emission::Diagonal, 10, 41, 2, 0, 0.2}})
    expectAgreement(shape, randomLengths(13, 50, 4));
}

TEST_P(HmmAgreement, ManyFeaturesAndCounts) {
  for (const HmmShape& shape : {HmmShape{Emission::Diagonal, 9, 83, 4, 0, 0.1},
                                {Emission::Full, 3, 21, 1, 0, 0.2},
                                {Emission::Poisson, 3, 1},
                                {Emission::Poisson, 10, 11, 2, 0, 0.2},
                                {Emission::Poisson, 3, 2, 1, 0, 0.02, 1000}})
    expectAgreement(shape, randomLengths(13, 50, 4));
}

TEST_P(HmmAgreement, MissingValuesAreMarginalised) {
  const std::vector<int> lengths = randomLengths(9, 60, 4);
  for (const HmmShape& shape : {HmmShape{Emission::Diagonal, 3, 2},
                                {Emission::Diagonal, 9, 13, 2, 0, 0.3},
                                {Emission::Diagonal, 2, 3, 2, 0, 1e5},
                                {Emission::Full, 3, 6, 2, 0, 0.5},
                                {Emission::Poisson, 3, 3},
                                {Emission::Categorical, 12, 4}}) {
    const cv::Ptr<HMM> model = randomHmm(shape, 1);
    cv::Mat observations = observationsFrom(*model, lengths, 1);
    cv::Mat chances(observations.size(), CV_8U);
    cv::RNG(1).fill(chances, cv::RNG::UNIFORM, 0, 3);
    chances.row(5) = 0;
    observations.setTo(observations.type() == CV_32S ? 1.0 * HMM::MissingSymbol : NAN,
                       chances == 0);
    expectAgreement(*model, observations, lengths);
  }
}

TEST_P(HmmAgreement, DensitiesTooSmallForAFloat) {
  const cv::Ptr<HMM> model = randomHmm({Emission::Diagonal, 10, 39, 2}, 1);
  const cv::Mat observations = 3 * observationsFrom(*model, {70}, 1);
  expectAgreement(*model, observations, {70}, {reference::forwardBackward, false});
}

TEST_P(HmmAgreement, FullGaussians) {
  expectAgreement({Emission::Full, 3, 1}, randomLengths(7, 40, 5));
  expectAgreement({Emission::Full, 9, 6, 2, 0, 0.5}, randomLengths(19, 40, 5));
}

TEST_P(HmmAgreement, LargeOffsetsAndDistantMeansKeepTheirDigits) {
  for (const Emission emission : {Emission::Diagonal, Emission::Full}) {
    expectAgreement({emission, 3, 9, 2, 0, 0.5, 1e4}, randomLengths(9, 90, 6));
    expectAgreement({emission, 3, 9, 1, 0, 1000}, randomLengths(9, 90, 6));
  }
}

TEST_P(HmmAgreement, AnOutlierBeyondHalfPrecision) {
  const cv::Ptr<HMM> model = randomHmm({Emission::Diagonal, 3, 9}, 1);
  cv::Mat observations = observationsFrom(*model, {60}, 1);
  observations.at<float>(17, 8) = 400;
  expectAgreement(*model, observations, {60}, {reference::forwardBackward, false});
}

// The only good paths go through a transition so small that a scaled pass would misjudge it.
TEST_P(HmmAgreement, DenseModelsWithTinyAndZeroTransitions) {
  const std::vector<int> lengths{9, 9, 9, 9};
  for (const double tiny : {0.0, 1e-20, 1e-200}) {
    const cv::Ptr<HMM> model = randomHmm({Emission::Supplied, 12}, 2);
    HMM::Parameters parameters = model->getParameters();
    parameters.transitions.at<double>(0, 0) += parameters.transitions.at<double>(0, 1);
    parameters.transitions.at<double>(0, 1) = tiny;
    model->setParameters(parameters);
    cv::Mat_<float> observations = observationsFrom(*model, lengths, 2);
    observations(3, 0) = observations(4, 1) = 300;
    observations(12, 0) = observations(13, 1) = 900;
    observations(20, 0) = observations(21, 1) = 25;
    expectAgreement(*model, observations, lengths);
  }
}

TEST_P(HmmAgreement, LongSequencesAmongShortOnes) {
  expectAgreement({Emission::Diagonal, 3, 2}, {5, 1153, 1, 1400});
  expectAgreement({Emission::Categorical, 10, 5}, {1300, 30, 7});
}

TEST_P(HmmAgreementAtScale, ALongSequence) {
  expectAgreement({Emission::Diagonal, 8, 4}, {40001});
  expectAgreement({Emission::Categorical, 37, 9, 1, 3}, {5000});
}

// The segments of these join after a short lead, after a longer one, and never.
TEST_P(HmmAgreementAtScale, ALongSequenceOfAChainThatForgetsSlowly) {
  for (const auto& [leave, evidence] : {std::pair{1e-30, 50.0}, {0.05, 0.02}, {1e-9, 0.001}}) {
    const cv::Ptr<HMM> model = randomHmm({Emission::Supplied, 9}, 1);
    HMM::Parameters parameters = model->getParameters();
    parameters.transitions =
        leave * parameters.transitions + (1 - leave) * cv::Mat::eye(9, 9, CV_64F);
    model->setParameters(parameters);
    expectAgreement(*model, evidence * observationsFrom(*model, {8300}, 1), {8200, 100});
  }
}

// With many states, the wide pass makes the transfer matrices and Viterbi skips most transitions.
TEST_P(HmmAgreementAtScale, ALongSequenceOfAStickyChain) {
  for (const int states : {25, 70, 133}) {
    const cv::Ptr<HMM> model = randomHmm({Emission::Supplied, states}, 1);
    HMM::Parameters parameters = model->getParameters();
    parameters.transitions =
        0.001 * parameters.transitions + 0.999 * cv::Mat::eye(states, states, CV_64F);
    model->setParameters(parameters);
    const int frames = std::min(70 * states, 5000);
    cv::Mat observations = 0.03 * observationsFrom(*model, {frames + 30}, 1);
    for (int frame = 0; frame < frames; frame += 3) observations.at<float>(frame, 3) = -INFINITY;
    expectAgreement(*model, observations, {frames, 30});
  }
}

TEST_P(HmmAgreementAtScale, ALongLeftToRightSequence) {
  const cv::Ptr<HMM> model = HMM::create(4, Emission::Diagonal, 1, HMM::Topology::LeftToRight);
  cv::Mat observations(6000, 2, CV_32F);
  cv::RNG(1).fill(observations, cv::RNG::NORMAL, 0, 1);
  for (const int change : {1000, 2560, 5000}) observations.rowRange(change, 6000) += 2;
  model->initialize(observations);
  expectAgreement(*model, observations, {6000});
}

TEST_P(HmmAgreementAtScale, ManySequences) {
  expectAgreement({Emission::Diagonal, 32, 39, 8, 0, 0.3}, randomLengths(70, 100, 7));
  expectAgreement({Emission::Categorical, 64, 100}, randomLengths(300, 50, 8));
}

TEST_P(HmmAgreementAtScale, ASmallBudgetStreamsToTheSameResult) {
  const std::vector<int> lengths = randomLengths(200, 200, 9);
  for (const HmmShape& shape : {HmmShape{Emission::Diagonal, 12, 20, 2, 0, 0.5},
                                {Emission::Full, 3, 4, 2},
                                {Emission::Categorical, 20, 9, 1, 4}}) {
    const cv::Mat observations = observationsFrom(*randomHmm(shape, 1), lengths, 1);
    const cv::Ptr<HMM> whole = randomHmm(shape, 2);
    const cv::Ptr<HMM> streamed = randomHmm(shape, 2);
    streamed->setMemoryBudget(1 << 20);
    Stream stream;
    cv::Mat expected;
    cv::Mat actual;
    whole->posteriors(observations, lengths, expected);
    streamed->posteriors(observations, lengths, actual, stream);
    EXPECT_LE(distance(actual, expected), 1e-6);
    whole->decode(observations, lengths, expected);
    streamed->decode(observations, lengths, actual, cv::noArray(), stream);
    EXPECT_TRUE(sameBytes(actual, expected));
    setIterations(*whole, 3);
    setIterations(*streamed, 3);
    whole->fit(observations, lengths);
    streamed->fit(observations, lengths, stream);
    expectAlike(*streamed, *whole, 5e-5);
    // The parameters and their counts take the rest.
    EXPECT_LE(stream.memoryUsage().peak, (1 << 20) + (80 << 10));
  }
}

}  // namespace
}  // namespace annex::test
