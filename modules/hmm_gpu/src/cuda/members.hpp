// Several small models as one, so that one pass serves them all. Their states stand side by side,
// and those with fewer are filled up with states that are never entered. So `transitions` has a
// square for each member, one below the other.
#pragma once

#include "cuda/chain/route.hpp"

namespace annex::hmm::cuda {

// The indices of the models of each pass.
std::vector<std::vector<int>> groupsOf(const std::vector<Model>& models, Load load, size_t budget);

Model joined(const std::vector<Model>& models, const std::vector<int>& group);

// Copies one member's part of a joined model's statistics into those of its own shape.
void takeMember(const Statistics& all, int member, Statistics& own);

}  // namespace annex::hmm::cuda
