// Log-densities and emission counts of one frame, in double precision.
#pragma once

#include <memory>

#include "gaussians.hpp"

namespace annex::hmm::cpu {

// Copies share the parameters; a thread needs its own for the work space.
class Emitter {
 public:
  explicit Emitter(const Model& model);

  // Fills a log-density per state, less the part that all have in common, which it returns.
  double evaluate(const void* frame, double* densities);
  void count(const void* frame, const double* posteriors, Statistics& statistics);

 private:
  // Makes room in work_, and returns the number of missing values.
  int prepareFor(const float* x);
  // Fills terms_, and returns the state's log-density.
  double evaluateState(const float* x, int missing, int state);

  const Model& model_;
  std::shared_ptr<const Prepared> prepared_;
  Components components_;
  cv::Mat logSymbols_;  // a row per symbol, and one for a missing symbol
  std::vector<double> work_;
  std::vector<double> terms_;
};

}  // namespace annex::hmm::cpu
