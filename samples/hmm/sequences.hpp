// The files and options that the two HMM programs share.
#pragma once

#include <annex/hmm_gpu.hpp>

#include "common/table.hpp"

namespace CLI {
class App;
}

namespace annex::samples {

struct Sequences {
  Fields names;
  std::vector<int> lengths;
  Fields features;  // the columns' names, as a model file keeps them
  cv::Mat observations;
};

// One of Sequences::features, for the terminal.
std::string shownName(const std::string& stored);

// Rows with one value of `sequence` form a sequence, wherever they stand. `features` chooses and
// orders the columns; if it is empty, all are taken.
Sequences readSequences(const Path& path, HMM::Emission emission, const Fields& features = {});

// Saves the names of the features beside the model, so that other files may order them otherwise.
void saveModel(const Path& path, const HMM& model, const Fields& features);
Fields featuresOfModel(const Path& path);

struct TrainingOptions {
  void declare(CLI::App& app);
  // Throws if the output cannot be written.
  cv::Ptr<HMM> createModel() const;

  Path data;
  Path output;
  int states = 0;
  int mixtures = 1;
  int iterations = 20;
  int seed = 0;
  bool leftToRight = false;
  bool full = false;
  bool categorical = false;
};

void showIteration(int64_t done, int64_t total, double logLikelihood);

}  // namespace annex::samples
