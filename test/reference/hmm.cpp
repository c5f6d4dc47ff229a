#include "reference/hmm.hpp"

#include <cmath>
#include <utility>

#include <Eigen/Cholesky>

namespace annex::reference {
namespace {

Eigen::VectorXd exps(const Eigen::VectorXd& logs) {
  return logs.unaryExpr([](double x) { return std::exp(x); });
}

Eigen::MatrixXd logs(const Eigen::MatrixXd& values) {
  return values.unaryExpr([](double x) { return std::log(x); });
}

double logSumExp(const Eigen::VectorXd& terms) {
  const double peak = terms.maxCoeff();
  return std::isinf(peak) ? peak : peak + std::log(exps(terms.array() - peak).sum());
}

std::vector<Eigen::Index> knownIn(const Eigen::VectorXd& x) {
  std::vector<Eigen::Index> known;
  for (Eigen::Index d = 0; d < x.size(); ++d) {
    if (!std::isnan(x(d))) known.push_back(d);
  }
  return known;
}

// The log-density of each row of `x`, which has only the `known` columns.
Eigen::VectorXd marginal(const Hmm& model, Eigen::Index c, const Eigen::MatrixXd& x,
                         const std::vector<Eigen::Index>& known) {
  const Eigen::VectorXd mean = model.means[c](known);
  if (model.poisson) {
    const auto logFactorial = [](double count) { return std::lgamma(count + 1); };
    return (x * logs(mean) - x.unaryExpr(logFactorial).rowwise().sum()).array() - mean.sum();
  }
  const Eigen::MatrixXd covariance = model.covariances[c](known, known);
  const Eigen::MatrixXd lower = covariance.llt().matrixL();
  const Eigen::MatrixXd white =
      lower.triangularView<Eigen::Lower>().solve(x.transpose().colwise() - mean);
  return -logs(std::sqrt(2 * M_PI) * lower.diagonal()).sum() -
         0.5 * white.colwise().squaredNorm().array();
}

// log(weight * density) for each frame and component.
Eigen::MatrixXd componentTerms(const Hmm& model, const Eigen::MatrixXd& x) {
  const Eigen::Index mixtures = model.weights.cols();
  const Eigen::Index atOnce = x.hasNaN() ? 1 : x.rows();
  Eigen::MatrixXd terms(x.rows(), model.weights.size());
  for (Eigen::Index c = 0; c < terms.cols(); ++c) {
    terms.col(c).setConstant(std::log(model.weights(c / mixtures, c % mixtures)));
    for (Eigen::Index t = 0; t < x.rows(); t += atOnce) {
      const std::vector<Eigen::Index> known = knownIn(x.row(t));
      if (known.empty()) continue;
      terms.col(c).segment(t, atOnce) +=
          marginal(model, c, x(Eigen::seqN(t, atOnce), known), known);
    }
  }
  return terms;
}

// `x` with the expectations of its missing values. Their covariances go to `uncertainty`.
Eigen::MatrixXd filledIn(const Hmm& model, Eigen::Index c, Eigen::MatrixXd x,
                         const Eigen::VectorXd& shares, Eigen::MatrixXd& uncertainty) {
  const Eigen::VectorXd& mean = model.means[c];
  const Eigen::MatrixXd covariance =
      model.poisson ? Eigen::MatrixXd(mean.asDiagonal()) : model.covariances[c];
  uncertainty.setZero(x.cols(), x.cols());
  for (Eigen::Index t = 0; t < x.rows(); ++t) {
    if (!x.row(t).hasNaN()) continue;
    const std::vector<Eigen::Index> known = knownIn(x.row(t));
    const Eigen::MatrixXd across = covariance(known, Eigen::seqN(0, x.cols()));
    const Eigen::MatrixXd slopes = Eigen::MatrixXd(covariance(known, known)).llt().solve(across);
    const Eigen::VectorXd distances = (x.row(t).transpose() - mean).eval()(known);
    x.row(t) = mean + slopes.transpose() * distances;
    uncertainty += shares(t) * (covariance - slopes.transpose() * across);
  }
  return x;
}

}  // namespace

Eigen::MatrixXd logDensities(const Hmm& model, const Eigen::MatrixXd& x) {
  const Eigen::Index mixtures = model.weights.cols();
  if (model.symbols.size() == 0 && mixtures == 0) return x;
  const Eigen::MatrixXd terms = componentTerms(model, x);
  Eigen::MatrixXd result(x.rows(), model.start.size());
  for (Eigen::Index t = 0; t < x.rows(); ++t) {
    for (Eigen::Index i = 0; i < result.cols(); ++i) {
      result(t, i) = mixtures > 0  ? logSumExp(terms.row(t).segment(i * mixtures, mixtures))
                     : x(t, 0) < 0 ? 0
                                   : std::log(model.symbols(i, std::lround(x(t, 0))));
    }
  }
  return result;
}

double pathScore(const Hmm& model, const Eigen::MatrixXd& densities, const int* path) {
  double score = 0;
  for (Eigen::Index t = 0; t < densities.rows(); ++t) {
    score += std::log(t == 0 ? model.start(path[0]) : model.transitions(path[t - 1], path[t])) +
             densities(t, path[t]);
  }
  return score;
}

Inference enumerate(const Hmm& model, const Eigen::MatrixXd& densities) {
  const auto states = static_cast<int>(densities.cols());
  Inference result{0, -HUGE_VAL, Eigen::MatrixXd::Zero(densities.rows(), states),
                   Eigen::MatrixXd::Zero(states, states)};
  std::vector<int> path(densities.rows());
  double total = 0;
  for (int code = 0; code < std::pow(states, path.size()); ++code) {
    int rest = code;
    for (int& state : path) state = std::exchange(rest, rest / states) % states;
    const double score = pathScore(model, densities, path.data());
    result.bestScore = std::max(result.bestScore, score);
    total += std::exp(score);
    for (Eigen::Index t = 0; t < densities.rows(); ++t) {
      result.posteriors(t, path[t]) += std::exp(score);
      if (t > 0) result.pairs(path[t - 1], path[t]) += std::exp(score);
    }
  }
  return {std::log(total), result.bestScore, result.posteriors / total, result.pairs / total};
}

Inference forwardBackward(const Hmm& model, const Eigen::MatrixXd& densities) {
  const Eigen::Index frames = densities.rows();
  const Eigen::Index states = densities.cols();
  const Eigen::MatrixXd steps = logs(model.transitions);
  const Eigen::MatrixXd emitted = densities.transpose();
  Eigen::MatrixXd forward = emitted;
  forward.col(0) += logs(model.start);
  Eigen::MatrixXd best = forward;
  for (Eigen::Index t = 1; t < frames; ++t) {
    for (Eigen::Index j = 0; j < states; ++j) {
      forward(j, t) += logSumExp(forward.col(t - 1) + steps.col(j));
      best(j, t) += (best.col(t - 1) + steps.col(j)).maxCoeff();
    }
  }
  Inference result{logSumExp(forward.col(frames - 1)), best.col(frames - 1).maxCoeff(),
                   Eigen::MatrixXd(frames, states), Eigen::MatrixXd::Zero(states, states)};
  Eigen::MatrixXd backward = Eigen::MatrixXd::Zero(states, frames);
  for (Eigen::Index t = frames - 1; t >= 0; --t) {
    for (Eigen::Index i = 0; i < states && t + 1 < frames; ++i) {
      const Eigen::VectorXd onward =
          steps.row(i).transpose() + emitted.col(t + 1) + backward.col(t + 1);
      backward(i, t) = logSumExp(onward);
      result.pairs.row(i) += exps(onward.array() + forward(i, t) - result.score);
    }
    result.posteriors.row(t) = exps((forward.col(t) + backward.col(t)).array() - result.score);
  }
  return result;
}

Hmm reestimate(Hmm model, const Eigen::MatrixXd& x, const Eigen::MatrixXd& posteriors,
               const Eigen::VectorXd& starts, const Eigen::MatrixXd& pairs) {
  const auto byRows = [](const Eigen::MatrixXd& counts) -> Eigen::MatrixXd {
    return counts.array().colwise() / counts.rowwise().sum().array();
  };
  const Eigen::MatrixXd terms = componentTerms(model, x);
  const Eigen::MatrixXd densities = logDensities(model, x);
  model.start = starts / starts.sum();
  model.transitions = byRows(pairs);
  model.symbols.setZero();
  for (Eigen::Index t = 0; t < x.rows() && model.symbols.size() > 0; ++t) {
    if (x(t, 0) >= 0) model.symbols.col(std::lround(x(t, 0))) += posteriors.row(t);
  }
  const Eigen::Index mixtures = model.weights.cols();
  for (Eigen::Index c = 0; c < terms.cols(); ++c) {
    const Eigen::Index i = c / mixtures;
    const Eigen::VectorXd shares =
        posteriors.col(i).cwiseProduct(exps(terms.col(c) - densities.col(i)));
    model.weights(i, c % mixtures) = shares.sum();
    Eigen::MatrixXd spread;
    const Eigen::MatrixXd filled = filledIn(model, c, x, shares, spread);
    model.means[c] = filled.transpose() * shares / shares.sum();
    if (model.poisson) continue;
    const Eigen::MatrixXd centred = filled.transpose().colwise() - model.means[c];
    spread += centred * shares.asDiagonal() * centred.transpose();
    model.covariances[c] = model.diagonal ? spread.diagonal().asDiagonal().toDenseMatrix() : spread;
    model.covariances[c] /= shares.sum();
  }
  if (model.symbols.size() > 0) model.symbols = byRows(model.symbols);
  if (mixtures > 0) model.weights = byRows(model.weights);
  return model;
}

}  // namespace annex::reference
