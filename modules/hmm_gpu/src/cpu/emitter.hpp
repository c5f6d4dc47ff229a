// Log-densities and emission counts of one frame, in double precision.
#pragma once

#include "gaussians.hpp"

namespace annex::hmm::cpu {

// Copies share the parameters; a thread needs its own for the work space.
class Emitter {
 public:
  explicit Emitter(const Model& model);

  // Fills a log-density per state.
  void evaluate(const void* frame, double* densities);
  void count(const void* frame, const double* densities, const double* posteriors,
             Statistics& statistics);

 private:
  // log(weight * density) of a component. Leaves x - mean in distances_.
  double termOf(const float* x, int component);
  void addMoments(double share, int component, Statistics& statistics) const;

  const Model& model_;
  Whitened gaussians_;
  cv::Mat logSymbols_;  // a row per symbol
  std::vector<double> distances_;
  std::vector<double> terms_;
};

}  // namespace annex::hmm::cpu
