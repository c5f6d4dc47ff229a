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

// log(weight * density) for each frame and component.
Eigen::MatrixXd componentTerms(const Hmm& model, const Eigen::MatrixXd& x) {
  const Eigen::Index mixtures = model.weights.cols();
  Eigen::MatrixXd terms(x.rows(), model.weights.size());
  for (Eigen::Index c = 0; c < terms.cols(); ++c) {
    const Eigen::MatrixXd lower = model.covariances[c].llt().matrixL();
    const Eigen::MatrixXd white =
        lower.triangularView<Eigen::Lower>().solve(x.transpose().colwise() - model.means[c]);
    terms.col(c) = std::log(model.weights(c / mixtures, c % mixtures)) -
                   logs(std::sqrt(2 * M_PI) * lower.diagonal()).sum() -
                   0.5 * white.colwise().squaredNorm().array();
  }
  return terms;
}

}  // namespace

Eigen::MatrixXd logDensities(const Hmm& model, const Eigen::MatrixXd& x) {
  const Eigen::Index mixtures = model.weights.cols();
  if (model.symbols.size() == 0 && mixtures == 0) return x;
  const Eigen::MatrixXd terms = componentTerms(model, x);
  Eigen::MatrixXd result(x.rows(), model.start.size());
  for (Eigen::Index t = 0; t < x.rows(); ++t) {
    for (Eigen::Index i = 0; i < result.cols(); ++i) {
      result(t, i) = mixtures > 0 ? logSumExp(terms.row(t).segment(i * mixtures, mixtures))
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
  for (Eigen::Index t = 0; t < x.rows() && model.symbols.size() > 0; ++t)
    model.symbols.col(std::lround(x(t, 0))) += posteriors.row(t);
  const Eigen::Index mixtures = model.weights.cols();
  for (Eigen::Index c = 0; c < terms.cols(); ++c) {
    const Eigen::Index i = c / mixtures;
    const Eigen::VectorXd shares =
        posteriors.col(i).cwiseProduct(exps(terms.col(c) - densities.col(i)));
    model.weights(i, c % mixtures) = shares.sum();
    model.means[c] = x.transpose() * shares / shares.sum();
    const Eigen::MatrixXd centred = x.transpose().colwise() - model.means[c];
    const Eigen::MatrixXd spread = centred * shares.asDiagonal() * centred.transpose();
    model.covariances[c] = model.diagonal ? spread.diagonal().asDiagonal().toDenseMatrix() : spread;
    model.covariances[c] /= shares.sum();
  }
  if (model.symbols.size() > 0) model.symbols = byRows(model.symbols);
  if (mixtures > 0) model.weights = byRows(model.weights);
  return model;
}

}  // namespace annex::reference
