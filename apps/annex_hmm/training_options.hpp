// The options that the two HMM programs share.
#pragma once

#include <annex/hmm_gpu.hpp>

#include "annex_hmm/sequences.hpp"

namespace CLI {
class App;
}

namespace annex::apps {

struct TrainingOptions {
  void declare(CLI::App& app);
  // Throws first if the output cannot be written.
  Sequences readData() const;
  // With the first number of states.
  cv::Ptr<HMM> createModel(const Schema& found) const;

  Path data;
  Path output;
  Schema schema;
  TableHints hints;
  std::vector<int> states;
  int mixtures = 1;
  std::optional<int> iterations;
  int seed = 0;
  std::optional<double> varianceFloor;
  bool leftToRight = false;
  HMM::Emission emission = HMM::Emission::Diagonal;
};

void declareTableHints(CLI::App& app, TableHints& hints);

void showIteration(int64_t done, int64_t total, double logLikelihood);

}  // namespace annex::apps
