// A model's components as polynomials, and their moments back as statistics. All on the host.
#pragma once

#include <optional>

#include "cuda/emissions/kernels.hpp"
#include "gaussians.hpp"

namespace annex::hmm::cuda {

// The log-density, to base 2, of a usual frame under the component that it came from.
double levelOf(const Model& model, const Prepared& prepared);

struct HalfExpansion {
  // Nothing if the model is not diagonal, or a mean is so many standard deviations from the centre
  // of all means that the polynomial would suffer from cancellation.
  static std::optional<HalfExpansion> of(const Model& model, const Prepared& prepared,
                                         double level);

  void report(const Model& model, const double* totals, Statistics& statistics) const;

  std::vector<float2> axesAndTerms;
  std::vector<float> constants;
};

struct DoubleExpansion {
  // Nothing if cancellation would be too great even in double.
  static std::optional<DoubleExpansion> of(const Model& model, const Prepared& prepared,
                                           double level, bool hasMasks);

  void report(const Model& model, const double* totals, Statistics& statistics) const;

  DoublePolynomials shape;  // without its addresses
  std::vector<double> centres;
  std::vector<double> constants;
  std::vector<double> factors;
};

}  // namespace annex::hmm::cuda
