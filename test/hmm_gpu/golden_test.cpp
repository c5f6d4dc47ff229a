#include "hmm_gpu/checks.hpp"
#include "support/folders.hpp"

namespace annex::test {
namespace {

ANNEX_SUITE(HmmGolden);

void flatten(const cv::FileNode& node, std::vector<double>& values) {
  if (!node.isSeq()) return values.push_back(node.real());
  for (const cv::FileNode child : node) flatten(child, values);
}

cv::Mat matrixOf(const cv::FileNode& node, int rows) {
  if (node.empty()) return {};
  std::vector<double> values;
  flatten(node, values);
  return cv::Mat(values, true).reshape(1, rows);
}

cv::Ptr<HMM> modelOf(const cv::FileNode& node, Emission emission, int mixtures) {
  constexpr int kStates = 3;
  cv::Ptr<HMM> model = HMM::create(kStates, emission, mixtures);
  model->setParameters({matrixOf(node["startprob"], 1), matrixOf(node["transmat"], kStates),
                        matrixOf(node["emissionprob"], kStates), matrixOf(node["weights"], kStates),
                        matrixOf(node["means"], kStates * mixtures),
                        matrixOf(node["covars"], kStates * mixtures)});
  return model;
}

void expectInference(const HMM& model, const cv::Mat& observations, const std::vector<int>& lengths,
                     const cv::FileNode& golden, double tolerance) {
  cv::Mat result;
  model.score(observations, lengths, result);
  EXPECT_LE(distance(result, matrixOf(golden["log_likelihood_per_sequence"], result.rows)),
            tolerance);
  EXPECT_NEAR(model.decode(observations, lengths, result), golden["viterbi_log_prob"].real(),
              10 * tolerance);
  EXPECT_EQ(distance(result, matrixOf(golden["viterbi_path"], result.rows)), 0);
  model.posteriors(observations, lengths, result);
  EXPECT_LE(distance(result.rowRange(0, lengths[0]),
                     matrixOf(golden["posteriors_first_sequence"], lengths[0])),
            tolerance);
}

// Observations are rounded to float, which moves a score by 1e-5.
void expectGolden(const std::string& name, Emission emission, int mixtures = 1) {
  constexpr double kTolerance = 1e-4;
  const cv::FileStorage file(projectFolder() / "test/hmm_gpu/golden" / (name + ".json"),
                             cv::FileStorage::READ);
  ASSERT_TRUE(file.isOpened());
  std::vector<int> lengths;
  file["lengths"] >> lengths;
  cv::Mat observations = matrixOf(file["observations"], cvRound(cv::sum(lengths)[0]));
  if (emission == Emission::Categorical) observations.convertTo(observations, CV_32S);

  for (const int iterations : {1, 10}) {
    const cv::Ptr<HMM> model = modelOf(file["initial"], emission, mixtures);
    expectInference(*model, observations, lengths, file["inference_initial"], kTolerance);
    setIterations(*model, iterations);
    const std::vector<double> history = model->fit(observations, lengths);
    ASSERT_EQ(history.size(), iterations);
    for (int i = 0; i < iterations; ++i)
      EXPECT_NEAR(history[i], file["log_likelihood_per_iteration"][i].real(), 10 * kTolerance);
    expectAlike(*model, *modelOf(file["after_" + std::to_string(iterations)], emission, mixtures),
                kTolerance);
  }
  expectInference(*modelOf(file["after_10"], emission, mixtures), observations, lengths,
                  file["inference_after_10"], kTolerance);
}

TEST_P(HmmGolden, Categorical) { expectGolden("categorical", Emission::Categorical); }
TEST_P(HmmGolden, Diagonal) { expectGolden("gaussian_diag", Emission::Diagonal); }
TEST_P(HmmGolden, Full) { expectGolden("gaussian_full", Emission::Full); }
TEST_P(HmmGolden, Tied) { expectGolden("gaussian_tied", Emission::Tied); }
TEST_P(HmmGolden, Spherical) { expectGolden("gaussian_spherical", Emission::Spherical); }
TEST_P(HmmGolden, Poisson) { expectGolden("poisson", Emission::Poisson); }
TEST_P(HmmGolden, LeftToRight) { expectGolden("gaussian_diag_left_to_right", Emission::Diagonal); }
TEST_P(HmmGolden, Mixtures) { expectGolden("gmm_diag", Emission::Diagonal, 2); }

}  // namespace
}  // namespace annex::test
