#pragma once

namespace annex::hmm::cuda {

// What earlier passes over a corpus have shown about it. A pass starts with the quickest methods
// that this allows, and is made again if its Findings refute one.
struct Strategy {
  static constexpr int kFirstLead = 64;
  static constexpr int kLastLead = 4096;

  bool mayUseHalves = true;
  int mostMissing = 0;       // in one frame
  int lead = kFirstLead;     // of overlapping segments; 0 if they do not join
  bool maySkipExact = true;  // and so save its memory
  bool mayBeQuick = true;    // false if the quick passes need more memory than there is
};

}  // namespace annex::hmm::cuda
