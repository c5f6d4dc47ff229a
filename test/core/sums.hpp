// Runs the sums of an executor. Each back end compiles it in a file of its own.
#pragma once

#include <annex/detail/executor.hpp>

namespace annex::test {

// The sum of 1 / (i + 1) over each segment, and then over all.
template <typename Exec>
std::vector<double> harmonicSums(const Exec& exec, const std::vector<uint32_t>& starts) {
  const detail::Indices bounds(exec.context, starts);
  const detail::Array<double> result(exec.context, starts.size());
  double* out = result.data();
  const int segments = static_cast<int>(starts.size()) - 1;
  const auto add = ANNEX_TASK(int i, double* sums) { sums[0] += 1.0 / (i + 1); };
  detail::sumSegments<double, 1>(
      exec, bounds.data(), segments, add,
      ANNEX_TASK(int segment, const double* sums) { out[segment] = sums[0]; });
  detail::sumAll<double, 1>(
      exec, static_cast<int>(starts.back()), add,
      ANNEX_TASK(const double* sums) { out[segments] = sums[0]; });
  return result.download();
}

std::vector<double> harmonicSumsOnGpu(detail::Context& context,
                                      const std::vector<uint32_t>& starts);

}  // namespace annex::test
