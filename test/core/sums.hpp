// Runs the sums of an executor. Each back end compiles it in a file of its own.
#pragma once

#include <annex/detail/executor.hpp>

namespace annex::test {

// An odd number, and more than a warp has lanes.
constexpr int kManySums = 37;

// For k from 1 to N, the sum of 1 / (i + k) over each segment, and then over all.
template <int N, typename Exec>
std::vector<double> harmonicSums(const Exec& exec, const std::vector<uint32_t>& starts) {
  const detail::Indices bounds(exec.context, starts);
  const detail::Array<double> result(exec.context, N * starts.size());
  double* out = result.data();
  const int segments = static_cast<int>(starts.size()) - 1;
  const auto add = ANNEX_TASK(int i, double* sums) {
    for (int k = 0; k < N; ++k) sums[k] += 1.0 / (i + k + 1);
  };
  const auto keep = ANNEX_TASK(int segment, const double* sums) {
    for (int k = 0; k < N; ++k) out[segment * N + k] = sums[k];
  };
  detail::sumSegments<double, N>(exec, bounds.data(), segments, add, keep);
  detail::sumAll<double, N>(
      exec, static_cast<int>(starts.back()), add,
      ANNEX_TASK(const double* sums) { keep(segments, sums); });
  return result.download();
}

// `count` is 1 or kManySums.
std::vector<double> harmonicSumsOnGpu(detail::Context& context, int count,
                                      const std::vector<uint32_t>& starts);

}  // namespace annex::test
