// Shows a point set's tensor to the tests and the benchmarks.
#pragma once

#include <functional>

#include <annex/matching_gpu.hpp>

namespace annex::detail {

struct TensorProbe {
  cv::Mat_<float> product;              // H(X)
  size_t bytes = 0;                     // that the tensor keeps
  double imbalance = 0;                 // the most products in one unit of GPU work, over the mean
  std::function<void()> contractAgain;  // only enqueues
};

// `x` has a row per reference point, of which there are no more than query points. Capped is
// capped by `x`. With `scatter`, Exact is contracted by the naive atomic kernel instead.
ANNEX_API TensorProbe probeTensor(const TensorMatcher& matcher, cv::InputArray reference,
                                  cv::InputArray query, const cv::Mat_<float>& x, bool scatter,
                                  Stream& stream);

}  // namespace annex::detail
