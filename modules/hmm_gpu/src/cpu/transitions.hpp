// Steps along the transitions, between vectors of logarithms.
#pragma once

#include <vector>

#include <opencv2/core.hpp>

namespace annex::hmm::cpu {

// A matrix, with the span of each row outside which it is 0.
struct Band {
  explicit Band(const cv::Mat& matrix);

  cv::Mat_<double> values;
  cv::Mat_<double> logs;
  std::vector<cv::Range> spans;
};

// Copies share the matrices; a thread needs its own for the work space.
class Transitions {
 public:
  explicit Transitions(const cv::Mat& matrix);

  void forward(const double* from, double* to) { multiply(outOf_, into_, from, to); }
  void backward(const double* from, double* to) { multiply(into_, outOf_, from, to); }
  // After backward(from, to): adds the expected transitions out of a frame with these posteriors.
  void count(const double* from, const double* to, const double* posteriors, cv::Mat& counts) const;
  // Viterbi's step.
  void best(const double* from, double* to, uint16_t* predecessors) const;

 private:
  void multiply(const Band& matrix, const Band& transposed, const double* from, double* to);

  Band outOf_;
  Band into_;
  std::vector<double> powers_;
  std::vector<double> sums_;
};

}  // namespace annex::hmm::cpu
