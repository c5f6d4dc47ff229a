// Hidden Markov models by the book, in logarithms and double precision.
#pragma once

#include <vector>

#include <Eigen/Core>

namespace annex::reference {

struct Hmm {
  Eigen::VectorXd start;
  Eigen::MatrixXd transitions;
  Eigen::MatrixXd symbols;  // if categorical
  Eigen::MatrixXd weights;  // if Gaussian; with neither, observations are log-likelihoods
  std::vector<Eigen::VectorXd> means;
  std::vector<Eigen::MatrixXd> covariances;
  bool diagonal = false;
  bool poisson = false;  // the means are rates
};

// In `x`, NaN and negative symbols are missing.
Eigen::MatrixXd logDensities(const Hmm& model, const Eigen::MatrixXd& x);

struct Inference {
  double score = 0;
  double bestScore = 0;
  Eigen::MatrixXd posteriors;
  Eigen::MatrixXd pairs;
};

double pathScore(const Hmm& model, const Eigen::MatrixXd& densities, const int* path);

// Goes through every path.
Inference enumerate(const Hmm& model, const Eigen::MatrixXd& densities);

Inference forwardBackward(const Hmm& model, const Eigen::MatrixXd& densities);

// The model after one iteration, from the posteriors of all frames and the sums of all sequences.
Hmm reestimate(Hmm model, const Eigen::MatrixXd& x, const Eigen::MatrixXd& posteriors,
               const Eigen::VectorXd& starts, const Eigen::MatrixXd& pairs);

}  // namespace annex::reference
