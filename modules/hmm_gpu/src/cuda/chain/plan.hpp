// Cuts a corpus into chunks that fit the work space, and long sequences into segments.
#pragma once

#include <vector>

#include "cuda/chain/kernels.hpp"

namespace annex::hmm::cuda {

struct Chunk {
  int firstFrame = 0;
  std::vector<Piece> list;
  Pieces pieces{};  // without its addresses
  size_t bytes = 0;
};

// All that a plan depends on, beside the lengths.
struct Layout {
  int states;  // of one member
  int members;
  int lead;       // as in Pieces
  int exactStep;  // the time of the exact pass's step, in steps of a whole sequence
  size_t bytesPerFrame;
  size_t room;

  // With the lists of pieces and the segments' joints.
  size_t bytesFor(int length) const;
  bool operator==(const Layout& other) const;
};

// `offsets` has the first frame of each sequence, and then the total number of frames. Each
// sequence must fit the room.
std::vector<Chunk> planChunks(const std::vector<int>& offsets, const Layout& layout);

// The doubles in Lattice::joints for each segment.
size_t jointDoubles(int states, int members, int lead);

}  // namespace annex::hmm::cuda
