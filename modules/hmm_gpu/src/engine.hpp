// The passes over a corpus, implemented once per back end.
#pragma once

#include <memory>
#include <numeric>
#include <vector>

#include "corpus.hpp"

namespace annex::hmm {

enum class Task { Score, Count, Posteriors, Filter, Decode };

struct Request {
  Task task = Task::Score;
  Statistics* statistics = nullptr;  // for Count, one per model; zero on entry
  detail::Block output;              // for the tasks after Count; a row per frame
  bool outputOnHost = true;
};

// A row per model and a column per sequence.
using Scores = cv::Mat_<double>;

inline double totalOf(const Scores& scores, int model) {
  return scores.empty() ? 0 : std::accumulate(scores[model], scores[model] + scores.cols, 0.0);
}

class Engine {
 public:
  virtual ~Engine() = default;
  // Only Score and Count take several models. Throws if an observation is not allowed.
  virtual Scores run(const std::vector<Model>& models, const Request& request) = 0;
};

// The corpus is not empty. It and the stream outlive the engine.
std::unique_ptr<Engine> makeCpuEngine(const Corpus& corpus);
std::unique_ptr<Engine> makeCudaEngine(const Corpus& corpus, size_t budget, Stream& stream);

inline std::unique_ptr<Engine> makeEngine(const Corpus& corpus, [[maybe_unused]] size_t budget,
                                          [[maybe_unused]] Stream& stream) {
#ifdef ANNEX_WITH_CUDA
  if (stream.backend() == Backend::CUDA) return makeCudaEngine(corpus, budget, stream);
#endif
  return makeCpuEngine(corpus);
}

}  // namespace annex::hmm
