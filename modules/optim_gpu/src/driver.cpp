// Advances a search in slices until it ends, and evaluates the objective if that is not fused.
#include <chrono>

#include <annex/detail/arrays.hpp>
#include <annex/detail/error.hpp>

#include "search.hpp"

namespace annex::optim {
namespace {

using Clock = std::chrono::steady_clock;

// Returns a continuous column.
GpuMat evaluate(const BatchFunction::Callback& callback, const GpuMat& candidates, Stream& stream,
                const std::string& owner) {
  GpuMat costs(candidates.rows, 1, candidates.type(), stream);
  costs.setTo(NAN, stream);
  callback(candidates, costs, stream);
  if (costs.size() != cv::Size(1, candidates.rows) || costs.type() != candidates.type()) {
    detail::reject(owner, ": the callback left costs as ", detail::sizeText(costs.size()), " ",
                   cv::typeToString(costs.type()), " but it must be 1x", candidates.rows, " ",
                   cv::typeToString(candidates.type()));
  }
  return costs.isContinuous() ? detail::acquireInput(costs, stream, "costs") : costs.clone(stream);
}

// The objective's callback comes first, and then those of the constraints.
template <typename T>
void stepThrough(Search<T>& search, const std::vector<BatchFunction::Callback>& callbacks) {
  Stream& stream = search.stream();
  const std::string& owner = search.problem().owner;
  const GpuMat candidates = search.propose();
  const GpuMat costs = evaluate(callbacks[0], candidates, stream, owner);
  const int count = static_cast<int>(callbacks.size()) - 1;
  const GpuMat all =
      count > 0 ? GpuMat(1, candidates.rows * count, costs.type(), stream) : GpuMat();
  const GpuMat constraints =
      count > 0 ? GpuMat(candidates.rows, count, costs.type(), all.data) : GpuMat();
  for (int i = 0; i < count; ++i) {
    GpuMat column = constraints.col(i);
    evaluate(callbacks[1 + i], candidates, stream, owner).copyTo(column, stream);
  }
  search.accept(costs, constraints);
}

template <typename T>
std::vector<GlobalOptimizer::Result> solveAs(const Problem& problem, const Function& function,
                                             const std::vector<cv::Ptr<Function>>& constraints,
                                             const ProgressCallback& progress, Stream& stream) {
  // The time that one launch aims for. It is short enough for progress reports and for a display
  // GPU's watchdog, and long enough that the launch overhead is small.
  constexpr std::chrono::milliseconds kSlice(20);
  const Fused<T>* fused =
      constraints.empty() && problem.isInteger.empty() ? fusedOf<T>(function) : nullptr;
  std::vector<BatchFunction::Callback> callbacks;
  if (fused == nullptr) callbacks.push_back(callbackOf<T>(function, stream, problem.owner));
  for (const cv::Ptr<Function>& constraint : constraints)
    callbacks.push_back(callbackOf<T>(*constraint, stream, problem.owner));
  Search<T> search(problem, fused, stream);
  int steps = 1;
  for (auto reported = Clock::now() - kSlice; search.isRunning();) {
    const auto start = Clock::now();
    // Any other algorithm has two launches a step on the GPU, even after its end.
    if (!fusesObjective(search.method()) && stream.backend() == Backend::CUDA)
      steps = std::min(steps, 64);
    fused != nullptr ? search.advance(steps) : stepThrough(search, callbacks);
    const auto now = Clock::now();
    const double ratio = std::chrono::duration<double>(kSlice) / (now - start + Clock::duration(1));
    steps = static_cast<int>(std::clamp(steps * std::min(ratio, 64.0), 1.0, 1e6));
    if (!progress || (now - reported < kSlice && search.isRunning())) continue;
    reported = now;
    if (!progress(search.report())) break;
  }
  return search.results();
}

}  // namespace

std::vector<GlobalOptimizer::Result> solve(const Problem& problem, const Function& function,
                                           const std::vector<cv::Ptr<Function>>& constraints,
                                           const ProgressCallback& progress, Stream& stream) {
  return problem.type == CV_32F ? solveAs<float>(problem, function, constraints, progress, stream)
                                : solveAs<double>(problem, function, constraints, progress, stream);
}

}  // namespace annex::optim
