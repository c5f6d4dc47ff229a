// Compares models with each other and with the reference.
#pragma once

#include "reference/hmm.hpp"
#include "support/backend_test.hpp"
#include "support/hmm_models.hpp"

namespace annex::test {

using Emission = HMM::Emission;

Eigen::MatrixXd toEigen(const cv::Mat& mat);

reference::Hmm referenceOf(const HMM& model);

// The largest difference, or NaN.
double distance(const Eigen::MatrixXd& a, const Eigen::MatrixXd& b);

double distance(const cv::Mat& a, const cv::Mat& b);

void expectAlike(const reference::Hmm& a, const reference::Hmm& b, double tolerance);

void expectAlike(const HMM& a, const HMM& b, double tolerance);

// All that a model says about some frames.
struct Answers {
  Answers(const HMM& model, const cv::Mat& frames, const std::vector<int>& lengths,
          Stream& stream = Stream::Null());

  cv::Mat scores;
  cv::Mat bestScores;
  cv::Mat path;
  cv::Mat posteriors;
  cv::Mat filtered;
  HMM::Statistics counts;
};

// Within what the GPU's arithmetic allows.
void expectAlike(const Answers& actual, const Answers& expected);

// A step may lose the rounding of float log-densities, and of a few frames' 16-bit products.
void expectRising(const std::vector<double>& history);

// setParameters() refuses whatever is not finite, normalised and positive definite.
void expectValid(const HMM& model);

}  // namespace annex::test
