// Trains models side by side, each until it has converged.
#pragma once

#include "engine.hpp"

namespace annex::hmm {

// The log-likelihood before each update.
using History = std::vector<double>;

// Replaces the models after each iteration, so they keep their progress if a callback throws.
std::vector<History> train(std::vector<Model>& models, const Training& training, Engine& engine,
                           int frames, const ProgressCallback& progress);

// How many parameters training can change in a model that starts from these.
int64_t freeParametersOf(const Model& model, const Training& training);

}  // namespace annex::hmm
