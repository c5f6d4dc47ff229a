// Cuts a corpus into chunks that fit the work space, and long sequences into segments.
#pragma once

#include <vector>

#include "cuda/kernels.hpp"

namespace annex::hmm::cuda {

struct Chunk {
  int firstFrame = 0;
  std::vector<Piece> list;
  Pieces pieces{};  // without its addresses
};

// `offsets` has the first frame of each sequence, and then the end. None exceeds `mostFrames`.
std::vector<Chunk> planChunks(const std::vector<int>& offsets, int mostFrames, int states);

// A bound on what the pieces and the segments' matrices take.
size_t planBytesPerFrame(int states);

}  // namespace annex::hmm::cuda
