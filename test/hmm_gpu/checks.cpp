#include "hmm_gpu/checks.hpp"

namespace annex::test {

Eigen::MatrixXd toEigen(const cv::Mat& mat) {
  if (mat.empty()) return {};
  cv::Mat_<double> doubles(mat.clone());
  return Eigen::Map<Eigen::MatrixXd>(doubles[0], mat.cols, mat.rows).transpose();
}

reference::Hmm referenceOf(const HMM& model) {
  const HMM::Parameters p = model.getParameters();
  reference::Hmm result{toEigen(p.start.t()),
                        toEigen(p.transitions),
                        toEigen(p.symbols),
                        toEigen(p.weights),
                        {},
                        {},
                        p.covariances.cols == p.means.cols,
                        model.getEmission() == Emission::Poisson};
  for (int c = 0; c < p.means.rows; ++c) {
    result.means.emplace_back(toEigen(p.means.row(c).t()));
    if (result.poisson) continue;
    const cv::Mat row = p.covariances.row(c);
    result.covariances.push_back(
        toEigen(result.diagonal ? cv::Mat::diag(row) : row.reshape(1, p.means.cols)));
  }
  return result;
}

double distance(const Eigen::MatrixXd& a, const Eigen::MatrixXd& b) {
  if (a.rows() != b.rows() || a.cols() != b.cols() || !(a - b).allFinite()) return NAN;
  return a.size() == 0 ? 0 : (a - b).cwiseAbs().maxCoeff();
}

double distance(const cv::Mat& a, const cv::Mat& b) { return distance(toEigen(a), toEigen(b)); }

void expectAlike(const reference::Hmm& a, const reference::Hmm& b, double tolerance) {
  EXPECT_LE(distance(a.start, b.start), tolerance);
  EXPECT_LE(distance(a.transitions, b.transitions), tolerance);
  EXPECT_LE(distance(a.symbols, b.symbols), tolerance);
  EXPECT_LE(distance(a.weights, b.weights), tolerance);
  ASSERT_EQ(a.means.size(), b.means.size());
  for (size_t c = 0; c < a.means.size(); ++c) {
    ASSERT_LE(distance(a.means[c], b.means[c]), tolerance) << "mean " << c;
    if (a.poisson) continue;
    ASSERT_LE(distance(a.covariances[c], b.covariances[c]), tolerance) << "covariance " << c;
  }
}

void expectAlike(const HMM& a, const HMM& b, double tolerance) {
  expectAlike(referenceOf(a), referenceOf(b), tolerance);
}

Answers::Answers(const HMM& model, const cv::Mat& frames, const std::vector<int>& lengths,
                 Stream& stream)
    : counts(model.expect(frames, lengths, stream)) {
  model.score(frames, lengths, scores, stream);
  model.decode(frames, lengths, path, bestScores, stream);
  model.posteriors(frames, lengths, posteriors, stream);
  model.filter(frames, lengths, filtered, stream);
}

void expectAlike(const Answers& actual, const Answers& expected) {
  const auto relative = [](const cv::Mat& a, const cv::Mat& b) {
    return a.empty() ? 0 : distance(a, b) / (1e-300 + cv::norm(b, cv::NORM_INF));
  };
  for (const auto scores : {&Answers::scores, &Answers::bestScores}) {
    const cv::Mat errors = (actual.*scores - expected.*scores) / (cv::abs(expected.*scores) + 10);
    EXPECT_LE(distance(errors, errors * 0), 1e-5);
  }
  // A float may break a near tie the other way.
  EXPECT_LE(cv::countNonZero(actual.path != expected.path), actual.path.rows / 500);
  EXPECT_LE(distance(actual.posteriors, expected.posteriors), 3e-4);
  EXPECT_LE(distance(actual.filtered, expected.filtered), 3e-4);
  using Counts = HMM::Statistics;
  for (const auto counts : {&Counts::start, &Counts::transitions, &Counts::symbols,
                            &Counts::weights, &Counts::sums, &Counts::squares})
    EXPECT_LE(relative(actual.counts.*counts, expected.counts.*counts), 3e-4);
}

void expectRising(const std::vector<double>& history) {
  for (size_t i = 1; i < history.size(); ++i)
    EXPECT_GE(history[i], history[i - 1] - 1e-6 * std::abs(history[i - 1]) - 1e-5) << "step " << i;
}

void expectValid(const HMM& model) {
  const cv::Ptr<HMM> copy =
      HMM::create(model.getStates(), model.getEmission(), model.getMixtures());
  EXPECT_NO_THROW(copy->setParameters(model.getParameters()));
  EXPECT_FALSE(copy->empty());
}

}  // namespace annex::test
