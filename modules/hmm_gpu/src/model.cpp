#include "model.hpp"

#include <cfloat>
#include <climits>

#include <annex/detail/error.hpp>

#include "gaussians.hpp"

namespace annex::hmm {
namespace {

using detail::reject;
using detail::require;
using detail::requireRange;

constexpr int kMaxMixtures = 1024;
constexpr int kMaxDims = 4096;
constexpr double kMaxNumbers = 1 << 26;

// A continuous CV_64F copy with values from `low` to `high`. `cols` 0 allows any width.
cv::Mat copyOf(const cv::Mat& given, const char* name, int rows, int cols, double low,
               double high) {
  require(given.dims <= 2 && given.channels() == 1, "HMM: ", name,
          " must be a matrix of one channel");
  cv::Mat copy;
  given.convertTo(copy, CV_64F);
  const bool isVector = copy.rows == 1 || copy.cols == 1;
  if (isVector && (rows == 1 || copy.total() == static_cast<size_t>(rows)))
    copy = copy.reshape(1, rows);
  require(copy.rows == rows, "HMM: ", name, " has ", copy.rows, " rows but must have ", rows);
  require(cols == 0 || copy.cols == cols, "HMM: ", name, " has ", copy.cols,
          " columns but must have ", cols);
  for (int y = 0; y < copy.rows; ++y) {
    for (int x = 0; x < copy.cols; ++x) {
      const double value = copy.at<double>(y, x);
      if (value >= low && value <= high) continue;
      reject("HMM: ", name, "(", y, ", ", x, ") is ", value, " but must be from ", low, " to ",
             high);
    }
  }
  return copy;
}

cv::Mat probabilitiesOf(const cv::Mat& given, const char* name, int rows, int cols) {
  constexpr double kSlack = 1e-4;
  // Rows this close to 1 stay as they are, so that a saved model comes back bit for bit.
  constexpr double kRounding = 1e-10;
  cv::Mat copy = copyOf(given, name, rows, cols, 0, 1 + kSlack);
  for (int y = 0; y < rows; ++y) {
    const double sum = cv::sum(copy.row(y))[0];
    require(std::abs(sum - 1) <= kSlack, "HMM: row ", y, " of ", name, " adds up to ", sum,
            " but must add up to 1");
    if (std::abs(sum - 1) > kRounding) copy.row(y) /= sum;
  }
  return copy;
}

cv::Mat covariancesOf(const cv::Mat& given, const Model& model) {
  const bool full = model.isFull();
  cv::Mat copy = copyOf(given, "covariances", model.components(), 0,
                        full ? -kLargestVariance : kLeastVariance, kLargestVariance);
  const int dims = full ? cvRound(std::sqrt(copy.cols)) : copy.cols;
  require(model.covarianceWidth(dims) == copy.cols, "HMM: covariances has ", copy.cols,
          " columns but must have a square matrix in each row");
  requireRoomFor(model, dims);
  for (int row = 0; full && row < copy.rows; ++row) {
    const cv::Mat matrix = copy.row(row).reshape(1, dims);
    require(cv::norm(matrix, matrix.t(), cv::NORM_INF) <= 1e-5 * cv::norm(matrix, cv::NORM_INF),
            "HMM: the matrix in row ", row, " of covariances is not symmetric");
    require(!choleskyFactor(matrix).empty(), "HMM: the matrix in row ", row,
            " of covariances is not positive definite");
  }
  for (int row = 0; row < copy.rows; ++row) {
    const int first = row - row % model.tiedComponents();
    require(row == first || cv::norm(copy.row(row), copy.row(first), cv::NORM_INF) == 0,
            "HMM: rows ", first, " and ", row, " of covariances are tied, but differ");
    const auto* values = copy.ptr<double>(row);
    require(
        model.emission != Emission::Spherical || std::equal(values + 1, values + copy.cols, values),
        "HMM: row ", row, " of covariances is spherical, but its variances differ");
  }
  return copy;
}

}  // namespace

bool Model::isComplete() const {
  if (hasMeans()) return !means.empty() && (!isGaussian() || !covariances.empty());
  return emission == Emission::Supplied || !symbols.empty();
}

int Model::columns() const {
  if (!hasMeans()) return emission == Emission::Supplied ? states : 1;
  if (!means.empty()) return dims();
  return isFull() ? cvRound(std::sqrt(covariances.cols)) : covariances.cols;
}

Model makeModel(int states, Emission emission, int mixtures, HMM::Topology topology) {
  requireRange("HMM", "states", states, 1, kMaxStates);
  requireRange("HMM", "emission", static_cast<int>(emission), 0, 6);
  requireRange("HMM", "topology", static_cast<int>(topology), 0, 1);
  Model model{{}, states, mixtures, emission, topology};
  requireRange("HMM", "mixtures", mixtures, 1, model.hasMeans() ? kMaxMixtures : 1);
  const bool ergodic = topology == HMM::Topology::Ergodic;
  const cv::Scalar even(ergodic ? 1.0 / states : 0);
  model.start = cv::Mat(1, states, CV_64F, even);
  model.transitions = cv::Mat(states, states, CV_64F, even);
  for (int state = 0; !ergodic && state < states; ++state) {
    model.start.at<double>(0) = 1;
    model.transitions.at<double>(state, state) += 0.5;
    model.transitions.at<double>(state, std::min(state + 1, states - 1)) += 0.5;
  }
  if (model.hasMeans())
    model.weights = cv::Mat(states, mixtures, CV_64F, cv::Scalar(1.0 / mixtures));
  return model;
}

void requireRoomFor(const Model& model, int width) {
  const bool features = model.hasMeans();
  requireRange("HMM", features ? "the number of features" : "the number of symbols", width, 1,
               features ? kMaxDims : kMaxSymbols);
  requireRange("HMM",
               model.isGaussian() ? "the size of covariances"
               : features         ? "the size of means"
                                  : "the size of symbols",
               1.0 * model.components() * model.covarianceWidth(width), 1, kMaxNumbers);
}

Model withParameters(Model model, const Parameters& given) {
  const int states = model.states;
  require(given.symbols.empty() || model.emission == Emission::Categorical,
          "HMM: only a categorical model has symbols");
  require(model.hasMeans() ||
              (given.weights.empty() && given.means.empty() && given.covariances.empty()),
          "HMM: only a Gaussian model has weights, means and covariances");
  require(model.isGaussian() || given.covariances.empty(),
          "HMM: a Poisson model has no covariances");
  model.hasOwnTransitions = model.hasOwnTransitions || !given.transitions.empty();
  if (!given.start.empty()) model.start = probabilitiesOf(given.start, "start", 1, states);
  if (!given.transitions.empty())
    model.transitions = probabilitiesOf(given.transitions, "transitions", states, states);
  if (!given.symbols.empty()) {
    model.symbols = probabilitiesOf(given.symbols, "symbols", states, 0);
    requireRoomFor(model, model.symbols.cols);
  }
  if (!given.weights.empty())
    model.weights = probabilitiesOf(given.weights, "weights", states, model.mixtures);
  if (!given.means.empty()) {
    model.means = copyOf(given.means, "means", model.components(), 0,
                         model.isGaussian() ? -FLT_MAX : kLeastRate, FLT_MAX);
    requireRoomFor(model, model.dims());
  }
  if (!given.covariances.empty()) {
    model.covariances = covariancesOf(given.covariances, model);
    model.spreads = cv::Mat();
  }
  const int width = model.covarianceWidth(model.dims());
  require(!model.isComplete() || !model.isGaussian() || model.covariances.cols == width,
          "HMM: covariances has ", model.covariances.cols, " columns but means with ", model.dims(),
          " need ", width);
  return model;
}

cv::Mat checkedSpreads(const cv::Mat& given, const Model& model) {
  if (given.empty() || !model.isGaussian() || !model.isComplete()) return {};
  return copyOf(given, "spreads", 1, model.dims(), DBL_MIN, DBL_MAX);
}

Training checked(Training training, Emission emission) {
  constexpr double kLargestCount = 1e18;
  const cv::TermCriteria& criteria = training.criteria;
  requireRange("HMM", "the type of termCriteria", criteria.type, 1, 3);
  if ((criteria.type & cv::TermCriteria::COUNT) != 0)
    requireRange("HMM", "termCriteria.maxCount", criteria.maxCount, 0, INT_MAX);
  if ((criteria.type & cv::TermCriteria::EPS) != 0)
    requireRange("HMM", "termCriteria.epsilon", criteria.epsilon, 0, DBL_MAX);
  requireRange("HMM", "initialization", static_cast<int>(training.initialization), 0, 1);
  requireRange("HMM", "symbolCount", training.symbolCount, 0, kMaxSymbols);
  requireRange("HMM", "updates", training.updates, 0, HMM::UpdateAll);
  requireRange("HMM", "varianceFloor", training.varianceFloor, kLeastVariance, kLargestVariance);
  HMM::Priors& priors = training.priors;
  requireRange("HMM", "priors.start", priors.start, 0, kLargestCount);
  requireRange("HMM", "priors.transitions", priors.transitions, 0, kLargestCount);
  requireRange("HMM", "priors.symbols", priors.symbols, 0, kLargestCount);
  requireRange("HMM", "priors.weights", priors.weights, 0, kLargestCount);
  requireRange("HMM", "priors.frames", priors.frames, 0, kLargestCount);
  if (priors.frames == 0 && priors.mean.empty() && priors.variance.empty()) return training;
  require(!priors.mean.empty() && (!priors.variance.empty() || emission == Emission::Poisson),
          "HMM: priors.frames needs priors.mean and priors.variance");
  priors.mean = copyOf(priors.mean, "priors.mean", 1, 0, -FLT_MAX, FLT_MAX);
  if (priors.variance.empty()) return training;
  priors.variance =
      copyOf(priors.variance, "priors.variance", 1, priors.mean.cols, 0, kLargestVariance);
  return training;
}

}  // namespace annex::hmm
