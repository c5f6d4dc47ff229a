// A model's Gaussians as the kernels in float take them. All on the host.
#pragma once

#include <optional>

#include "cuda/emissions/kernels.hpp"
#include "gaussians.hpp"

namespace annex::hmm::cuda {

struct FloatModel {
  // Nothing if the model is not Gaussian, or floats would lose the digits of its densities or
  // moments.
  static std::optional<FloatModel> of(const Model& model, const Prepared& prepared, double level,
                                      bool hasGaps);

  FloatGaussians shape;  // without its addresses
  std::vector<float> constants;
  std::vector<float2> means;
  std::vector<float4> axes;
};

}  // namespace annex::hmm::cuda
