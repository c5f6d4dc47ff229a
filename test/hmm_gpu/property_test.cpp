// Offsets, scales, outliers and gaps: what they must leave alone, and that both back ends agree.
#include "hmm_gpu/checks.hpp"
#include "support/agreement.hpp"

namespace annex::test {
namespace {

ANNEX_SUITE(HmmProperties);

const std::vector<HmmShape> kShapes{{Emission::Diagonal, 3, 2},
                                    {Emission::Diagonal, 12, 9, 2},
                                    {Emission::Full, 3, 3},
                                    {Emission::Diagonal, 4, 2, 1, 2}};

// Gives all Gaussians the same mean and variance in column 0, which then says nothing.
void makeFirstColumnAlike(HMM& model, double variance) {
  HMM::Parameters parameters = model.getParameters();
  const int dims = parameters.means.cols;
  parameters.means.col(0) = 0;
  for (int d = 1; parameters.covariances.cols > dims && d < dims; ++d) {
    parameters.covariances.col(d) = 0;
    parameters.covariances.col(d * dims) = 0;
  }
  parameters.covariances.col(0) = variance;
  model.setParameters(parameters);
}

TEST_P(HmmProperties, AColumnThatIsAlikeInAllStatesChangesNothing) {
  for (const HmmShape& shape : kShapes) {
    const cv::Ptr<HMM> model = randomHmm(shape, 1);
    makeFirstColumnAlike(*model, 1e-6);
    cv::Mat frames = observationsFrom(*model, {600}, 1);
    frames.col(0) = 0;
    const Answers expected(*model, frames, {600});
    for (const double value : {10.0, 100.0}) {
      frames.col(0) = value;
      const Answers actual(*model, frames, {600});
      EXPECT_TRUE(sameBytes(actual.path, expected.path)) << value;
      EXPECT_LE(distance(actual.posteriors, expected.posteriors), 3e-4) << value;
    }
  }
}

// At a thousand deviations one state is as certain as at a billion.
TEST_P(HmmProperties, TheSizeOfAnOutlierDoesNotMatter) {
  for (const HmmShape& shape : kShapes) {
    const cv::Ptr<HMM> model = randomHmm(shape, 1);
    cv::Mat_<float> frames = observationsFrom(*model, {1500}, 1);
    frames(100, 1) = 1e4;
    const Answers expected(*model, frames, {1500});
    for (const float value : {1e9F, 1e30F}) {
      frames(100, 1) = value;
      const Answers actual(*model, frames, {1500});
      EXPECT_TRUE(sameBytes(actual.path, expected.path)) << value;
      EXPECT_LE(distance(actual.posteriors, expected.posteriors), 3e-4) << value;
      EXPECT_LE(distance(actual.filtered, expected.filtered), 3e-4) << value;
    }
  }
}

TEST_P(HmmProperties, AnOutlierThatNoAllowedStateExplainsCostsOnlyItsOwnFrame) {
  const cv::Ptr<HMM> model = HMM::create(3, Emission::Diagonal, 1, HMM::Topology::LeftToRight);
  HMM::Parameters parameters;
  parameters.means = cv::Mat(cv::Matx31d(0, 1, 2));
  parameters.covariances = cv::Mat(cv::Matx31d(1, 2, 3));
  model->setParameters(parameters);
  const std::vector<int> lengths{20, 30, 10};
  cv::Mat_<float> frames = observationsFrom(*model, lengths, 1);
  const Answers expected(*model, frames, lengths);
  frames(20) = 1e9;
  const Answers actual(*model, frames, lengths);
  EXPECT_TRUE(sameBytes(actual.path, expected.path));
  EXPECT_LE(distance(actual.posteriors, expected.posteriors), 3e-4);
  EXPECT_LE(distance(actual.counts.transitions, expected.counts.transitions), 3e-4);
  EXPECT_NEAR(actual.scores.at<double>(1), -5e17, 1e12);
}

TEST_P(HmmProperties, UnitsAndOffsetsDoNotMatter) {
  for (const Emission emission : {Emission::Diagonal, Emission::Full, Emission::Tied}) {
    cv::Mat frames = observationsFrom(*randomHmm({emission, 3, 3, 1, 0, 3}, 4), {500}, 1);
    frames.col(2) = 5;
    const auto decoded = [&](const cv::Mat& values) {
      const cv::Ptr<HMM> model = HMM::create(3, emission);
      model->fit(values);
      cv::Mat path;
      model->decode(values, cv::noArray(), path);
      return path;
    };
    const cv::Mat expected = decoded(frames);
    for (const double scale : {1e-9, 1e-3, 1e9}) {
      cv::Mat changed = frames.clone();
      changed.col(0) = (changed.col(0) + 100) * scale;
      changed.col(2) /= scale;
      EXPECT_LE(cv::countNonZero(decoded(changed) != expected), 1) << scale;
    }
  }
}

TEST_P(HmmProperties, AnOutlierLeavesTheOtherStatesTheirVariances) {
  cv::Mat_<float> frames(2000, 1);
  cv::RNG(1).fill(frames, cv::RNG::NORMAL, 0, 0.01);
  frames.rowRange(700, 1500) += 0.1;
  frames(300) = 1e9;
  const cv::Ptr<HMM> model = HMM::create(3);
  expectRising(model->fit(frames));
  std::vector<int> path;
  model->decode(frames, cv::noArray(), path);
  EXPECT_EQ(std::count(path.begin(), path.end(), path[300]), 1);
  EXPECT_EQ(std::count(path.begin(), path.end(), path[1000]), 800);
  EXPECT_NEAR(model->getParameters().covariances.at<double>(path[0]), 1e-4, 2e-5);
}

#ifdef ANNEX_WITH_CUDA
ANNEX_GPU_SUITE(HmmBackEnds);

struct Case {
  explicit Case(int seed) {
    cv::RNG rng(seed * 104729 + 1);
    const auto pick = [&](const auto& values) {
      return values[rng.uniform(0, static_cast<int>(values.size()))];
    };
    const HmmShape shape{pick(std::vector{Emission::Diagonal, Emission::Diagonal, Emission::Full}),
                         pick(std::vector{2, 5, 12, 40}),
                         pick(std::vector{1, 3, 9, 45}),
                         pick(std::vector{1, 1, 3}),
                         pick(std::vector{0, 0, 2, 10}),
                         pick(std::vector{0.3, 3.0, 100.0, 1e5}),
                         pick(std::vector{0.0, 1e3})};
    model = randomHmm(shape, seed);
    HMM::Parameters parameters = model->getParameters();
    const double scale = pick(std::vector{1e-8, 1.0, 1e8});
    parameters.means *= scale;
    parameters.covariances *= scale * scale;
    model->setParameters(parameters);
    lengths = pick(std::vector<std::vector<int>>{{40, 1, 77, 9}, {1100, 30}});
    frames = observationsFrom(*model, lengths, seed);
    const auto anyValue = [&]() -> float& {
      return frames(rng.uniform(0, frames.rows), rng.uniform(0, frames.cols));
    };
    if (seed % 3 == 1) anyValue() = static_cast<float>(scale * pick(std::vector{1e2, 1e5, 1e9}));
    for (size_t i = 0; seed % 4 == 2 && i < frames.total() / 10; ++i) anyValue() = NAN;
    name =
        cv::format("seed %d: emission %d, %d states, %d features, %d mixtures, band %d, spread %g",
                   seed, static_cast<int>(shape.emission), shape.states, shape.width,
                   shape.mixtures, shape.band, shape.spread);
  }

  cv::Ptr<HMM> model;
  cv::Mat_<float> frames;
  std::vector<int> lengths;
  std::string name;
};

TEST_P(HmmBackEnds, AgreeOverOffsetsScalesOutliersAndGaps) {
  Stream cpu(Backend::CPU);
  for (int seed = 0; seed < 60; ++seed) {
    const Case given(seed);
    SCOPED_TRACE(given.name);
    expectAlike(Answers(*given.model, given.frames, given.lengths),
                Answers(*given.model, given.frames, given.lengths, cpu));
  }
}

// Enough sequences for the kernels that take sixteen at once, of which one must go to the exact
// pass.
TEST_P(HmmBackEnds, AgreeOnManySequencesOfManyStates) {
  const cv::Ptr<HMM> model = randomHmm({Emission::Supplied, 270, 0, 1, 200}, 1);
  const std::vector<int> lengths(600, 3);
  cv::Mat_<float> frames = observationsFrom(*model, lengths, 1);
  Stream cpu(Backend::CPU);
  for (const float forcing : {0.0F, 900.0F}) {
    frames(0, 0) = frames(1, 250) = forcing;
    expectAlike(Answers(*model, frames, lengths), Answers(*model, frames, lengths, cpu));
  }
}
#endif

}  // namespace
}  // namespace annex::test
