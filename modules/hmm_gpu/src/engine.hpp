// The passes over a corpus, implemented once per back end.
#pragma once

#include <memory>
#include <vector>

#include "corpus.hpp"

namespace annex::hmm {

enum class Task { Score, Count, Posteriors, Decode };

struct Request {
  Task task = Task::Score;
  Statistics* statistics = nullptr;  // for Count; zero on entry
  detail::Block output;              // for Posteriors and Decode; a row per frame
  bool outputOnHost = true;
};

class Engine {
 public:
  virtual ~Engine() = default;
  // Returns the score of each sequence. Throws if an observation is not allowed.
  virtual std::vector<double> run(const Model& model, const Request& request) = 0;
};

// The corpus is not empty. It and the stream outlive the engine.
std::unique_ptr<Engine> makeCpuEngine(const Corpus& corpus);
std::unique_ptr<Engine> makeCudaEngine(const Corpus& corpus, size_t budget, Stream& stream);

}  // namespace annex::hmm
