// Chooses the passes for a model and a corpus.
#pragma once

#include "cuda/strategy.hpp"
#include "engine.hpp"

namespace annex::hmm::cuda {

struct Route {
  enum class Quick { None, Scaled, Wide, Viterbi };

  Quick quick = Quick::None;
  bool runsExact = true;         // on whatever the quick pass has not settled
  bool raised = false;           // some transition is below what the wide pass takes
  bool widensTransfers = false;  // the wide pass makes the exact pass's transfer matrices
  int lead = 0;                  // as in Pieces
  int pitch = 0;
  int widthInto = 0;  // as in Edges
  int widthOutOf = 0;
};

struct Load {
  int frames;  // about as many as are on the device at once
  int longest;
};

// The model may be a joined one; see members.hpp.
Route chooseRoute(const Model& model, Task task, Load load, const Strategy& strategy);

}  // namespace annex::hmm::cuda
