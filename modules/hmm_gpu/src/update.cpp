// The statistics, and the M-step that turns them into parameters.
#include <cfloat>
#include <numeric>

#include <annex/detail/arrays.hpp>
#include <annex/detail/error.hpp>

#include "gaussians.hpp"
#include "model.hpp"
#include "quantile.hpp"

namespace annex {
namespace hmm {
namespace {

using detail::require;

// A smaller count is too near the rounding of the posteriors to estimate anything from.
constexpr double kLeastCount = 1e-9;

struct NamedStatistic {
  const char* name;
  cv::Mat Statistics::* member;
  cv::Mat Parameters::* shapedLike;
};

constexpr std::array<NamedStatistic, 6> kStatistics{{
    {"start", &Statistics::start, &Parameters::start},
    {"transitions", &Statistics::transitions, &Parameters::transitions},
    {"symbols", &Statistics::symbols, &Parameters::symbols},
    {"weights", &Statistics::weights, &Parameters::weights},
    {"sums", &Statistics::sums, &Parameters::means},
    {"squares", &Statistics::squares, &Parameters::covariances},
}};

void requireShape(const cv::Mat& mat, const cv::Mat& like, const char* name) {
  if (mat.empty() && like.empty()) return;
  if (mat.size() == like.size() && mat.type() == CV_64F && mat.isContinuous()) return;
  detail::reject("HMM: statistics.", name, " is ", detail::sizeText(mat.size()), " ",
                 cv::typeToString(mat.type()), " but must be a continuous ",
                 detail::sizeText(like.size()), " CV_64FC1; it comes from another model");
}

void requireSameOrigins(const cv::Mat& a, const cv::Mat& b) {
  require(a.empty() || b.empty() ||
              (a.size() == b.size() && a.type() == b.type() && cv::norm(a, b, cv::NORM_INF) == 0),
          "HMM: the statistics were counted under other means; call expect again");
}

// No later iteration can raise a probability that is 0, so training never rounds one down to that.
constexpr double kLeastProbability = 1e-300;
// What a probability falls to if its count has underflowed, which on the GPU is one below this.
constexpr double kUncounted = 1e-45;

enum class Zeros { Stay, MayFill };

// `totals` has a count per column, or is empty. A column whose total is 0 does not occur in the
// data, and its probabilities do become 0.
cv::Mat normalized(const cv::Mat& counts, double prior, const cv::Mat& present, Zeros zeros,
                   const cv::Mat_<double>& totals) {
  cv::Mat result(present.size(), CV_64F);
  const double* total = totals.empty() ? nullptr : totals[0];
  for (int y = 0; y < result.rows; ++y) {
    const auto* old = present.ptr<double>(y);
    const auto* count = counts.ptr<double>(y);
    auto* row = result.ptr<double>(y);
    double sum = 0;
    for (int x = 0; x < result.cols; ++x) {
      row[x] = old[x] > 0 || zeros == Zeros::MayFill ? std::max(count[x], 0.0) + prior : 0;
      sum += row[x];
    }
    if (!(sum >= kLeastCount)) {
      std::copy_n(old, result.cols, row);
      continue;
    }
    const double scale = 1 / sum;
    for (int x = 0; x < result.cols; ++x) {
      row[x] = row[x] > 0                         ? std::max(row[x] * scale, kLeastProbability)
               : total == nullptr || total[x] > 0 ? std::min(old[x], kUncounted)
                                                  : 0;
    }
  }
  return result;
}

// Replaces the mean and the covariance of component c, which `model` does not share. Returns the
// frames that they were estimated from.
double updateComponent(Model& model, const Training& training, const Statistics& statistics,
                       int c) {
  const HMM::Priors& priors = training.priors;
  const double seen = statistics.weights.ptr<double>()[c];
  const double count = seen + priors.frames;
  if (count < kLeastCount) return 0;
  const int dims = model.dims();
  const auto* sums = statistics.sums.ptr<double>(c);
  auto* mean = model.means.ptr<double>(c);
  cv::AutoBuffer<double> toPrior(dims);
  cv::AutoBuffer<double> shift(dims);
  for (int d = 0; d < dims; ++d) {
    toPrior[d] = priors.frames > 0 ? priors.mean.at<double>(d) - mean[d] : 0;
    const bool moves = (training.updates & HMM::UpdateMeans) != 0;
    shift[d] = moves ? (sums[d] + priors.frames * toPrior[d]) / count : 0;
    mean[d] =
        std::clamp<double>(mean[d] + shift[d], model.isGaussian() ? -FLT_MAX : kLeastRate, FLT_MAX);
  }
  if (!model.isGaussian() || (training.updates & HMM::UpdateCovariances) == 0) return count;
  const bool full = model.isFull();
  const auto* squares = statistics.squares.ptr<double>(c);
  auto* covariance = model.covariances.ptr<double>(c);
  for (int i = 0; i < model.covariances.cols; ++i) {
    const int y = full ? i / dims : i;
    const int x = full ? i % dims : i;
    const double spread = priors.frames > 0 && x == y ? priors.variance.at<double>(x) : 0;
    covariance[i] = (squares[i] + priors.frames * (spread + toPrior[y] * toPrior[x])) / count -
                    shift[y] * shift[x];
  }
  return count;
}

// For a model that was given its parameters and has met no frames: each feature's median deviation.
cv::Mat spreadsOfCovariances(const Model& model) {
  cv::Mat_<double> spreads(1, model.dims());
  std::vector<double> variances;
  for (int d = 0; d < model.dims(); ++d) {
    model.covariances.col(model.isFull() ? d * (model.dims() + 1) : d).copyTo(variances);
    spreads(d) = std::sqrt(quantileOf(variances, 0.5));
  }
  return spreads;
}

void tieAndFloor(Model& model, const Training& training, const std::vector<double>& counts) {
  if (model.spreads.empty() && training.floorIsRelative)
    model.spreads = spreadsOfCovariances(model);
  const std::vector<double> floors = varianceFloors(model, training, model.dims());
  const int tied = model.tiedComponents();
  forCovariances(model, model.components() / tied, [&](int group) {
    const int first = group * tied;
    const double total = std::accumulate(&counts[first], &counts[first] + tied, 0.0);
    if (total == 0) return;
    cv::Mat pooled = model.covariances.row(first);
    if (tied > 1) pooled *= counts[first] / total;
    for (int c = first + 1; c < first + tied; ++c)
      cv::scaleAdd(model.covariances.row(c), counts[c] / total, pooled, pooled);
    applyFloor(model, floors, pooled);
    for (int c = first + 1; c < first + tied; ++c) pooled.copyTo(model.covariances.row(c));
  });
}

}  // namespace

Statistics zeroStatistics(const Model& model) {
  Statistics zero;
  for (const NamedStatistic& named : kStatistics) {
    if (const cv::Mat& like = model.*named.shapedLike; !like.empty())
      zero.*named.member = cv::Mat::zeros(like.size(), CV_64F);
  }
  return zero;
}

Model maximized(Model model, const Training& training, const Statistics& statistics) {
  for (const NamedStatistic& named : kStatistics) {
    const cv::Mat& values = statistics.*named.member;
    requireShape(values, model.*named.shapedLike, named.name);
    require(values.empty() || std::isfinite(cv::sum(values)[0]), "HMM: statistics.", named.name,
            " holds a value that is not finite");
  }
  requireSameOrigins(statistics.origins, model.means);
  const HMM::Priors& priors = training.priors;
  const auto update = [&](int flag, cv::Mat& mat, const cv::Mat& counts, double prior,
                          Zeros zeros) {
    if ((training.updates & flag) == 0 || mat.empty()) return;
    cv::Mat totals;
    if (flag == HMM::UpdateSymbols) cv::reduce(counts, totals, 0, cv::REDUCE_SUM);
    mat = normalized(counts, prior, mat, zeros, totals);
  };
  update(HMM::UpdateStart, model.start, statistics.start, priors.start, Zeros::Stay);
  update(HMM::UpdateTransitions, model.transitions, statistics.transitions, priors.transitions,
         Zeros::Stay);
  update(HMM::UpdateSymbols, model.symbols, statistics.symbols, priors.symbols, Zeros::MayFill);
  update(HMM::UpdateWeights, model.weights, statistics.weights, priors.weights, Zeros::MayFill);
  model.hasOwnTransitions = true;
  if (!model.hasMeans()) return model;
  require(priors.frames == 0 || priors.mean.cols == model.dims(), "HMM: priors.mean has ",
          priors.mean.cols, " values but the model has ", model.dims(), " features");
  model.means = model.means.clone();
  model.covariances = model.covariances.clone();
  std::vector<double> counts(model.components());
  forCovariances(model, model.components(),
                 [&](int c) { counts[c] = updateComponent(model, training, statistics, c); });
  if (model.isGaussian() && (training.updates & HMM::UpdateCovariances) != 0)
    tieAndFloor(model, training, counts);
  return model;
}

}  // namespace hmm

HMM::Statistics& HMM::Statistics::operator+=(const Statistics& other) {
  if (other.start.empty()) return *this;
  Statistics sum;
  sum.logLikelihood = logLikelihood + other.logLikelihood;
  for (const hmm::NamedStatistic& named : hmm::kStatistics) {
    const cv::Mat& added = other.*named.member;
    if (!start.empty()) hmm::requireShape(added, this->*named.member, named.name);
    if (added.empty()) continue;
    sum.*named.member = start.empty() ? added.clone() : this->*named.member + added;
  }
  hmm::requireSameOrigins(origins, other.origins);
  sum.origins = origins.empty() ? other.origins : origins;
  *this = sum;
  return *this;
}

}  // namespace annex
