// What the launchers of the CUDA back end have in common. They work on one chunk of whole
// sequences, whose frames count from 0. Logarithms are to base 2, and arrays with a value per frame
// and state have rows of `pitch` elements.
#pragma once

#include <cstddef>
#include <cstdint>

#include <cuda_runtime_api.h>

#include <annex/detail/view.hpp>

namespace annex::hmm::cuda {

using detail::View;

constexpr double kLn2 = 0.693147180559945309;
constexpr double kLog2E = 1 / kLn2;

// Log-densities: a row per frame or, if there are `symbols`, per symbol. A frame's offset is taken
// out in double precision, so that the floats which matter are small.
struct Densities {
  float* values;
  float* peaks;  // the highest of each row
  int* symbols;
  int pitch;
  double level;     // the offset of most frames
  double* offsets;  // what each frame adds to that; may be null

  ANNEX_HD size_t rowOf(int frame) const { return symbols == nullptr ? frame : symbols[frame]; }
  ANNEX_HD const float* at(int frame) const { return values + rowOf(frame) * pitch; }
};

// A frame whose peak is further from `level` gets an offset of its own.
constexpr float kFarthestPeak = 256;

// Stands for any lower log-density.
constexpr float kLeastLog = -1e30F;

// What a quick method relies on. If a kernel finds it false, the pass is made again another way.
enum Assumption : unsigned {
  kFitsHalves = 1,    // every frame is known, and near enough to the means for half precision
  kSegmentsJoin = 2,  // overlapping segments agree where they meet
  kAllSettled = 4,    // no piece needs the exact pass
};

// What the kernels found in the observations. All bits are set at the start, which means nothing.
struct Findings {
  unsigned firstBadFrame;  // counted from the start of the corpus
  unsigned notMissing;     // the complement of the most missing values in one frame
  unsigned assumptions;    // those that hold
  unsigned unused;
};

// Work space, most of all for sums over frames. The frames are divided into ranges called slabs,
// each slab's partial sums are written here, and those are then added in a fixed order.
struct Scratch {
  void* data;
  size_t bytes;
};

}  // namespace annex::hmm::cuda
