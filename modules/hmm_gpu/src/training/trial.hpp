// Chooses among starts by a few iterations on a sample.
#pragma once

#include "training/sample.hpp"

namespace annex::hmm {

// The index of the model that scores best after them. The models differ only in their parameters.
int winnerOf(std::vector<Model> models, const Stretches& sample, const Training& training,
             Stream& stream);

}  // namespace annex::hmm
