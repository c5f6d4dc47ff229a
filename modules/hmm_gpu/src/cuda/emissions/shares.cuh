#pragma once

#include "cuda/common.cuh"
#include "cuda/emissions/kernels.hpp"

namespace annex::hmm::cuda {

// A frame's share in a component, where the terms are [frame][component].
__device__ __forceinline__ float shareOf(const Shares& shares, int frame, int component,
                                         int mixtures, int components) {
  const size_t place = offsetOf(frame, shares.densities.pitch) + component / mixtures;
  const float posterior = shares.posteriors[place];
  if (shares.terms == nullptr) return posterior;
  const float part = quickExp2(shares.terms[offsetOf(frame, components) + component] -
                               shares.densities.values[place]);
  return posterior > 0 ? posterior * part : 0;
}

}  // namespace annex::hmm::cuda
